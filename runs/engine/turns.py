"""Which run a free thread takes next. The database decides it, so the order of wake-ups does not matter."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from django.db.models import BooleanField, OuterRef, QuerySet, Subquery
from django.db.models.expressions import RawSQL

from access.models import Workspace
from access.transactions import give_back_connection
from runs.clock import now_ms
from runs.engine import leases
from runs.models import Run


def in_line() -> QuerySet[Run]:
    """The runs that are workers' to drive. SQLite uses `runs_in_line` only if its statuses are literals here."""
    return Run.objects.filter(RawSQL("status IN ('queued', 'running')", [], BooleanField()), evaluation="")


def due() -> QuerySet[Run]:
    now = now_ms()
    return in_line().filter(lease_until_ms__lt=now, wake_ms__lte=now)


def firsts(passing_over: list[str]) -> dict[int, str]:
    """The first due run of each workspace that has one, at a cost that does not grow with the lines."""
    line = due().filter(workspace=OuterRef("pk")).exclude(uid__in=passing_over).order_by("wake_ms", "pk")
    found = Workspace.objects.annotate(first=Subquery(line.values("uid")[:1])).values_list("pk", "first")
    return {workspace: run_id for workspace, run_id in found if run_id}


class Turns:
    """The next turn goes to the workspace with the fewest of this worker's threads, then to the longest unserved."""

    def __init__(self) -> None:
        self._choosing = threading.Lock()
        # The workspace of each run that a thread here has, or is about to take.
        self._taken: dict[str, int] = {}
        self._served: dict[int, int] = {}
        self._numbers = count(1)

    @contextmanager
    def next(self) -> Iterator[leases.Lease | None]:
        """None when no run is due."""
        while run_id := self._choose():
            try:
                if lease := leases.acquire(run_id):
                    yield lease
                    return
            finally:
                del self._taken[run_id]
        yield None

    def _choose(self) -> str | None:
        # Threads that waited here with a connection each could leave none for the one that is choosing.
        give_back_connection()
        with self._choosing:
            taken = self._taken.copy()
            if not (waiting := firsts(list(taken))):
                return None
            threads = Counter(taken.values())
            workspace = min(waiting, key=lambda key: (threads[key], self._served.get(key, 0)))
            self._taken[waiting[workspace]], self._served[workspace] = workspace, next(self._numbers)
            return waiting[workspace]
