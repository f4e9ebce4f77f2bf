"""Left to itself, the pool doubles its wait for a server that is down, up to minutes."""

from contextlib import suppress
from typing import Any

from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout


def _begin_again(pool: ConnectionPool[Any]) -> None:
    """Only a new request makes the pool try again, and every thread may be waiting on an old one."""
    with suppress(PoolTimeout, PoolClosed):
        pool.putconn(pool.getconn(timeout=0.05))


STEADY_RECONNECTING = {"reconnect_timeout": 2, "reconnect_failed": _begin_again}
