"""The chain behind a piece of evidence: the finding that cites it, the call that got it, and what the model saw."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from access.actors import Actor, actor_name, actor_names
from access.errors import BadInput, NotFound
from compaction.memory import LOOKUPS
from compaction.messages import Parts, Span
from evidence.reading import Damaged, Original, Texts, open_evidence, originals
from runs.describing import describe
from runs.finding import find_run, list_runs
from runs.insights.backgrounds import Backgrounds, Starter
from runs.insights.calls import Approval, CallRecord, call_of, position_of
from runs.insights.matching import Range
from runs.models import Run
from runs.record import events as e
from runs.record.casebook import Casebook, Finding
from runs.record.finding_text import Figure
from runs.record.reading import decoded, event_at, load_state, stored
from runs.views.excerpts import Excerpt, Shelf, excerpt_of, one_line

ARGUMENT_ROOM = 1500
# A look-up that read a range which the preview had left out is sought among this many later results.
LATER_RESULTS = 300
_COMPARED_BYTES = 16_000
_VIA = re.compile(r"(\w{1,16}):([0-9]{1,9})(?::(.+))?", re.ASCII | re.DOTALL)


@dataclass(frozen=True)
class FigureLink:
    name: str
    shown: str
    formula: str
    source: Span | None


@dataclass(frozen=True)
class FindingLink:
    run: str
    seq: int
    step: int
    name: str
    claim: str
    status: str
    decided_by: str
    decided_at: datetime | None
    reason: str
    # The figure that was followed, then each that it was computed from, directly or not.
    figures: list[FigureLink]


@dataclass(frozen=True)
class Sight:
    trimmed: bool
    # Whether the chosen range entered the prompt; empty when none is chosen.
    range: Literal["", "all", "part", "none"]
    # The step of the first request after it, if there has been one.
    request: int | None
    # The event of a later look-up whose answer holds the range.
    looked_up: int | None = None


@dataclass(frozen=True)
class CallLink:
    tool: str
    seq: int
    arguments: Excerpt | None
    has_effect: bool
    approval: Approval | None


@dataclass(frozen=True)
class Source:
    """The event that brought the evidence in."""

    run: str
    agent: str
    agent_version: int
    seq: int
    step: int
    what: str
    by: str
    # None in an imported run, whose transcript has no times.
    at: datetime | None
    rolled_back: bool
    starter: Starter
    call: CallLink | None
    sight: Sight | None


@dataclass(frozen=True)
class Chain:
    finding: FindingLink | None
    # Why `via` led to no finding. A stale link must still open the original.
    via_problem: str
    source: Source | None


def chain_of(actor: Actor, ref: str, marked: Range | None = None, via: str = "") -> Chain:
    """`via` is RUN:SEQ of a finding, with :FIGURE if one of its figures led here."""
    original = open_evidence(actor, ref)
    if marked and not 0 <= marked[0] <= marked[1] <= original.evidence.size:
        raise BadInput(f"A range is START-END in bytes, from 0 up to this evidence's {original.evidence.size:,}.")
    finding, problem = None, ""
    try:
        finding = _finding(actor, ref, via) if via else None
    except (BadInput, NotFound, Damaged) as refusal:
        problem = str(refusal)
    return Chain(finding, problem, _source(actor, original, marked if marked and marked[0] < marked[1] else None))


def _finding(actor: Actor, ref: str, via: str) -> FindingLink:
    if not (named := _VIA.fullmatch(via)):
        raise BadInput("The link names no finding: `via` is RUN:EVENT or RUN:EVENT:FIGURE.")
    run = find_run(actor, named[1])
    event = event_at(run, int(named[2]))
    if not isinstance(made := event.payload, e.FindingMade):
        raise NotFound(f"Event {event.seq} of run {run.uid} is not a finding.")
    book = Casebook(run, load_state(run), Texts(run.workspace))
    standing = next((finding for finding in book.findings if finding.event.seq == event.seq), None)
    finding = standing or Finding(event, made, book.texts, [])
    decision, objection = finding.decision, finding.objection
    cited = [*made.cited, *([objection.source] if objection and objection.source else [])]
    # A link can be typed by anyone, and must not lend a finding a source that it does not have.
    if ref not in {*(span.ref for span in cited), event.evidence, decision.evidence if decision else None}:
        raise NotFound(f"The finding that the link names, {finding.name}, does not cite this evidence.")
    by = getattr(decision.payload, "by", "") if decision else ""
    return FindingLink(
        run=run.uid,
        seq=event.seq,
        step=event.step,
        name=finding.name,
        claim=one_line(finding.claim, 2000),
        status=finding.status if standing else "rolled back",
        decided_by=actor_name(by),
        decided_at=decision.at if decision else None,
        reason=one_line(finding.verdict.reason, 1000) if finding.verdict else "",
        figures=_with_inputs(named[3] or "", finding.text.figures),
    )


def _with_inputs(name: str, figures: tuple[Figure, ...]) -> list[FigureLink]:
    known = {figure.name: figure for figure in figures}
    names = [name] if name in known else []
    for each in names:
        names += [given for given in dict.fromkeys(known[each].inputs) if given in known and given not in names]
    chosen = (known[each] for each in names)
    return [FigureLink(it.name, one_line(it.shown), one_line(it.formula, 600), it.source) for it in chosen]


def _source(actor: Actor, original: Original, marked: Range | None) -> Source | None:
    evidence = original.evidence
    run = list_runs(actor).filter(pk=evidence.run_key).first() if evidence.run_key else None
    if run is None or evidence.seq is None:
        return None
    event, backgrounds = event_at(run, evidence.seq), Backgrounds([run])
    call = None if position_of(event) is None else call_of(run, event)
    by = getattr(event.payload, "by", "")
    names = actor_names({by, *backgrounds.people, *(call.people if call else ())})
    return Source(
        run=run.uid,
        agent=run.agent_name,
        agent_version=backgrounds.version(run, event.seq),
        seq=event.seq,
        step=event.step,
        what="What the tool attached" if isinstance(event.payload, e.ToolAttached) else describe(event),
        by=names.get(by, ""),
        at=None if run.status == "imported" else event.at,
        rolled_back=backgrounds.is_left_behind(run, event.seq),
        starter=backgrounds.starter(run, names),
        call=_call(run, call, names) if call else None,
        sight=_sight(run, event, marked),
    )


def _call(run: Run, call: CallRecord, names: dict[str, str]) -> CallLink:
    shelf, holder = Shelf(run.workspace, call.refs), call.arguments
    arguments = shelf.excerpt(holder.evidence, ARGUMENT_ROOM, indent=True) if holder else None
    if not holder and call.reply and (asked := call.asked(shelf)):
        arguments = excerpt_of(call.reply.evidence or "", asked.function.arguments, ARGUMENT_ROOM)
    start = call.last(e.CallStarted)
    has_effect = bool(start and getattr(start.payload, "effect", None) not in (None, "read"))
    return CallLink(call.tool, (start or call.events[0]).seq, arguments, has_effect, call.approval(shelf, names))


def _sight(run: Run, event: e.Event, marked: Range | None) -> Sight | None:
    if not isinstance(result := event.payload, e.ToolResult) or (result.call or 0) < 0:
        return None
    request = event.step + 1 if event.step < run.steps else None
    if not marked:
        return Sight(result.trimmed, "", request)
    cited = Span(event.evidence or "", *marked)
    shown = (event.span(result.size),) if result.shown is None else result.shown
    covered = _covered(cited, shown)
    if covered == cited.end - cited.start:
        return Sight(result.trimmed, "all", request)
    shelf = Shelf(run.workspace, [cited.ref, *(part.ref for part in shown if isinstance(part, Span))])
    text = shelf.read(cited.ref, cited.start, cited.end)[0] if cited.end - cited.start <= _COMPARED_BYTES else b""
    # A preview of JSON holds copies of the values that it shows.
    copies = (part for part in shown if isinstance(part, Span) and part.ref != cited.ref)
    if any(_holds(shelf.read(part.ref, part.start, part.end)[0], text) for part in copies):
        return Sight(result.trimmed, "all", request)
    return Sight(result.trimmed, "part" if covered else "none", request, _looked_up(run, event, text))


def _holds(content: bytes, text: bytes) -> bool:
    return bool(text.strip() and re.search(rb"(?<![\w.])%s(?!\w|\.\d)" % re.escape(text.strip()), content))


def _covered(cited: Span, shown: Parts) -> int:
    covered, reached = 0, cited.start
    for start, end in sorted((p.start, p.end) for p in shown if isinstance(p, Span) and p.ref == cited.ref):
        covered += max(min(end, cited.end) - max(start, reached), 0)
        reached = max(reached, end)
    return covered


def _looked_up(run: Run, result: e.Event, text: bytes) -> int | None:
    later = decoded(stored(run, e.ToolResult).filter(seq__gt=result.seq).order_by("seq")[:LATER_RESULTS])
    lookups = [event for event in later if getattr(event.payload, "tool", "") in LOOKUPS]
    found = originals(run.workspace, [event.evidence or "" for event in lookups])
    for event in lookups:
        answer = found.get(event.evidence or "")
        try:
            if answer and result.evidence in answer.evidence.sources.split() and _holds(answer.read(), text):
                return event.seq
        except Damaged:
            continue
    return None
