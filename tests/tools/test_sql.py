import csv
import io
import os
import sqlite3
import uuid
from contextlib import closing
from urllib.parse import urlsplit

import psycopg
import pytest

TABLE = """
CREATE TABLE bills (id integer, note text, amount numeric);
INSERT INTO bills VALUES (1, 'a, "b"\nc', 10.5), (2, '', NULL), (3, 'é%s', 7), (4, 'd', 1);
"""
TOOL = '\nmax_rows = 3\n[tools.query]\nsql = "books"\neffect = "read"\ndescription = "The books."'
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"
# The mark puts them among the tests that are run again beside a PostgreSQL server.
ON_POSTGRES = [
    pytest.mark.django_db,
    pytest.mark.skipif(not os.environ.get("TEST_DATABASE_URL"), reason="needs PostgreSQL: scripts/with-postgres"),
]


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "books #1?.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(TABLE)
    return path


@pytest.fixture(scope="module")
def sqlite(connect, books):
    return connect('[sql.books]\nsqlite = "${BOOKS}"' + TOOL, BOOKS=books)


@pytest.fixture(scope="module")
def postgres(connect):
    """As a role that owns its table, so that only the tool stands between a statement and a change."""
    server, name = os.environ["TEST_DATABASE_URL"], f"books_{uuid.uuid4().hex}"
    address = urlsplit(server)
    url = address._replace(netloc=f"{name}:pass-{name}@{address.netloc.rpartition('@')[2]}").geturl()
    with psycopg.connect(server, autocommit=True) as admin:
        try:
            admin.execute(f"CREATE ROLE {name} LOGIN PASSWORD 'pass-{name}'; CREATE SCHEMA AUTHORIZATION {name}")
        except psycopg.errors.InsufficientPrivilege:
            pytest.skip("the user of TEST_DATABASE_URL may not create roles")
        with psycopg.connect(url) as owner:
            owner.execute(f"{TABLE} CREATE SEQUENCE numbers;")
            owner.execute("CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM bills'")
        yield connect('[sql.books]\npostgres = "${BOOKS_URL}"' + TOOL, BOOKS_URL=url)
        admin.execute(f"DROP OWNED BY {name}; DROP ROLE {name}")


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=ON_POSTGRES)])
def agent(request):
    return request.getfixturevalue(request.param)


def table(agent, sql):
    outcome = agent.call("query", sql=sql)
    assert (outcome.kind, outcome.media_type) == ("ok", "text/csv"), outcome.content
    return list(csv.reader(io.StringIO(outcome.content.decode())))


def test_rows_come_as_csv_with_a_header(agent):
    outcome = agent.call("query", sql="SELECT * FROM bills WHERE id < 4 AND note LIKE '%' ORDER BY id; -- all")
    assert outcome.content.decode() == 'id,note,amount\n1,"a, ""b""\nc",10.5\n2,"",\n3,é%s,7\n'
    assert table(agent, "SELECT id FROM bills WHERE id > 9") == [["id"]]
    assert agent.tools["query"].description.startswith("The books.\n\nRuns one read-only")


def test_it_says_when_rows_were_cut(agent):
    *rows, notice = table(agent, ENDLESS.format("i, i AS j"))
    assert rows == [["i", "j"], ["1", "1"], ["2", "2"], ["3", "3"]]
    assert (notice[0].startswith("[Cut: only the first 3 rows"), notice[1]) == (True, "")


def test_a_slow_query_is_a_plain_failure(agent):
    outcome = agent.call("query", timeout_seconds=0.1, sql=ENDLESS.format("count(*)"))
    assert (outcome.kind, outcome.content) == ("raised", b"The query was stopped after 0.1 seconds. Narrow it.")


def test_nothing_but_one_query_runs(agent, tmp_path):
    for sql in [
        "DELETE FROM bills",
        "DELETE FROM bills RETURNING id",
        "SELECT 1; DELETE FROM bills",
        "SELECT 1; COMMIT; DELETE FROM bills",
        "SELECT 1\0; DELETE FROM bills",
        "WITH gone AS (DELETE FROM bills RETURNING id) SELECT * FROM gone",
        "WITH one AS (SELECT 1) UPDATE bills SET amount = 0",
        "CREATE TEMP TABLE notes (text text)",
        "SELECT * INTO copied FROM bills",
        "SELECT * FROM bills FOR UPDATE",
        "BEGIN",
        "-- nothing",
        f"ATTACH '{tmp_path}/new.db' AS other",
        f"VACUUM INTO '{tmp_path}/copy.db'",
        "PRAGMA query_only = OFF",
        "PRAGMA journal_mode = WAL",
        "UPDATE sqlite_master SET sql = ''",
        f"SELECT load_extension('{tmp_path}/none')",
        "SET TRANSACTION READ WRITE",
        "SELECT set_config('transaction_read_only', 'off', true), wipe()",
        "SELECT wipe()",
        "SELECT nextval('numbers')",
        "DO $$ BEGIN DELETE FROM bills; END $$",
        f"COPY bills TO '{tmp_path}/bills.csv'",
    ]:
        outcome = agent.call("query", sql=sql)
        assert (outcome.kind, outcome.passing) == ("raised", False), (sql, outcome.content)
    assert table(agent, "SELECT count(*), sum(amount) FROM bills")[1] == ["4", "18.5"]
    assert not list(tmp_path.iterdir())


def test_sqlite_can_still_describe_itself_and_read_json(sqlite):
    assert [row[1] for row in table(sqlite, "PRAGMA table_info(bills)")] == ["name", "id", "note", "amount"]
    assert table(sqlite, "SELECT value, x'00ff' AS b FROM json_each('[5]')")[1] == ["5", "\\x00ff"]


def test_a_sqlite_file_can_be_part_of_the_version(connect, books):
    agent = connect('[sql.books]\nsqlite = "data/books.db"' + TOOL, {"data/books.db": books.read_bytes()})
    assert (table(agent, "SELECT max(id) FROM bills")[1], agent.definition.env) == (["4"], ())


@pytest.mark.parametrize("_", [pytest.param("postgres", marks=ON_POSTGRES)])
def test_a_superuser_is_refused_unless_the_agent_allows_it(connect, _):
    url = os.environ["TEST_DATABASE_URL"]
    with psycopg.connect(url) as connection:
        if connection.info.parameter_status("is_superuser") != "on":
            pytest.skip("the user of TEST_DATABASE_URL is no superuser")
    source = '[sql.books]\npostgres = "${ADMIN_URL}"'
    assert b"is a superuser" in connect(source + TOOL, ADMIN_URL=url).call("query", sql="SELECT 1").content
    assert table(connect(f"{source}\nallow_privileged = true{TOOL}"), "SELECT 1 AS n") == [["n"], ["1"]]


def test_an_address_that_cannot_be_read_is_not_quoted(connect):
    agent = connect('[sql.books]\npostgres = "${BROKEN_URL}"' + TOOL, BROKEN_URL="hunter2 hunter3")
    assert agent.call("query", sql="SELECT 1").content == b"The address of the database books is not a PostgreSQL URL."
