"""A request's wait for a slot at the endpoint, in the same line as runs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from django.conf import settings
from django.db import DatabaseError

from agentops.gateway import backstage
from agentops.gateway.admitting import Turned
from runs.engine import slots

MOST_WAIT_SECONDS = 60.0
_NAP_SECONDS = 0.02


@asynccontextmanager
async def place_in_line(is_model_call: bool) -> AsyncIterator[slots.Ticket | None]:
    if not (is_model_call and slots.limit_of(settings.AGENTOPS_GATEWAY_ENDPOINT)):
        yield None
        return
    try:
        ticket = await backstage.ask(slots.join_line, settings.AGENTOPS_GATEWAY_ENDPOINT)
    except DatabaseError:
        raise Turned(503, "no_slot", "The line for the endpoint cannot be reached. Try again.", 5) from None
    try:
        yield ticket
    finally:
        await asyncio.shield(backstage.ask(slots.leave, ticket))


async def admission(ticket: slots.Ticket) -> None:
    deadline = asyncio.get_running_loop().time() + MOST_WAIT_SECONDS
    while not ticket.admitted.is_set():
        if asyncio.get_running_loop().time() > deadline:
            why = f"All {slots.limit_of(ticket.endpoint)} slots at the endpoint were taken for {MOST_WAIT_SECONDS:g} s."
            raise Turned(429, "no_slot", why, 5)
        await asyncio.sleep(_NAP_SECONDS)
