"""The WebSocket behind a live run page. It only ever sends."""

import asyncio
import contextlib
import logging
from importlib import import_module
from typing import Any

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django.conf import settings
from django.contrib.auth import get_user
from django.http import HttpRequest, QueryDict, parse_cookie
from django.http.request import split_domain_port, validate_host

from access.actors import NOT_A_MEMBER, Actor, actors_for
from access.errors import Denied, Refusal
from access.models import User
from agentops.web.feed import Feed
from agentops.web.live import group_of, listen_on_this_loop
from agentops.web.requests import query_number
from agentops.web.sessions import owner_among
from runs.finding import find_run

log = logging.getLogger(__name__)

# For writers whose nudges cannot reach this process, and for a worker that has died.
POLL_SECONDS = 2.0
# The least time between two messages, so that a burst of events arrives as one.
REST_SECONDS = 0.2
# Tells the page not to connect again.
REFUSED = 4403


class RunSocket(AsyncJsonWebsocketConsumer):
    _sender: asyncio.Task[None] | None = None
    _workspace: int | None = None

    async def connect(self) -> None:
        scope: Any = self.scope
        self._headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        self._run_id = scope["url_route"]["kwargs"]["run_id"]
        self._nudged = asyncio.Event()
        try:
            feed = await database_sync_to_async(self._admit, thread_sensitive=False)(scope["query_string"])
        except Refusal:
            await self.close(REFUSED)
            return
        listen_on_this_loop()
        await self.channel_layer.group_add(group_of(self._run_id), self.channel_name)
        await self.accept()
        self._sender = asyncio.create_task(self._keep_sending(feed))

    async def disconnect(self, code: int) -> None:
        if self._sender:
            self._sender.cancel()
            await self.channel_layer.group_discard(group_of(self._run_id), self.channel_name)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None, **kwargs: Any) -> None:
        pass

    async def run_changed(self, message: dict[str, Any]) -> None:
        self._nudged.set()

    async def _keep_sending(self, feed: Feed) -> None:
        # The actor is found anew each time, so that signing out or losing membership ends the feed.
        read = database_sync_to_async(lambda: feed.news(self._actor()), thread_sensitive=False)
        try:
            while True:
                self._nudged.clear()
                if news := await read():
                    await self.send_json(news)
                await asyncio.sleep(REST_SECONDS)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._nudged.wait(), POLL_SECONDS)
        except Refusal:
            await self.close(REFUSED)
        except OSError:
            # The page left while a message was on its way.
            return
        except Exception:
            log.exception("The live feed of %s failed.", self._run_id)
            await self.close()

    def _admit(self, query: bytes) -> Feed:
        if not _is_own_origin(self._headers.get("origin", ""), self._headers.get("host", "")):
            raise Denied("Another site's page may not open this socket.")
        request = HttpRequest()
        request.GET = QueryDict(query)
        return Feed(find_run(self._actor(), self._run_id).uid, query_number(request, "after"))

    def _actor(self) -> Actor:
        request = HttpRequest()
        key = parse_cookie(self._headers.get("cookie", "")).get(settings.SESSION_COOKIE_NAME)
        request.session = import_module(settings.SESSION_ENGINE).SessionStore(key)
        if not isinstance(user := get_user(request), User):
            raise Denied("Sign in first.")
        if not (actors := actors_for(user)):
            raise Denied(NOT_A_MEMBER)
        # The run decides the workspace, so that switching in another tab leaves this one live.
        actor = owner_among(actors, {"run_id": self._run_id}) or actors[0]
        if self._workspace not in (None, actor.workspace.pk):
            raise Denied(NOT_A_MEMBER)
        self._workspace = actor.workspace.pk
        return actor


def _is_own_origin(origin: str, host: str) -> bool:
    """The port counts: another server on this host gets our cookies too."""
    if origin in settings.CSRF_TRUSTED_ORIGINS:
        return True
    allowed = validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS)
    return allowed and origin in (f"http://{host}", f"https://{host}")
