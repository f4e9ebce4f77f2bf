"""Nudges to open pages, from a worker that commits faster than it can send them."""

import asyncio
import os
import signal

import redis

from agentops.web import live
from tests.support.agents import wait_until


def test_nudges_do_not_pile_up_behind_a_slow_broker_and_go_on_after_it(redis_server, settings):
    layer = {"BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer", "CONFIG": {"hosts": [redis_server.url]}}
    settings.CHANNEL_LAYERS = {"default": layer}
    nudger, heard = live._Nudger(), []
    with redis.Redis.from_url(redis_server.url) as broker, broker.pubsub() as pages:
        pages.psubscribe("*")
        assert pages.get_message(timeout=10)["type"] == "psubscribe"

        def has_heard(run_id):
            nudger.nudge(run_id)
            heard.extend(message["channel"].decode() for message in iter(pages.get_message, None))
            return any(channel.endswith(run_id) for channel in heard)

        wait_until(lambda: has_heard("first"))
        os.kill(redis_server.pid, signal.SIGSTOP)
        for number in range(20 * live.MOST_DUE):
            nudger.nudge(f"flood{number}")
        assert len(asyncio.all_tasks(nudger._own_loop)) <= 2
        os.kill(redis_server.pid, signal.SIGCONT)
        wait_until(lambda: has_heard("last"))
    assert 0 < sum("flood" in channel for channel in heard) < 10 * live.MOST_DUE
    wait_until(lambda: not nudger._due)
    nudger._own_loop.call_soon_threadsafe(nudger._own_loop.stop)
