"""Seeding the demo while the server starts, and choosing the page that its link opens."""

import logging
import threading
from collections.abc import Callable

from django.db import connections

from access.actors import Actor
from access.errors import Refusal
from agentops.demo import seed
from runs.models import Run

log = logging.getLogger(__name__)
# How long the sign-in link waits for the story. After that it opens the home page, where the story then appears.
PATIENCE_SECONDS = 20


def open_demo(actor: Actor, begin_work: Callable[[], None]) -> str:
    """`begin_work` is called once the story is played: a worker would take its runs, and at a watchable pace."""
    seed.admit_visitor(actor)
    seed.demo_run(actor)
    seeded: list[Run] = []

    def play() -> None:
        try:
            seeded.append(seed.seed_review(actor))
        except Refusal as refusal:
            log.warning("The demo's review could not be played to its end: %s", refusal)
        finally:
            connections.close_all()
            begin_work()

    thread = threading.Thread(target=play, name="demo", daemon=True)
    thread.start()
    thread.join(PATIENCE_SECONDS)
    return f"/runs/{seeded[0].uid}/review/" if seeded and seeded[0].status == "waiting" else "/"
