"""What lets one worker drive many runs, and a scheduler keep up with them."""

import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from django.db import connection

from agentops import worker
from evidence.search import indexing
from runs.engine import client, session
from runs.engine.endpoints import Endpoint
from runs.record.journal import Journal

REPLY = b'data: {"choices": [{"delta": {"content": "Done."}, "finish_reason": "stop"}]}\n\ndata: [DONE]\n\n'


@pytest.mark.parametrize(("ending", "connections"), [(b"0\r\n\r\n", 1), (b"", 3)], ids=["ended", "left open"])
def test_steps_share_a_connection_unless_the_server_leaves_its_response_open(ending, connections, monkeypatch):
    ports = set()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            ports.add(self.client_address[1])
            self.rfile.read(int(self.headers["Content-Length"]))
            head = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
            self.wfile.write(b"%b%x\r\n%b\r\n%b" % (head, len(REPLY), REPLY, ending))

    if ending:
        monkeypatch.setattr(client, "LINGER_SECONDS", 30)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        model = client.RemoteModel(Endpoint(f"http://127.0.0.1:{server.server_port}", "key"))
        replies = [model.complete(b"{}", 30).reply().content for _ in range(3)]
        server.shutdown()

    assert (replies, len(ports)) == (["Done."] * 3, connections)


def test_one_run_does_not_wait_while_another_loads_its_version(lab, monkeypatch):
    run, both = lab.start(), threading.Barrier(2, timeout=10)
    sessions = [session.Session(Journal(run), session.Conduct()) for _ in range(2)]
    monkeypatch.setattr(session, "find_version", lambda *_: both.wait())

    with ThreadPoolExecutor(2) as threads:
        assert set(threads.map(lambda one: one.version, sessions)) == {0, 1}


@pytest.mark.parametrize(("threads", "rests"), [(0, 1), (16, 3)], ids=["scheduler", "worker"])
def test_only_a_scheduler_goes_straight_on_with_upkeep_that_is_behind(threads, rests, monkeypatch):
    rounds, clock, waits = [worker.INDEX_SECONDS, worker.INDEX_SECONDS, 0], [], []
    monkeypatch.setattr(worker, "time", SimpleNamespace(monotonic=lambda: sum(clock)))
    monkeypatch.setattr(worker, "stopping", SimpleNamespace(is_set=lambda: not rounds, wait=waits.append))
    monkeypatch.setattr(worker, "give_back_connection", lambda: None)
    monkeypatch.setattr(worker.crew, "threads", threads)

    worker._until_stopped(lambda: clock.append(rounds.pop(0)))

    assert waits == [worker.SWEEP_SECONDS] * rests


def test_a_batch_leaves_no_pending_entries_for_searches_to_read_through(lab):
    if connection.vendor != "postgresql":
        pytest.skip("Only GIN has a list of pending entries.")
    lab.start()
    indexing.catch_up()

    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) > 0, gin_clean_pending_list('evidence_by_term') FROM evidence_terms")
        assert cursor.fetchone() == (True, 0)
