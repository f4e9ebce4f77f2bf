"""One read-only query on a SQLite file."""

import contextlib
import sqlite3
import time
from pathlib import Path

from runs.connectors import rows
from runs.connectors.calls import Call, Failure, reason
from runs.connectors.declared import Sql
from runs.connectors.variables import filled, names_in
from runs.tools.child.results import Result

READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE)
# None of these has a form that sets anything. Full-text search asks for the last.
DESCRIBING = (
    *("table_info", "table_xinfo", "table_list", "index_list", "index_info", "index_xinfo", "foreign_key_list"),
    "data_version",
)
UNSAFE_FUNCTIONS = ("load_extension", "fts3_tokenizer")
STEPS_BETWEEN_CHECKS = 10_000


def query(database: Sql, call: Call) -> Result:
    sql = rows.statement_of(call)
    call.enter()
    deadline = time.monotonic() + call.timeout_seconds
    try:
        with contextlib.closing(connect(database, call)) as connection:
            connection.set_progress_handler(lambda: time.monotonic() > deadline, STEPS_BETWEEN_CHECKS)
            cursor = connection.execute(sql)
            if cursor.description is None:
                raise Failure(rows.READ_ONLY)
            columns = [column[0].encode() for column in cursor.description]
            return rows.as_csv(columns, ([*map(as_bytes, row)] for row in cursor), database.max_rows)
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_INTERRUPT:
            raise rows.too_slow(call) from None
        refused = code in (sqlite3.SQLITE_AUTH, sqlite3.SQLITE_READONLY)
        message = f"SQLite: {reason(error)}. {rows.READ_ONLY if refused else ''}".strip()
        raise Failure(message, "passing" if code == sqlite3.SQLITE_BUSY else "permanent") from None


def connect(database: Sql, call: Call) -> sqlite3.Connection:
    path = Path(filled(database.sqlite)).expanduser()
    if not path.is_absolute() and names_in(database.sqlite):
        raise Failure(f"{database.sqlite} must be an absolute path, and is {str(path)!r}.")
    if not path.is_file():
        raise Failure(f"The database {database.name} is not a file on this machine: {path}.")
    # A version's own file never changes, and nothing may be written beside it.
    options = "mode=ro" if path.is_absolute() else "mode=ro&immutable=1"
    uri = f"{path.absolute().as_uri()}?{options}"
    connection = sqlite3.connect(uri, uri=True, timeout=call.timeout_seconds / 2, isolation_level=None)
    connection.text_factory = lambda text: text.decode(errors="replace")
    # Opening it read-only still allows ATTACH, VACUUM INTO and temporary tables.
    connection.execute("PRAGMA query_only = ON")
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, rows.MAX_CSV_BYTES)
    connection.set_authorizer(authorize)
    return connection


def authorize(action: int, first: str | None, second: str | None, *_: str | None) -> int:
    allowed = (
        action in READING
        or (action == sqlite3.SQLITE_FUNCTION and second not in UNSAFE_FUNCTIONS)
        or (action == sqlite3.SQLITE_PRAGMA and (first or "").lower() in DESCRIBING)
        # Asked for, and never done, when a table function such as json_each is first used.
        or (action == sqlite3.SQLITE_UPDATE and first == "sqlite_master")
    )
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def as_bytes(value: object) -> bytes | None:
    if value is None:
        return None
    return (f"\\x{value.hex()}" if isinstance(value, bytes) else str(value)).encode()
