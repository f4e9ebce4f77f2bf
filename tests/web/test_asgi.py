"""What only shows under ASGI: the live socket, streamed downloads and the limit on bodies."""

import asyncio
import json
import re
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from asgiref.sync import sync_to_async
from asgiref.testing import ApplicationCommunicator
from django.conf import settings
from django.db import connections

from access.actors import Actor
from access.models import Membership, Role, Workspace
from agentops.asgi import application
from agentops.web import feed, sockets
from evidence import reading
from runs import actions
from runs.engine.foreground import drive_until_stopped
from runs.models import Run
from tests.support.agents import call
from tests.web.site import client_for, stored_evidence

OURS = "http://localhost:8000"


def connection(kind, client, path, query="", method="GET", **headers):
    cookie = client.cookies.get(settings.SESSION_COOKIE_NAME)
    headers = {"host": "localhost:8000", "cookie": f"{cookie.key}={cookie.value}" if cookie else "", **headers}
    encoded = [(name.replace("_", "-").encode(), value.encode()) for name, value in headers.items()]
    scope = {"type": kind, "method": method, "path": path, "query_string": query.encode(), "headers": encoded}
    return ApplicationCommunicator(application, scope)


def play(scene):
    """On a thread of its own, as a browser test may have left a loop running on this one."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, scene).result()


async def do(work, *arguments):
    def then_close():
        try:
            return work(*arguments)
        finally:
            connections.close_all()

    return await sync_to_async(then_close, thread_sensitive=False)()


class Socket:
    def __init__(self, client, run, query="", origin=OURS):
        self._link = connection("websocket", client, f"/runs/{run.uid}/live/", query, origin=origin)

    async def __aenter__(self):
        await self._link.send_input({"type": "websocket.connect"})
        self.accepted = (await self._link.receive_output(10))["type"] == "websocket.accept"
        return self

    async def __aexit__(self, *_):
        await self._link.send_input({"type": "websocket.disconnect", "code": 1000})
        await self._link.wait(10)

    async def hear(self):
        message = await self._link.receive_output(10)
        return json.loads(message["text"]) if "text" in message else message


def rows(news):
    return [int(seq) for row in re.findall(r'data-events="([\d ]+)"', news.get("rows", "")) for seq in row.split()]


def test_only_members_on_our_own_pages_may_listen(lab, operator, client):
    run = lab.start()
    stranger = client_for(Actor(Workspace.objects.create(slug="other"), Role.ADMIN, "cli"), "sam")

    async def accepted(client, **options):
        async with Socket(client, run, **options) as socket:
            return socket.accepted

    assert play(accepted(operator))
    assert not play(accepted(client))
    assert not play(accepted(stranger))
    assert not play(accepted(operator, query="after=-1"))
    for origin in ("", "null", "http://localhost:9000", "https://example.invalid"):
        assert not play(accepted(operator, origin=origin))


def test_nudges_alone_bring_every_row_once_in_few_messages(lab, operator, monkeypatch):
    monkeypatch.setattr(sockets, "POLL_SECONDS", 600)
    run = lab.start(*(call("look", what=f"t{number}") for number in range(15)))

    async def listen():
        async with Socket(operator, run, "after=3") as socket:
            heard = [await socket.hear()]
            driving = asyncio.create_task(do(drive_until_stopped, run))
            while "Final answer" not in "".join(heard[-1]["regions"]):
                heard.append(await socket.hear())
            await driving
            return heard

    heard = play(listen())
    # A call's row comes again with its result.
    assert [seq for news in heard for seq in sorted(rows(news)) if seq >= news["first"]] == list(
        range(4, lab.fresh(run).head_seq + 1)
    )
    assert len(heard) < 15


def test_the_poll_finds_a_dead_worker_and_a_lost_membership(lab, operator, monkeypatch):
    monkeypatch.setattr(sockets, "POLL_SECONDS", 0.01)
    run = lab.start()

    async def listen():
        async with Socket(operator, run) as socket:
            assert "rows" not in await socket.hear()
            await do(lambda: Run.objects.update(lease_host="elsewhere", lease_process="1@1", lease_until_ms=1))
            assert "Its worker is gone" in "".join((await socket.hear())["regions"])
            await do(Membership.objects.all().delete)
            assert await socket.hear() == {"type": "websocket.close", "code": sockets.REFUSED}

    play(listen())


def test_a_page_far_behind_gets_only_the_tail_and_a_reviewer_no_forms(lab, monkeypatch):
    monkeypatch.setattr(feed, "MAX_EVENTS_BEHIND", 5)
    monkeypatch.setattr(feed, "PAGE_EVENTS", 3)
    run = actions.pause(lab.actor, lab.start().uid)
    reviewer = Actor(lab.actor.workspace, Role.REVIEWER, "cli")
    watching = feed.Feed(run.uid, 0)
    news = watching.news(reviewer)
    assert rows(news) == [run.head_seq - 2, run.head_seq - 1, run.head_seq]
    assert "<form" not in "".join(news["regions"])
    assert watching.news(reviewer) is None


def test_a_download_is_sent_as_it_is_read(admin, operator, monkeypatch):
    content = b"0123456789" * 200_000
    ref = stored_evidence(admin, content)
    order, decompress = [], reading.decompress
    monkeypatch.setattr(reading, "decompress", lambda frame: order.append("read") or decompress(frame))

    async def download(path):
        link = connection("http", operator, path)
        await link.send_input({"type": "http.request"})
        assert (await link.receive_output(10))["status"] == 200
        body, message = b"", {"more_body": True}
        while message.get("more_body"):
            message = await link.receive_output(10)
            order.append("sent")
            body += message.get("body", b"")
        await link.wait(10)
        return body

    with warnings.catch_warnings():
        warnings.filterwarnings("error", "StreamingHttpResponse")
        assert play(download(f"/evidence/{ref}/download/")) == content
        assert order.index("sent") < 5 < order.count("read")
        assert b"--accent" in play(download("/static/agentops.css"))


@pytest.mark.parametrize(
    ("path", "headers", "chunks"), [("/import/", {"content_length": "200000000"}, 0), ("/sign-in/", {}, 3)]
)
def test_an_oversized_body_is_refused_before_it_has_arrived(operator, path, headers, chunks):
    async def post():
        link = connection("http", operator, path, method="POST", **headers)
        for _ in range(chunks):
            await link.send_input({"type": "http.request", "body": b"x" * 1_000_000, "more_body": True})
        status, body = (await link.receive_output(10))["status"], (await link.receive_output(10))["body"]
        await link.wait(10)
        return status, body

    status, body = play(post())
    assert status == 413
    assert b"Nothing was stored" in body
