"""SIGKILLs at random moments, of workers that are driving runs. See docs/benchmarks.md."""
