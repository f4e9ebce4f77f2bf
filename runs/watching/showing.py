"""Watches and their checks, as pages, commands and the API give them."""

from dataclasses import dataclass
from datetime import datetime

import msgspec

from access.actors import Actor, actor_name
from access.errors import Refusal
from evidence.clearance import require_clearance
from runs.clock import as_datetime
from runs.engine.endpoints import STAND_IN
from runs.finding import find_run
from runs.insights.costs.misses import Difference, first_difference
from runs.watching import gate
from runs.watching.comparing import Comparison
from runs.watching.finding import checks_of, watches
from runs.watching.models import Outcome, Watch, WatchCheck

_UNMATCHED = "There was no accepted result of the same tasks and endpoint to compare it with. An admin can accept it."


@dataclass(frozen=True)
class CheckReport:
    agent: str
    check: int
    version: int
    occasion: str
    outcome: str
    why: str
    stand_in: bool
    evaluation_id: str | None
    created_at: datetime
    accepted_at: datetime | None
    # None for a first result too, which nobody has to accept.
    accepted_by: str | None
    comparison: Comparison | None


@dataclass(frozen=True)
class FullReport(CheckReport):
    # Where the prefix first differs, if one is among the suspects and the reader may see the text.
    broken_prefix: Difference | None


@dataclass(frozen=True)
class WatchReport:
    agent: str
    endpoint: str
    tolerance_percent: int
    pass_drop_points: int
    current: int | None
    # The version that becomes current when its check passes.
    staged: int | None
    next_at: datetime
    accepted_check: int | None
    latest: CheckReport | None


def check_report(check: WatchCheck) -> CheckReport:
    comparison = msgspec.convert(check.comparison, Comparison | None)
    evaluation, by = check.evaluation, check.accepted_by
    return CheckReport(
        check.watch.agent.name,
        check.number,
        check.version.number,
        check.occasion,
        check.outcome,
        _why(check, comparison),
        check.stand_in or (evaluation or check.watch).endpoint == STAND_IN,
        evaluation.uid if evaluation else None,
        as_datetime(check.created_ms),
        as_datetime(check.accepted_ms) if check.accepted_ms else None,
        actor_name(by) if by else None,
        comparison,
    )


def _why(check: WatchCheck, comparison: Comparison | None) -> str:
    if check.outcome == Outcome.OPEN:
        return "It is under way." if check.evaluation else "It waits for a worker."
    if check.outcome == Outcome.UNMATCHED:
        return _UNMATCHED
    if check.outcome == Outcome.PASSED and comparison:
        first = "It is the first result and meets the task set's criteria, so later ones are compared with it."
        return f"It is within the tolerance of check {comparison.against}." if comparison.against else first
    return " ".join(filter(None, [*(comparison.regressions if comparison else ()), check.trouble]))


def full_report(actor: Actor, check: WatchCheck) -> FullReport:
    report = check_report(check)
    return FullReport(**vars(report), broken_prefix=_broken_prefix(actor, report.comparison))


def _broken_prefix(actor: Actor, comparison: Comparison | None) -> Difference | None:
    """Read from the run each time, so that labels, erasure and retention hold for it."""
    for suspect in comparison.suspects if comparison else ():
        if suspect.kind == "prefix" and suspect.run and suspect.event:
            try:
                run = find_run(actor, suspect.run)
                require_clearance(actor, run.label, f"Run {run.uid}")
                return first_difference(run, suspect.event)
            except Refusal:
                return None
    return None


def watch_report(watch: Watch) -> WatchReport:
    latest, accepted, current = checks_of(watch).first(), gate.accepted(watch).first(), watch.agent.current
    return WatchReport(
        watch.agent.name,
        watch.endpoint,
        watch.tolerance,
        watch.pass_drop,
        current.number if current else None,
        watch.candidate.number if watch.candidate else None,
        as_datetime(watch.next_ms),
        accepted.number if accepted else None,
        check_report(latest) if latest else None,
    )


def alerts(actor: Actor) -> list[CheckReport]:
    """The last result of each current or staged version, if it has not passed and nobody has accepted it."""
    found = []
    for watch in watches(actor):
        ended = checks_of(watch).filter(basis=watch.basis).exclude(outcome=Outcome.OPEN)
        for version in filter(None, (watch.agent.current, watch.candidate)):
            check = ended.filter(version=version).first()
            if check and check.outcome != Outcome.PASSED and not check.accepted_ms:
                found.append(check_report(check))
    return found
