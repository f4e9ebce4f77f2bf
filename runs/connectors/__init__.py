"""Tools that need no code: MCP servers, HTTP endpoints, SQL databases and folders.

`declared` and `variables` serve both sides. The rest runs in a tool's process, under our interpreter, without Django.
"""
