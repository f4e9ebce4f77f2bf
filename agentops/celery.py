"""The queue. A message is only a wake-up: losing, repeating or delaying one changes nothing."""

import threading

from celery import Celery
from django.conf import settings
from django.db import connections

from runs.engine import leases
from runs.engine.driver import drive
from runs.engine.session import Conduct
from runs.signals import run_due

# A run goes to the back of the queue after this many steps, so that a long one cannot keep a thread for ever.
SLICE_STEPS = 25

app = Celery("agentops", broker=settings.REDIS_URL or "memory://localhost", fixups=[])
app.conf.update(
    task_ignore_result=True,
    # The sweeper makes up for a message that could not be sent, so a page need not wait for the broker.
    task_publish_retry=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    # The in-memory broker is polled, by default once a second.
    broker_transport_options={} if settings.REDIS_URL else {"polling_interval": 0.01},
    # With Redis, take no more than there are threads for, and leave the rest to other workers.
    worker_prefetch_multiplier=1 if settings.REDIS_URL else 0,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
)
stopping = threading.Event()


@app.task(name="agentops.advance_run")
def advance_run(run_id: str) -> None:
    try:
        if not stopping.is_set() and (lease := leases.acquire(run_id)):
            drive(lease, Conduct(slice_steps=SLICE_STEPS, stopping=stopping.is_set))
    finally:
        connections.close_all()


def _wake(run_id: str, **_: object) -> None:
    advance_run.delay(run_id)


def send_wake_ups() -> None:
    """For processes whose broker has a worker behind it. Others leave their runs to the sweeper."""
    run_due.connect(_wake)
