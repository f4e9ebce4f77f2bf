"""An accepted deliverable with all that is frozen with it, and what the next period's run is told of it."""

from datetime import datetime

from msgspec import Struct

from compaction.messages import Span, render
from evidence.clearance import Reader, reading_as
from evidence.reading import Texts
from runs.engine.counting import token_counter
from runs.engine.endpoints import STAND_IN
from runs.models import Acceptance, Run
from runs.record import events as e
from runs.record.casebook import Casebook, Finding, Version
from runs.record.finding_text import FindingText, VerdictText
from runs.record.journal import Entry, Journal
from runs.record.reading import event_at
from runs.record.remains import read_remains
from runs.review.marks import marks_in, unsourced
from runs.review.sections import CAVEATS, sections_of


class FrozenDefinition(Struct, frozen=True):
    version: int
    text: str


class FrozenFinding(Struct, frozen=True):
    name: str
    seq: int
    metric: str
    status: str
    finding: FindingText
    verdict: VerdictText | None
    decided_by: str
    decided_at: datetime | None


class Frozen(Struct, frozen=True):
    """Stored as evidence, so a field added later needs a default."""

    period: str
    version: int
    text: Span
    note: str
    definitions: dict[str, FrozenDefinition]
    # Those that it cites, and all that a person decided on.
    findings: list[FrozenFinding]
    evidence_refs: list[str]
    caveats: list[str]


def freeze(book: Casebook, version: Version, period: str, note: str) -> Frozen:
    state, cited = book.state, book.cited(version)
    return Frozen(
        period=period,
        version=version.number,
        text=version.event.span(version.written.size),
        note=note,
        definitions={
            metric: FrozenDefinition(defined.version, render([defined.span], book.texts))
            for metric, defined in state.definitions.items()
        },
        findings=[_frozen(finding) for finding in book.findings if finding.decision or finding in cited],
        evidence_refs=list(dict.fromkeys(span.ref for finding in cited for span in finding.made.cited)),
        caveats=caveats_of(book, version),
    )


def caveats_of(book: Casebook, version: Version) -> list[str]:
    """Its own, and those that the record adds."""
    own = [section.body for section in sections_of(version.text) if section.title.casefold() == CAVEATS.casefold()]
    loose = unsourced(version.text, marks_in(version.text, book.by_name))
    doubtful = [f"{f.name} has low confidence." for f in book.cited(version) if f.text.confidence == "low"]
    raised = [render([item.text], book.texts) for item in book.state.items if item.kind == "exception" and item.text]
    return [
        *own,
        *([f"Numbers with no source: {', '.join(loose)}."] if loose else []),
        *doubtful,
        *(f"Open exception: {text}" for text in raised),
        *(f"Comment {comment.name} was not answered: {comment.text}" for comment in book.open_comments),
    ]


def _frozen(finding: Finding) -> FrozenFinding:
    decision = finding.decision
    by = decision.payload.by if decision and isinstance(decision.payload, e.FindingJudged) else ""
    return FrozenFinding(
        finding.name,
        finding.event.seq,
        finding.made.metric,
        finding.status,
        finding.text,
        finding.verdict,
        by,
        decision.at if decision else None,
    )


def read_frozen(run: Run, accepted_seq: int) -> Frozen | None:
    """None if it has been erased."""
    return read_remains(event_at(run, accepted_seq).evidence or "", Texts(run.workspace), Frozen)


def prior_period(journal: Journal, agent: str, period: str, endpoint: str, budget: int) -> list[Entry]:
    """The event that opens a run with the last accepted deliverable before its period, if there is one."""
    accepted = Acceptance.objects.filter(
        run__workspace=journal.run.workspace, run__agent_name=agent, run__stub_ledger=""
    )
    accepted = accepted.select_related("run__workspace")
    if endpoint != STAND_IN:
        accepted = accepted.exclude(endpoint=STAND_IN)
    if period[:4].isdigit():
        last = accepted.filter(period__lt=period).order_by("-period", "-at_ms").first()
    else:
        last = (accepted.exclude(period=period) if period else accepted).order_by("-at_ms").first()
    # It is the agent that will read it, whoever starts the run.
    with reading_as(Reader(journal.screen.safeguards.agent_clearance(agent))) as reader:
        if last is None or (frozen := read_frozen(last.run, last.seq)) is None:
            return []
    evidence = journal.prepare(_brief(frozen, budget // 6), sources=(frozen.text.ref,))
    evidence.label = max(evidence.label, reader.highest)
    refs = (frozen.text.ref, *frozen.evidence_refs)
    return [(e.PriorGiven(last.run.uid, last.period, len(evidence.content), refs), evidence)]


def _brief(frozen: Frozen, room: int) -> str:
    """What people rejected comes first, as the report itself does not hold it."""
    lines = [
        f"- Rejected, {one.metric}: {one.finding.claim} Reason: {one.verdict.reason}"
        for one in frozen.findings
        if one.status == "rejected" and one.verdict
    ]
    for one in frozen.findings:
        if one.status in ("accepted", "corrected"):
            figures = ", ".join(f"{figure.name}={figure.shown}" for figure in one.finding.figures)
            claim = (one.verdict and one.verdict.correction) or one.finding.claim
            lines.append(f"- Accepted, {one.metric}: {claim}" + f" ({figures})" * bool(figures))
    lines += [f"- Caveat: {' '.join(caveat.split())}" for caveat in frozen.caveats]
    count, shown = token_counter(), list[str]()
    for line in lines:
        if (room := room - count(line)) < 0:
            shown.append(f"- {len(lines) - len(shown)} more, left out for room")
            break
        shown.append(line)
    heading = f"[Last accepted deliverable] For {frozen.period or 'the last run'}; its text is {frozen.text.ref}."
    return "\n".join([heading, *shown])
