"""The rejections and corrections that a new finding must answer, from earlier periods too."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from evidence.reading import Texts
from runs.models import FORK, Ruling, Run
from runs.record import events as e
from runs.record.casebook import Finding
from runs.record.finding_text import FindingText, VerdictText, read_finding, read_verdict
from runs.record.reading import event_at, of_lineage

# The newest of them are put to the agent and shown to the reviewer.
MOST_ANSWERED = 5


@dataclass(frozen=True)
class Objection:
    run: Run
    event: e.Event
    rejected: e.FindingRejected
    finding: FindingText
    verdict: VerdictText


def comparable(run: Run) -> Q:
    """For a table with `run`: its agent's runs. A script's or a stubbed run's work says nothing to a real one."""
    real = Q(run__stub_ledger="") & (Q() if run.stand_in else Q(run__stand_in=False))
    return Q(run__workspace=run.workspace, run__agent_name=run.agent_name) & (real | Q(run_id=run.pk or 0))


def rulings_on(run: Run, metric: str, period: str) -> QuerySet[Ruling]:
    """Newest first. One for the whole report covers every metric of its own period."""
    concerned = Q(metric=metric) | Q(whole_report=True, period=period)
    return Ruling.objects.filter(comparable(run), concerned).order_by("-at_ms", "-seq")


def rulings_in(run: Run, period: str) -> QuerySet[Ruling]:
    """On any metric, newest first."""
    return Ruling.objects.filter(comparable(run), period=period).order_by("-at_ms", "-seq")


def rejected_elsewhere(run: Run, finding: Finding) -> list[tuple[str, int]]:
    """Verdicts on this very finding in another run that shares it, given after any in this one."""
    if run.relation != FORK and not run.offspring.filter(relation=FORK).exists():
        return []
    since = finding.decision.at_ms if finding.decision else 0
    theirs = Ruling.objects.filter(comparable(run), finding_ref=finding.event.evidence or "", at_ms__gt=since)
    return list(theirs.exclude(of_lineage(run)).values_list("run__uid", "seq")[:MOST_ANSWERED])


def objections(run: Run, verdicts: Iterable[tuple[str, int]]) -> list[Objection]:
    """Each verdict is a run's id and an event."""
    texts, found = Texts(run.workspace), []
    for uid, seq in verdicts:
        owner = Run.objects.select_related("workspace").get(workspace=run.workspace, uid=uid)
        event = event_at(owner, seq)
        rejected = event.payload
        assert isinstance(rejected, e.FindingRejected)
        finding, verdict = read_finding(texts, rejected.claim.ref), read_verdict(texts, event.evidence or "")
        found.append(Objection(owner, event, rejected, finding, verdict))
    return found
