import socket

import pytest

from access.errors import BadInput
from access.models import Workspace
from runs.agents.cautions import cautions
from runs.agents.definition import Approval, Tool
from runs.agents.document import Document
from runs.agents.folder import read_folder
from runs.agents.foreign import adopt
from runs.agents.servers import describe
from runs.connectors.declared import Mcp
from runs.connectors.variables import masked, masked_tail
from runs.tools.arguments import normalised, parse_arguments
from tests.support.folders import HEAD, write_folder

API = '[http.api]\nurl = "https://api.example.com"\n'
GET = API + '[tools.get]\nhttp = "api:GET /orders/{id}"\neffect = "read"\ndescription = "Gets."\n'
PARAMETERS = GET + "[tools.get.parameters]\nid = {}\n"
SQL = '[sql.db]\nsqlite = "/srv/books.db"\n[tools.query]\nsql = "db"\neffect = "read"\n'
RUN = '[folder.work]\npath = "."\n[tools.run]\nfolder = "work:run"\neffect = "repeatable"\n'


@pytest.mark.parametrize(
    ("rest", "line", "words"),
    [
        ('[tools.x]\neffect = "read"', 3, "has no source"),
        (SQL + 'python = "tools.py:f"', 8, "both 'sql' and 'python'"),
        (SQL.replace('= "db"', '= "dbb"'), 6, "Did you mean 'db'?"),
        (SQL.replace('effect = "read"', ""), 5, "'effect' is missing"),
        (SQL.replace('"read"', '"once"'), 7, 'must be "read"'),
        (SQL + "parameters = {}", 8, "only with 'http'"),
        (SQL.replace("/srv/", ""), 4, "not among the agent's files"),
        (SQL.replace("/srv/books.db", "instructions.md"), 4, "not a SQLite database"),
        ('[sql.db]\npostgres = "postgresql://me:hunter2@db/books"', 4, "holds a password"),
        ('[sql.db]\npostgres = "host=db password=hunter2"', 4, "holds a password"),
        ("[mcp.m]\nshared = true", 3, "either 'command' or 'url'"),
        ('[mcp.m]\nurl = "https://m.example.com"\nargs = []', 5, "only with 'command'"),
        ('[mcp.m]\ncommand = "m"\nenv = { API_KEY = "hunter2" }', 5, "written out"),
        ('[mcp.m]\ncommand = "m"\nenv = ["UNSET_1"]\n[tools.x]\nmcp = "m"\neffect = "read"', 3, "UNSET_1 to be set"),
        ('[http.api]\nurl = "api.example.com"', 4, "fixed address"),
        ('[http.api]\nurl = "https://{host}/v1"', 4, "fixed address"),
        (API + 'headers = { Authorization = "Bearer hunter2" }', 5, "written out"),
        (API + 'headers = { X-Team = "${hunter2" }', 5, "as ${NAME}"),
        (GET, 6, "{id}, which is not in 'parameters'"),
        (GET.replace("GET", "FETCH"), 6, "must look like"),
        (GET.replace("/orders", "@example.org"), 6, "starts with /"),
        (GET.replace("/orders", "/.."), 6, "plain path"),
        (GET.replace("GET", "DELETE"), 7, "the effect of a DELETE request"),
        (GET + '[tools.get.parameters]\nid = "string"', 10, "must be a table"),
        (GET + "[tools.get.parameters]\nid = { required = false }", 10, "part of the path"),
        (PARAMETERS + 'n = { typ = "integer" }', 11, "Did you mean 'type'?"),
        (PARAMETERS + 'n = { type = "integer", default = "x" }', 11, "which n cannot be"),
        (PARAMETERS + 'n = { in = "body" }', 11, "no body"),
        (PARAMETERS + 'a = {}\nb = { sent_as = "a" }', 12, "already has 'a'"),
        (RUN.replace('"."', '"gone"'), 4, "no folder at"),
        (RUN.replace('"."', '"."\ninput = "where"'), 5, "not one of the agent's inputs"),
        (RUN.replace(":run", ":delete"), 6, "one of list, read"),
        (RUN.replace("repeatable", "read"), 7, "the effect of 'run'"),
    ],
)
def test_a_fault_names_file_line_and_cause_and_no_secret(tmp_path, rest, line, words):
    with pytest.raises(BadInput) as caught:
        read_folder(write_folder(tmp_path, HEAD + rest))
    assert str(caught.value).startswith(f"{tmp_path}/agent.toml, line {line}: ")
    assert words in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_a_command_needs_approval_unless_the_agent_says_otherwise(tmp_path):
    asking, free = (read_folder(write_folder(tmp_path, HEAD + RUN + more)) for more in ("", "approval = false"))
    assert asking.definition.tools["run"].approval == Approval(preview="Run: {command}")
    assert (free.definition.tools["run"].approval, list(cautions(Workspace(), asking))) == (None, [])
    assert "without approval" in next(cautions(Workspace(), free))


