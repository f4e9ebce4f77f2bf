"""One read-only query on a PostgreSQL server."""

import contextlib
import math
import time

import psycopg
from psycopg import errors

from runs.connectors import rows
from runs.connectors.calls import Call, Failure, reason
from runs.connectors.declared import Sql
from runs.connectors.variables import filled
from runs.tools.child.results import Result

CONNECT_SECONDS = 10
# A read-only transaction does not stop such a role's functions from writing files or ending other sessions.
IS_PRIVILEGED = """
    SELECT bool_or(rolsuper OR rolreplication OR rolname IN
        ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program', 'pg_signal_backend'))
    FROM pg_catalog.pg_roles WHERE pg_catalog.pg_has_role(session_user, oid, 'MEMBER')
"""
NOT_A_QUERY = (errors.SyntaxError, errors.ReadOnlySqlTransaction, errors.FeatureNotSupported)


def query(database: Sql, call: Call) -> Result:
    sql = rows.statement_of(call)
    # A connection for each query, closed without a commit: no setting, lock or change outlasts it.
    with contextlib.closing(connect(database)) as connection:
        call.enter()
        deadline = time.monotonic() + call.timeout_seconds
        try:
            connection.read_only = True
            limit_time(connection, deadline)
            if not database.allow_privileged and connection.execute(IS_PRIVILEGED).fetchone() != (False,):
                raise Failure(
                    f"The role of the database {database.name} is a superuser or has powers over the server, so it"
                    " cannot be held to reading. Connect as a role that may only SELECT, or set allow_privileged."
                )
            # Only a query can be a cursor, and psycopg declares one by a protocol that takes a single statement.
            with connection.cursor("answer", scrollable=False) as cursor:
                cursor.execute(sql.encode())
                limit_time(connection, deadline)
                # In one fetch, so that the query cannot lift the time limit for a later one.
                fetched = connection.execute(b"FETCH %d FROM answer" % (database.max_rows + 1)).pgresult
        except errors.QueryCanceled:
            raise rows.too_slow(call) from None
        except psycopg.Error as error:
            said = [f"{error.diag.message_primary or reason(error)}.", error.diag.message_hint]
            said += [rows.READ_ONLY] if isinstance(error, NOT_A_QUERY) else []
            # Classes 08, 40, 53 and 57: the connection, a conflict, the server's resources, a shutdown.
            passing = (error.sqlstate or "08")[:2] in ("08", "40", "53", "57")
            raise Failure(
                f"PostgreSQL: {' '.join(filter(None, said))}", "passing" if passing else "permanent"
            ) from None
    assert fetched is not None
    # The server's own text for each value, which no conversion has rounded.
    columns = range(fetched.nfields)
    found = ([fetched.get_value(row, column) for column in columns] for row in range(fetched.ntuples))
    return rows.as_csv([fetched.fname(column) for column in columns], found, database.max_rows)


def connect(database: Sql) -> psycopg.Connection:
    if not (address := filled(database.postgres)):
        # libpq would fall back on whatever server is local.
        raise Failure(f"The address of the database {database.name}, {database.postgres}, is empty.")
    try:
        return psycopg.connect(
            address, connect_timeout=CONNECT_SECONDS, client_encoding="UTF8", fallback_application_name="agentops"
        )
    except psycopg.OperationalError as error:
        raise Failure(f"The database {database.name} could not be reached: {reason(error)}.", "passing") from None
    except (psycopg.Error, UnicodeError):
        # The driver's message quotes the part that it could not read, which may be of the password.
        raise Failure(f"The address of the database {database.name} is not a PostgreSQL URL.") from None


def limit_time(connection: psycopg.Connection, deadline: float) -> None:
    connection.execute(b"SET LOCAL statement_timeout = %d" % max(math.ceil((deadline - time.monotonic()) * 1000), 1))
