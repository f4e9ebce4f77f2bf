"""Work that the sweeper does for many runs in turn."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from access.errors import Refusal
from runs.models import Run
from runs.monitoring.log_context import about_run

log = logging.getLogger(__name__)


@contextmanager
def sparing_the_others(run: Run) -> Iterator[None]:
    """One run's damaged record must not stop the sweep that every other run depends on."""
    with about_run(run.uid):
        try:
            yield
        except Refusal as refusal:
            log.warning("The sweep passed over run %s: %s", run.uid, refusal)
