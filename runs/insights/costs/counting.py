"""Keeping the tables of spending and profiles up to date, off the path of a step."""

import logging
import time
from collections.abc import Iterable
from datetime import date
from decimal import Decimal

import msgspec
from django.db.models import F, QuerySet

from access.errors import Refusal
from access.models import Workspace
from access.transactions import write_transaction
from runs.clock import as_datetime, now_ms
from runs.insights.costs import pools
from runs.insights.costs.accounting import agent_of, book_of
from runs.insights.costs.charges import KINDS, ZERO, Charge
from runs.insights.costs.models import ChargeSheet, RunProfile, Spend
from runs.insights.costs.profiles import Profile, examine
from runs.insights.costs.sheets import sheets
from runs.models import SUBTASK, Run
from runs.money.amounts import PLACES
from runs.record.events import RunCreated
from runs.record.reading import event_at
from runs.record.state import ACTIVE

log = logging.getLogger(__name__)
GATEWAY = "gateway:"
# A run is counted from its start each time, so the worker leaves it alone while it grows.
QUIET_MS = 60_000
# How long a page or the API counts before it answers with what it has.
PATIENCE_SECONDS = 2.0
_BATCH = 50
_LARGEST = 2**63 - 1


def tick(seconds: float) -> None:
    _count(resting(), seconds)


def resting() -> QuerySet[Run]:
    """A long queue is quiet too, and each of its runs would only have to be counted again."""
    return Run.objects.filter(updated_ms__lt=now_ms() - QUIET_MS).exclude(status__in=ACTIVE)


def among(runs: QuerySet[Run], workspace_keys: Iterable[int]) -> QuerySet[Run]:
    """The sum keeps SQLite off the workspace's indexes, and so on the far shorter `runs_uncounted`."""
    return runs.alias(workspace_key=F("workspace_id") + 0).filter(workspace_key__in=workspace_keys)


def catch_up(workspace: Workspace, seconds: float | None = None) -> int:
    """Call before a report. Says how many runs are still to be counted when the time is up."""
    runs = among(Run.objects.all(), [workspace.pk])
    return 0 if _count(runs, seconds) else runs.filter(counted=False).count()


def _count(runs: QuerySet[Run], seconds: float | None) -> bool:
    """Newest first, and each once, however fast it grows."""
    deadline = None if seconds is None else time.monotonic() + seconds
    due = runs.filter(counted=False).select_related("workspace", "origin").order_by("-pk")
    page = list(due[:_BATCH])
    while page:
        found = []
        for run in page:
            found.append((run, *_examined(run)))
            if deadline and time.monotonic() > deadline:
                _store(found)
                return False
        _store(found)
        page = list(due.filter(pk__lt=page[-1].pk)[:_BATCH]) if len(page) == _BATCH else []
    return True


def _examined(run: Run) -> tuple[Profile, list[Charge]]:
    try:
        return examine(run)
    except Refusal as refusal:
        log.warning("Run %s is counted only as a total: %s", run.uid, refusal)
        return Profile(), [_as_listed(run)]


def _as_listed(run: Run) -> Charge:
    """A damaged record must not hide what its run cost. Its subtasks count for themselves."""
    whole = Charge(0, 0, run.created_ms, "", run.model, book_of(run, run.stand_in), unpriced=run.cost_usd is None)
    theirs = sum((child.cost_usd or ZERO for child in run.offspring.filter(relation=SUBTASK)), ZERO)
    whole.amounts = {"unitemised": max((run.cost_usd or ZERO) - theirs, ZERO)}
    return whole


def _store(found: list[tuple[Run, Profile, list[Charge]]]) -> None:
    # Made before the lock is taken, as a long run's take a while.
    made = {run.pk: (spends(run, charges), list(sheets(run, charges))) for run, _, charges in found}
    with write_transaction():
        pools.lock()
        heads = Run.objects.select_for_update(no_key=True).filter(pk__in=made).order_by("pk")
        now = {key: (head, counted) for key, head, counted in heads.values_list("pk", "head_seq", "counted")}
        found = [one for one in found if not now[one[0].pk][1]]
        keys = [run.pk for run, _, _ in found]
        rows = [row for key in keys for row in made[key][0]]
        # The family is what has an index.
        families, tasks = {run.family for run, _, _ in found}, {row.task for row in rows}
        of_tasks = Spend.objects.filter(run__family__in=families, task__in=tasks)
        before = list(of_tasks.values())
        for model in (Spend, RunProfile, ChargeSheet):
            model.objects.filter(run__in=keys).delete()
        Spend.objects.bulk_create(rows)
        pools.exchange(before, of_tasks.values())
        ChargeSheet.objects.bulk_create(sheet for key in keys for sheet in made[key][1])
        RunProfile.objects.bulk_create(RunProfile(run=run, content=msgspec.json.encode(p)) for run, p, _ in found)
        Run.objects.filter(pk__in=[run.pk for run, _, _ in found if now[run.pk][0] == run.head_seq]).update(
            counted=True
        )


def spends(run: Run, charges: Iterable[Charge]) -> list[Spend]:
    task = run
    while task.relation == SUBTASK and task.origin:
        task = task.origin
    groups: dict[tuple[date, str, str], list[Charge]] = {}
    for charge in charges:
        groups.setdefault((as_datetime(charge.at_ms).date(), charge.model, charge.book), []).append(charge)
    whose = {"run": run, "workspace": run.workspace, "task": task.uid, "agent": spender(run)}
    return [
        Spend(day=day, model=model, book=book, **whose, **{name: min(n, _LARGEST) for name, n in sums(group).items()})
        for (day, model, book), group in groups.items()
    ]


def spender(run: Run) -> str:
    """Its agent. A run that is driven elsewhere goes by how it came: for the gateway, with whose token."""
    if run.through == "gateway" and isinstance(created := event_at(run, 1).payload, RunCreated):
        return GATEWAY + created.by
    return agent_of(run)


def sums(charges: list[Charge]) -> dict[str, int]:
    def picodollars(amounts: Iterable[Decimal]) -> int:
        return round(sum(amounts, ZERO).scaleb(PLACES))

    return {
        "requests": sum(charge.requests for charge in charges),
        "unpriced_requests": sum(charge.unpriced for charge in charges),
        "estimated_requests": sum(charge.estimated for charge in charges),
        "input_tokens": sum(charge.usage.input_tokens for charge in charges),
        "cached_tokens": sum(charge.usage.cached_tokens for charge in charges),
        "output_tokens": sum(charge.usage.output_tokens for charge in charges),
        "stored_bytes": sum(charge.stored_bytes for charge in charges),
        **{kind: picodollars(charge.amounts.get(kind, ZERO) for charge in charges) for kind in KINDS},
    }
