"""The code that runs inside a tool's process: standard library only, Python 3.9 or later, relative imports only."""