def test_a_password_is_masked_in_errors_and_a_cut_secret_in_a_tail(monkeypatch):
    monkeypatch.setenv("URL", "postgresql://me:pass%40word@db/books")
    assert masked(b"bad pass@word", ["URL"], is_error=True) == b"bad ${URL}"
    assert masked_tail("word@db/books refused", ["URL"]) == "${URL} refused"


def tool_with(schema):
    return Tool("t", "", "once", "", schema)


def test_a_tool_that_the_server_lacks_is_named_with_its_line(tmp_path):
    document = Document(tmp_path / "agent.toml", '[tools.t]\nmcp = "m:serch"')
    with pytest.raises(BadInput, match=r"line 2: .*Did you mean 'search'"):
        describe(document, tool_with({}), Mcp(name="m", tool="serch"), {"search": {}})


def test_a_reference_to_a_url_is_never_fetched():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        schema = {"properties": {"a": {"$ref": f"http://127.0.0.1:{listener.getsockname()[1]}/a.json"}}}
        assert parse_arguments(tool_with(adopt(schema)), '{"a": 1}') == {"a": 1}
        with pytest.raises(BadInput, match="not part of it"):
            parse_arguments(tool_with(schema), '{"a": 1}')
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_recursive_schema_behind_a_reference_validates_and_identifies_calls():
    node = {"properties": {"n": {"type": "integer", "default": 1}, "next": {"$ref": "#/definitions/Node"}}}
    tool = tool_with(adopt({"$ref": "#/definitions/Node", "definitions": {"Node": node}}))
    assert tool.defaults == {"n": 1}
    assert normalised(tool, {"n": 1, "next": {"n": 1, "next": {}}}) == normalised(tool, {"next": {"next": {}}})
    with pytest.raises(BadInput, match=r"next\.next\.n"):
        parse_arguments(tool, '{"next": {"next": {"n": "x"}}}')


def test_older_drafts_are_read_and_patterns_are_left_to_the_server():
    fields = {
        "pair": {"items": [{"type": "string"}, {"minimum": 0, "exclusiveMinimum": True}]},
        "pattern": {"pattern": r"^(\p{L}+)+$"},
        "id": True,
    }
    tool = tool_with(adopt({"$schema": "http://json-schema.org/draft-04/schema#", "properties": fields}))
    assert parse_arguments(tool, '{"pair": ["a", 1], "pattern": "!", "id": 1}')
    assert list(tool.parameters["properties"]) == list(fields)
    with pytest.raises(BadInput, match=r"pair\.1"):
        parse_arguments(tool, '{"pair": ["a", 0]}')


DOUBLING = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}


@pytest.mark.parametrize("schema", [{"allOf": [{"$ref": "#"}]}, {"$defs": DOUBLING}, {"required": "a"}, []])
def test_a_schema_that_could_not_be_checked_against_is_refused(schema):
    with pytest.raises(ValueError, match=r"without end|is not a JSON"):
        adopt(schema)
