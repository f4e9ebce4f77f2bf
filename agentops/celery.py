"""The queue. A message is only a wake-up: losing, repeating or delaying one changes nothing."""

import logging
import threading
import time

from celery import Celery
from django.conf import settings

from agentops.crew import Crew
from runs.signals import run_due

log = logging.getLogger(__name__)
# A woken thread works until nothing is due and wakes the others, so a longer queue would start no run sooner.
MOST_WAKE_UPS = 100
# How long a process sends none after the broker has failed it, so that pages and runs do not each wait to find out.
QUIET_SECONDS = 5.0
_REDIS_OPTIONS = {"socket_timeout": 2, "socket_connect_timeout": 2, "max_retries": 0}

app = Celery("agentops", broker=settings.REDIS_URL or "memory://localhost", fixups=[])
app.conf.update(
    task_ignore_result=True,
    # The sweeper makes up for a message that could not be sent, so a page need not wait for the broker.
    task_publish_retry=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    # The in-memory broker is polled, by default once a second.
    broker_transport_options=_REDIS_OPTIONS if settings.REDIS_URL else {"polling_interval": 0.01},
    # With Redis, take no more than there are threads for, and leave the rest to other workers.
    worker_prefetch_multiplier=1 if settings.REDIS_URL else 0,
    task_acks_late=True,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
)
stopping = threading.Event()
crew = Crew(stopping)
_quiet_until = 0.0


@app.task(name="agentops.take_turns")
def take_turns(run_id: str) -> None:
    crew.work(run_id)


def _wake(run_id: str, **_: object) -> None:
    global _quiet_until
    # The in-memory queue is emptied at once into the pool's own, which has no bound.
    if time.monotonic() < _quiet_until or not (settings.REDIS_URL or crew.has_room):
        return
    try:
        with app.producer_or_acquire() as producer:
            if producer.channel.queue_declare(app.conf.task_default_queue).message_count < MOST_WAKE_UPS:
                take_turns.apply_async((run_id,), producer=producer)
    except Exception as error:
        _quiet_until = time.monotonic() + QUIET_SECONDS
        log.warning("A wake-up could not be sent, so workers find run %s by themselves: %s", run_id, error)


def send_wake_ups() -> None:
    """For processes whose broker has a worker behind it. Others leave their runs to the sweeper."""
    run_due.connect(_wake)
