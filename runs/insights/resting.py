"""Tracing backwards: all that rests on a piece of evidence, or on a range of it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from django.db.models import Q

from access.actors import Actor
from compaction.messages import Span
from evidence.reading import Damaged, Texts, open_evidence
from runs.insights.calls import events_by_run
from runs.insights.matching import Range
from runs.models import FORK, Reliance, Run
from runs.record import events as e
from runs.record.casebook import Casebook
from runs.record.reading import load_state
from runs.review.sections import titles_citing
from runs.views.excerpts import Shelf, one_line

# The newest of each are kept.
MAX_RELIANCES = 200
MAX_RUNS = 10
MAX_VERSIONS = 5
MAX_LISTED = 50

Kind = Literal["finding", "deliverable", "verdict", "result", "note", "pin", "period"]


@dataclass(frozen=True)
class Dependent:
    kind: Kind
    run: str
    seq: int
    title: str
    text: str = ""
    status: str = ""
    # What it cites of this evidence; None if it names the evidence as a whole, or rests on it through findings.
    span: Span | None = None
    # Of a finding or a version.
    number: int | None = None


@dataclass
class Resting:
    dependents: list[Dependent] = field(default_factory=list)
    # Whether a limit or damage may have left some out.
    cut: bool = False


def resting_on(actor: Actor, ref: str, marked: Range | None = None) -> Resting:
    evidence = open_evidence(actor, ref).evidence
    wanted = Span(ref, *marked) if marked and marked[0] < marked[1] else Span(ref, 0, max(evidence.size, 1))
    rows = Reliance.objects.filter(ref=ref, run__workspace=actor.workspace).order_by("-run_id", "-seq")
    found = list(rows.values_list("run_id", "seq")[: MAX_RELIANCES + 1])
    seqs = defaultdict(list)
    for key, seq in found[:MAX_RELIANCES]:
        seqs[key].append(seq)
    events = events_by_run([Q(run_id=key, seq__in=numbers) for key, numbers in seqs.items()])
    events = {key: kept for key, some in events.items() if (kept := [ev for ev in some if _touches(ev, wanted)])}
    # A fork has no rows for the findings that it inherited, and its own deliverable may cite them.
    families = Run.objects.filter(pk__in=events).values("family")
    related = Run.objects.filter(Q(pk__in=events) | Q(family__in=families, relation=FORK)) if events else None
    runs = [] if related is None else list(related.select_related("workspace").order_by("-pk")[: MAX_RUNS + 1])
    resting = Resting(cut=len(found) > MAX_RELIANCES or len(runs) > MAX_RUNS)
    for run in reversed(runs[:MAX_RUNS]):
        own = sorted(events.get(run.pk, []), key=lambda event: event.seq)
        inherited = [ev for key, _, through in run.ancestry for ev in events.get(key, []) if ev.seq <= through]
        book = Casebook(run, load_state(run), Texts(run.workspace))
        try:
            resting.dependents += _direct(book, own, wanted)
            resting.dependents += _versions(book, [*inherited, *own], resting)
        except Damaged:
            resting.cut = True
    return Resting(resting.dependents[-MAX_LISTED:], resting.cut or len(resting.dependents) > MAX_LISTED)


def _spans(event: e.Event) -> tuple[Span, ...]:
    match event.payload:
        case e.FindingMade(cited=cited):
            return cited
        case e.FindingRejected(source=span) | e.Pinned(span=span) if span:
            return (span,)
    return ()


def _overlap(event: e.Event, wanted: Span) -> Span | None:
    spans = (span for span in _spans(event) if span.ref == wanted.ref)
    return next((span for span in spans if span.start < wanted.end and wanted.start < span.end), None)


def _touches(event: e.Event, wanted: Span) -> bool:
    # An acceptance shows on the version that was accepted.
    return bool(_overlap(event, wanted)) or not (_spans(event) or isinstance(event.payload, e.DeliverableAccepted))


def _direct(book: Casebook, events: list[e.Event], wanted: Span) -> Iterator[Dependent]:
    run, state = book.run, book.state
    shelf = Shelf(run.workspace, [event.evidence for event in events])
    for event in events:
        at, span = (run.uid, event.seq), _overlap(event, wanted)
        status = "rolled back" if state.is_abandoned(event.seq) else ""
        match event.payload:
            case e.FindingMade(number=number):
                finding = book.by_name.get(f"F{number}")
                claim, status = (one_line(finding.claim), finding.status) if finding else ("", "rolled back")
                yield Dependent("finding", *at, f"Finding F{number}", claim, status, span, number)
            case e.FindingRejected(number=number):
                status = "rolled back" if event.seq in state.dropped else ""
                yield Dependent("verdict", *at, f"A reviewer's source against F{number}", "", status, span)
            case e.Pinned(span=pinned):
                yield Dependent("pin", *at, "Pin", "", "" if pinned in state.pins else status or "unpinned", span)
            case e.NoteMade():
                yield Dependent("note", *at, "Note", shelf.line(event.evidence), status)
            case e.ResultSubmitted():
                title = f"Result of the subtask {run.subtask}" if run.subtask else "The run's result"
                yield Dependent("result", *at, title, shelf.line(event.evidence), status)
            case e.PriorGiven(period=period):
                title = f"The later period {state.period}".strip()
                yield Dependent("period", *at, title, f"Starts from the accepted report of {period or 'the last run'}.")


def _versions(book: Casebook, events: list[e.Event], resting: Resting) -> Iterator[Dependent]:
    names = {ev.seq: f"F{ev.payload.number}" for ev in events if isinstance(ev.payload, e.FindingMade)}
    own = (version for version in book.versions if version.event.seq > book.run.inherited_seq) if names else ()
    citing = [version for version in own if names.keys() & {*version.written.findings}]
    resting.cut = resting.cut or len(citing) > MAX_VERSIONS
    for version in citing[-MAX_VERSIONS:]:
        status = "earlier" if version is not book.current else "accepted" if book.state.accepted else "current"
        sections = one_line(", ".join(titles_citing(version.text, names.values())))
        title = f"Deliverable, version {version.number}"
        where = sections and f"In {sections}"
        yield Dependent("deliverable", book.run.uid, version.event.seq, title, where, status, number=version.number)
