import json
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import msgspec
import pytest

from runs.tools.child.wire import MAX_BODY_BYTES

KEY = "billing/secret+0123"
TABLES = """
[http.billing]
url = "http://127.0.0.1:${BILLING_PORT}/v1/"
headers = { Authorization = "Bearer ${BILLING_KEY}" }
query = { key = "${BILLING_KEY}" }
not_secret = ["BILLING_PORT"]

[tools.refund]
http = "billing:POST /orders/{order}/refunds"
effect = "once"
description = "Refunds."
check = "tools.py:find"
[tools.refund.parameters]
order = {}
amount = { type = "number", minimum = 0.01 }
currency = { choices = ["EUR", "USD"], default = "EUR", sent_as = "ccy" }
tags = { type = "array", in = "query", required = false }

[tools.act]
http = "billing:POST /act/{how}"
effect = "once"
description = "Behaves as it is told."
parameters = { how = {} }
"""
CHECK = """
import os
def find(order, currency, tags, idempotency_key):
    return [order, currency, tags, idempotency_key, "BILLING_KEY" in os.environ]
"""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.path, self.headers, body))
        how = self.path.partition("?")[0].rpartition("/")[2]
        if how == "hang":
            self.rfile.read()
        if how in ("drop", "hang"):
            return
        self.send_response({"here": 307, "away": 307}.get(how, int(how) if how.isdigit() else 200))
        self.send_header("Content-Type", "text/plain; charset=latin-1" if how == "latin" else "application/json")
        self.send_header("Location", self.server.elsewhere if how == "away" else "/v1/act/200")
        self.end_headers()
        with suppress(ConnectionError):
            while how == "endless":
                self.wfile.write(b"x" * 2**20)
            echo = json.dumps({"path": self.path, "sent": self.headers["Authorization"]})
            self.wfile.write(b"caf\xe9" if how == "latin" else echo.encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def agent(connect, server):
    return connect(TABLES, {"tools.py": CHECK}, BILLING_PORT=server.server_port, BILLING_KEY=KEY + "\n")


def act(agent, how, effect="once"):
    return agent.pool.call(msgspec.structs.replace(agent.tools["act"], effect=effect), {"how": how}, agent.context)


def verdict(outcome):
    return "in doubt" if outcome.in_doubt else "passing" if outcome.passing else outcome.kind


def test_arguments_go_to_their_places_and_the_secret_does_not_come_back(agent, server):
    outcome = agent.call("refund", order="A 1?x=#é", amount=9.5, tags=["a&key=b", "c"])
    path, headers, body = server.seen[-1]
    assert path == "/v1/orders/A%201%3Fx%3D%23%C3%A9/refunds?tags=a%26key%3Db&tags=c&key=billing%2Fsecret%2B0123"
    assert (headers["Authorization"], headers["Idempotency-Key"]) == (f"Bearer {KEY}", "key-1")
    assert json.loads(body) == {"amount": 9.5, "ccy": "EUR"}
    assert (outcome.media_type, outcome.content.count(b"${BILLING_KEY}")) == ("application/json", 2)
    assert b"0123" not in outcome.content + act(agent, "401").content
    assert KEY.encode() not in msgspec.json.encode(agent.definition)


def test_a_repeatable_call_has_no_key_that_would_make_the_server_skip_it(agent, server):
    act(agent, "200", "repeatable")
    assert "Idempotency-Key" not in server.seen[-1][1]


@pytest.mark.parametrize("order", ["", ".", "..", "../admin", "a/b", "a\\b", "%2e%2e", "a%2Fb", "..;x", "\ud800"])
def test_an_argument_cannot_leave_its_part_of_the_path(agent, server, order):
    before = len(server.seen)
    assert verdict(agent.call("refund", order=order, amount=1)) == "raised"
    assert len(server.seen) == before


@pytest.mark.parametrize(
    ("how", "verdicts"),
    [
        ("201", ["ok", "ok", "ok"]),
        ("here", ["ok", "ok", "ok"]),
        ("303", ["raised", "ok", "ok"]),
        ("302", ["raised", "raised", "in doubt"]),
        ("404", ["raised", "raised", "raised"]),
        ("429", ["passing", "passing", "passing"]),
        ("503", ["passing", "passing", "in doubt"]),
        ("drop", ["passing", "in doubt", "in doubt"]),
    ],
)
def test_what_an_answer_means_depends_on_the_effect(agent, how, verdicts):
    assert [verdict(act(agent, how, effect)) for effect in ("read", "idempotent", "once")] == verdicts


def test_a_redirect_to_another_origin_is_not_followed(agent, server):
    with socket.create_server(("127.0.0.1", 0)) as other:
        server.elsewhere = f"http://127.0.0.1:{other.getsockname()[1]}/x?signature=abc"
        outcome = act(agent, "away")
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()
    assert (verdict(outcome), outcome.content.endswith(b"/x was not followed.")) == ("raised", True)


def test_text_is_stored_as_utf8(agent):
    assert act(agent, "latin").content == "café".encode()


def test_an_endless_answer_is_cut_and_a_silent_one_times_out(agent):
    endless = act(agent, "endless")
    assert (endless.kind, len(endless.content), endless.full_size > MAX_BODY_BYTES) == ("ok", MAX_BODY_BYTES, True)
    assert agent.call("act", timeout_seconds=0.2, how="hang").kind == "timeout"


def test_a_host_that_cannot_be_reached_leaves_no_doubt(agent, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("BILLING_PORT", str(deaf.getsockname()[1]))
        fresh = type(agent)(agent.folder)
        assert verdict(act(fresh, "200")) == "passing"
        fresh.pool.close()


def test_an_unset_variable_stops_the_call_before_it_starts(agent, monkeypatch):
    monkeypatch.delenv("BILLING_KEY")
    assert agent.definition.env == ("BILLING_PORT", "BILLING_KEY")
    assert act(agent, "200").content == b"act needs BILLING_KEY, which is not set."


def test_a_python_check_gets_the_arguments_and_not_the_endpoints_secret(agent):
    outcome = agent.pool.check(agent.tools["refund"], {"order": "A", "amount": 1}, agent.context)
    assert json.loads(outcome.content) == ["A", "EUR", None, "key-1", False]
