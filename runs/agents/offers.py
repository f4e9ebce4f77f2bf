"""What the model is told about the SQL and folder tools. A version keeps the wording that it was deployed with."""

from typing import Any

from runs.connectors.declared import Sql

Offer = tuple[str, dict[str, Any]]


def arguments(*required: str, **properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def sql_tool(database: Sql) -> Offer:
    dialect, tables = (
        ("SQLite", "SELECT sql FROM sqlite_master") if database.sqlite else ("PostgreSQL", "information_schema.columns")
    )
    description = (
        f"Runs one read-only {dialect} query and returns CSV with a header, at most {database.max_rows} rows."
        f" An empty cell is NULL. For the tables and their columns, use {tables}."
    )
    return description, arguments("sql", sql={"type": "string", "minLength": 1, "description": "One SELECT statement."})


_FILE = {"type": "string", "minLength": 1, "description": "Relative to the working folder."}
_PLACE = {"type": "string", "default": ".", "description": "Relative to the working folder."}
_LINES = {"type": "integer", "minimum": 1, "maximum": 10**9}
FOLDER_TOOLS: dict[str, Offer] = {
    "list": (
        "Lists files and folders, with sizes.",
        arguments(path=_PLACE, depth={"type": "integer", "minimum": 1, "maximum": 20, "default": 2}),
    ),
    "read": (
        "Reads a file, whole or by lines.",
        arguments(
            "path", path=_FILE, first_line={**_LINES, "default": 1}, lines={**_LINES, "description": "How many."}
        ),
    ),
    "search": (
        "Finds the lines that hold an exact text, in a file or in all files under a folder.",
        arguments("text", text={"type": "string", "minLength": 1}, path=_PLACE),
    ),
    "write": (
        "Creates a file or replaces all of it, making its folders as needed.",
        arguments("path", "content", path=_FILE, content={"type": "string"}),
    ),
    "edit": (
        "Replaces an exact text in a file. The text must be there exactly once, unless everywhere is true.",
        arguments(
            *("path", "old", "new"),
            path=_FILE,
            old={"type": "string", "minLength": 1},
            new={"type": "string"},
            everywhere={"type": "boolean", "default": False},
        ),
    ),
    "run": (
        "Runs a command with /bin/sh in the working folder, and returns its exit code and output. It gets no input."
        " Nothing carries over to the next command: not cd, variables or background jobs.",
        arguments("command", command={"type": "string", "minLength": 1}),
    ),
}
