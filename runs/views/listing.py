"""Lists of runs: a page of them, and those that need a person. Nothing here counts runs."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q, Subquery

from access.actors import Actor
from runs.engine import leases
from runs.finding import RunFilter, list_runs
from runs.models import SUBTASK, InboxItem, Run, StoredEvent
from runs.record.events import RolledBack, RunStopped
from runs.record.state import ACTIVE, FINAL, OFF_PEAK, RESUMABLE, SUBTASKS
from runs.situation import describe_cause
from runs.views.excerpts import Shelf

PAGE_RUNS = 50
# Shown in place of "running" or "queued".
ABANDONED = "worker gone"
# Most pressing first.
NEEDS_A_PERSON = ("waiting", "halted", "failed", "paused")
_EACH_STATUS = 10
# The home page looks for dead workers among this many of the newest running runs.
_ACTIVE_SCANNED = 200


@dataclass(frozen=True)
class Listed:
    run: Run
    status: str
    title: str
    headline: str = ""
    why: str = ""


@dataclass(frozen=True)
class RunPage:
    runs: list[Listed]
    # The ids to page from; None at that end.
    newer_than: str | None
    older_than: str | None


@dataclass(frozen=True)
class Attention:
    needing: list[Listed]
    active: list[Listed]
    recent: list[Listed]
    # The statuses that have more runs than are shown.
    overflowing: list[str]
    # The keys of the runs that wait for a verdict on a finding or a deliverable.
    in_review: set[int]

    @property
    def has_stopped(self) -> bool:
        return any(item.run.status in RESUMABLE for item in self.needing)


def has_ended(run: Run) -> bool:
    """A cancelled run may still record the call that was in flight, and a gateway's client may always come back."""
    return run.status in FINAL and not run.lease_process and run.through != "gateway"


def shown_status(run: Run) -> str:
    if run.through:
        return f"via {run.through}"
    return ABANDONED if run.status in ACTIVE and leases.holder(run) in ("dead", "lapsed") else run.status


def run_page(
    actor: Actor, wanted: RunFilter, older_than: Run | None = None, newer_than: Run | None = None, size: int = PAGE_RUNS
) -> RunPage:
    runs = list_runs(actor, wanted).select_related("origin")
    if newer_than:
        found = list(runs.filter(pk__gt=newer_than.pk).reverse()[: size + 1])
        page, has_newer, has_older = found[:size][::-1], len(found) > size, True
    else:
        found = list((runs.filter(pk__lt=older_than.pk) if older_than else runs)[: size + 1])
        page, has_newer, has_older = found[:size], older_than is not None, len(found) > size
    shelf = Shelf(actor.workspace, (run.title_ref for run in page))
    return RunPage(
        [listed(run, shelf) for run in page],
        page[0].uid if page and has_newer else None,
        page[-1].uid if page and has_older else None,
    )


def attention(actor: Actor) -> Attention:
    # One query a status, as only then does the index give them in order.
    def newest(status: str, most: int, *only: Q) -> list[Run]:
        runs = list_runs(actor, RunFilter((status,), evaluation="")).filter(*only)
        return list(runs.select_related("origin")[:most])

    for_subtasks = Exists(Run.objects.filter(origin=OuterRef("pk"), relation=SUBTASK, cause=OFF_PEAK))
    sits_out_peak = Q(cause=OFF_PEAK) | Q(for_subtasks, cause=SUBTASKS)
    stopped = {status: newest(status, _EACH_STATUS + 1, ~sits_out_peak) for status in NEEDS_A_PERSON}
    under_way = [run for status in reversed(ACTIVE) for run in newest(status, _ACTIVE_SCANNED)]
    abandoned = [run for run in under_way if shown_status(run) == ABANDONED]
    active = [run for run in under_way if run not in abandoned][: 2 * _EACH_STATUS]
    active += newest("waiting", _EACH_STATUS, sits_out_peak)
    needing = [*abandoned[:_EACH_STATUS], *(run for runs in stopped.values() for run in runs[:_EACH_STATUS])]
    ended = [run for status in FINAL for run in newest(status, _EACH_STATUS)]
    recent = sorted(ended, key=lambda run: -run.pk)[:_EACH_STATUS]
    reasons = _stop_reasons([run for run in needing if run.status in NEEDS_A_PERSON])
    shelf = Shelf(actor.workspace, [*(run.title_ref for run in (*needing, *active, *recent)), *reasons.values()])
    waiting = [run.pk for run in needing if run.cause == "open_items"]
    to_judge = InboxItem.objects.filter(run_id__in=waiting, kind__in=("finding", "deliverable"))
    return Attention(
        [listed(run, shelf, reasons.get(run.pk)) for run in needing],
        [listed(run, shelf) for run in active],
        [listed(run, shelf) for run in recent],
        [status for status, runs in stopped.items() if len(runs) > _EACH_STATUS],
        set(to_judge.values_list("run_id", flat=True)),
    )


def with_reasons(actor: Actor, stopped: list[Run]) -> list[Listed]:
    reasons = _stop_reasons(stopped)
    shelf = Shelf(actor.workspace, [*(run.title_ref for run in stopped), *reasons.values()])
    return [listed(run, shelf, reasons.get(run.pk)) for run in stopped]


def _stop_reasons(runs: list[Run]) -> dict[int, str | None]:
    kinds = (RunStopped.KIND, RolledBack.KIND)
    stops = StoredEvent.objects.filter(run=OuterRef("pk"), kind__in=kinds).order_by("-step", "-seq")
    found = Run.objects.filter(pk__in=[run.pk for run in runs]).annotate(why=Subquery(stops.values("evidence_ref")[:1]))
    return dict(found.values_list("pk", "why"))


def listed(run: Run, shelf: Shelf, why_ref: str | None = None) -> Listed:
    status, title = shown_status(run), shelf.line(run.title_ref or None) or run.uid
    if status == ABANDONED:
        return Listed(run, status, title, "Its worker is gone", "Nothing recorded is lost. It can be resumed now.")
    return Listed(run, status, title, describe_cause(run.cause), shelf.line(why_ref, 300))


def titles(actor: Actor, runs: Iterable[Run]) -> dict[str, Listed]:
    runs = list(runs)
    shelf = Shelf(actor.workspace, (run.title_ref for run in runs))
    return {run.uid: listed(run, shelf) for run in runs}
