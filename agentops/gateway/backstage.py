"""The gateway's work with the database, on threads that keep their connections."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from django.db import DatabaseError, connections

from access.actors import Actor
from access.transactions import give_back_connection

Value = TypeVar("Value")
_readers = ThreadPoolExecutor(4, "gateway")
_lanes = [ThreadPoolExecutor(1, "gateway-record") for _ in range(4)]


def _run(work: Callable[..., Value], arguments: tuple[Any, ...]) -> Value:
    try:
        return work(*arguments)
    except DatabaseError:
        connections.close_all()
        raise
    finally:
        give_back_connection()


async def ask(work: Callable[..., Value], *arguments: Any) -> Value:
    return await asyncio.get_running_loop().run_in_executor(_readers, _run, work, arguments)


async def in_turn(actor: Actor, work: Callable[..., Value], *arguments: Any) -> Value:
    """After all that this process has queued for the same caller, so that a conversation is recorded in its order."""
    return await asyncio.shield(asyncio.wrap_future(_lanes[hash(actor.id) % len(_lanes)].submit(_run, work, arguments)))
