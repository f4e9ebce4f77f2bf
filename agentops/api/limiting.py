"""How many requests a token may make. The count is in Redis if there is one, and else in each server's memory."""

import logging
import time

from django.conf import settings
from django.core.cache import cache
from redis import RedisError

from access.actors import Actor

log = logging.getLogger(__name__)
_WINDOW_SECONDS = 60


def seconds_to_wait(actor: Actor) -> int:
    """Counts one request. 0 if it may go ahead."""
    window, into = divmod(int(time.time()), _WINDOW_SECONDS)
    key = f"requests:{actor.token}:{window}"
    try:
        count = 1 if cache.add(key, 1, 2 * _WINDOW_SECONDS) else cache.incr(key)
    except (RedisError, ValueError) as error:
        log.warning("Requests are not being counted: %s", error)
        return 0
    return _WINDOW_SECONDS - into if count > settings.AGENTOPS_API_REQUESTS_A_MINUTE else 0
