import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from runs.connectors.diffs import MAX_COMPARED_LINES, file_change

CODE = '''
from decimal import Decimal
def change(how: str, attach):
    """Changes."""
    account = {"limit": 1}
    attach(before=account, revision=1)
    account["limit"] = 2
    if how == "raise":
        raise ValueError("no")
    unfit = {"decimal": Decimal(1), "nan": float("nan"), "huge": "x" * 2**20}
    attach(after=unfit.get(how, account), revision="é\\ud800")
    return "done"
def plain():
    """Attaches nothing."""
'''


@pytest.fixture(scope="module")
def agent(make_agent):
    return make_agent(CODE)


def test_values_are_copied_when_given_and_add_up(agent):
    outcome = agent.call("change", how="well")
    assert json.loads(outcome.attachment) == {"before": {"limit": 1}, "after": {"limit": 2}, "revision": "é\ud800"}
    assert "attach" not in agent.tools["change"].parameters["properties"]
    assert agent.call("plain").attachment == b""


@pytest.mark.parametrize(
    ("how", "said"),
    [("raise", "no"), ("decimal", "'after' is not one"), ("nan", "'after' is not one"), ("huge", "1,048,576 bytes")],
)
def test_a_failure_keeps_what_was_attached_before_it(agent, how, said):
    outcome = agent.call("change", how=how)
    assert (outcome.kind, said in outcome.content.decode()) == ("raised", True)
    assert json.loads(outcome.attachment) == {"before": {"limit": 1}, "revision": 1}


def test_writes_and_edits_attach_their_diff(connect, tmp_path):
    tools = "".join(f'[tools.{name}]\nfolder = "work:{name}"\neffect = "repeatable"\n' for name in ("write", "edit"))
    agent = connect('[folder.work]\npath = "${WORK}"\n' + tools, WORK=tmp_path)
    written = agent.call("write", path="./a.txt", content="one\n")
    edited = agent.call("edit", path="a.txt", old="one", new="two")
    assert [json.loads(outcome.attachment)["files"] for outcome in (written, edited)] == [
        [{"path": "a.txt", "change": "created", "diff": "@@ -0,0 +1 @@\n+one\n"}],
        [{"path": "a.txt", "change": "modified", "diff": "@@ -1 +1 @@\n-one\n+two\n"}],
    ]


def test_a_small_edit_of_a_long_file_has_a_diff_and_a_rewrite_says_why_not():
    long = b"".join(b"line %d\n" % number for number in range(1, 3 * MAX_COMPARED_LINES))
    assert file_change("a", long, long.replace(b"line 3000\n", b"new\n"))["diff"].startswith("@@ -2997,7 +2997,7 @@")
    assert "spans more" in file_change("a", long, long.upper())["note"]
    assert "not text" in file_change("a", b"\0", b"a")["note"]


def test_http_attaches_status_and_etag_without_secrets(connect):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_response(409)
            self.send_header("ETag", f'"v7-{self.headers["Key"]}"')
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        tables = f'[http.crm]\nurl = "http://127.0.0.1:{server.server_port}"\nheaders = {{ Key = "${{CRM_KEY}}" }}\n'
        tables += '[tools.put]\nhttp = "crm:POST /a"\neffect = "once"\ndescription = "Puts."\n'
        outcome = connect(tables, CRM_KEY="secret-0123456").call("put")
    assert json.loads(outcome.attachment) == {"status": 409, "revision": '"v7-${CRM_KEY}"'}
