"""Outages, freezes and full disks, under real processes that are driving runs. See docs/benchmarks.md."""
