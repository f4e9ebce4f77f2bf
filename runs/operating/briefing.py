"""What a resume will rebuild, and what has changed while the run stood still. Nothing is stored or called."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from access.actors import Actor, actor_name
from access.errors import Conflict
from compaction.messages import as_text, render
from evidence.models import Evidence
from runs.actions import NO_LIMITS, NewLimits, new_limits
from runs.agents.versions import find_version
from runs.engine import guards
from runs.engine.readiness import lacking
from runs.engine.session import Conduct, Session
from runs.finding import find_run
from runs.models import Hold, Run
from runs.operating import holds
from runs.operating.effects import undone_elsewhere
from runs.operating.freshness import Stale, stale_results
from runs.operating.moving import Move, consequences, planned
from runs.record import events as e
from runs.record.decisions import DECISIONS
from runs.record.journal import Journal
from runs.record.reading import decoded, live
from runs.record.repeats import Repeats
from runs.record.state import OpenCall, State
from runs.record.task import read_milestone
from runs.review import definitions
from runs.review.authority import why_lapsed
from runs.review.inbox import Request, described, open_items
from runs.situation import Situation, situation

_GOAL_BYTES = 6000
_LATEST = 10
_CALL_CHARACTERS = 160
_MOST_ITEMS = 50


@dataclass(frozen=True)
class Change:
    kind: Literal[
        "move", "limits", "undone", "version", "definition", "permission", "expired", "erased", "hold", "environment"
    ]
    words: str


@dataclass(frozen=True)
class Needed:
    ref: str
    # A tool's name, or "pinned".
    what: str
    step: int
    erased: bool


@dataclass(frozen=True)
class Briefing:
    run: Run
    state: State
    situation: Situation
    objective: str
    # Where the deliverable stands, in a sentence; None if the agent has none.
    deliverable: str | None
    done: list[str]
    pending: list[str]
    # The calls of the latest reply that have no result, each in words; these come first.
    next_calls: list[tuple[OpenCall, str]]
    items: list[Request]
    decisions: list[str]
    # The results that the next request shows, newest first, after the pins.
    needed: list[Needed]
    more_needed: int
    prompt_tokens: int
    current_version: int
    changes: list[Change]
    stale: list[Stale]


def briefing(actor: Actor, run_id: str, new: NewLimits = NO_LIMITS, move: Move | None = None) -> Briefing:
    """With `new` limits or a `move`, also what those would do."""
    run = find_run(actor, run_id)
    if run.status == "imported":
        raise Conflict(f"Run {run_id} was imported, so there is nothing to resume.")
    session = Session(Journal(run), Conduct())
    state, texts = session.state, session.texts
    needed = _needed(session)
    reached = decoded(live(run, state, e.MilestoneReached).order_by("-step", "-seq")[:_LATEST])
    done = [item for event in reversed(reached) for item in read_milestone(texts, event.evidence or "").done]
    latest = decoded(live(run, state, *DECISIONS).order_by("-step", "-seq")[: _LATEST + len(state.defined_rules)])
    decided = [event for event in latest if getattr(event.payload, "by", "")]
    current = find_version(run.workspace, state.agent).number
    return Briefing(
        run=run,
        state=state,
        situation=situation(actor, run, state),
        objective=as_text(texts(state.goal.ref, 0, _GOAL_BYTES) or b"") if state.goal else "",
        deliverable=_deliverable(state) if session.definition.deliverable else None,
        done=list(dict.fromkeys(done)),
        pending=session.task.pending().splitlines(),
        next_calls=[(call, _call_words(session, call)) for call in state.open_calls],
        items=described(actor, list(open_items(actor, run).exclude(kind="stop")[:_MOST_ITEMS])),
        decisions=[render(session.task.words(event), texts) for event in decided[:_LATEST]],
        needed=needed[:_MOST_ITEMS],
        more_needed=max(len(needed) - _MOST_ITEMS, 0),
        prompt_tokens=state.gauge.calibrated,
        current_version=current,
        changes=[*_asked_for(session, actor, new, move), *_changes(session, current), *_lapsed_approvals(session)],
        stale=stale_results(session),
    )


def _asked_for(session: Session, actor: Actor, new: NewLimits, move: Move | None) -> Iterator[Change]:
    state = session.state
    if moved := move and planned(session, actor, move):
        yield from (Change("move", words) for words in consequences(session.run.workspace, state, moved))
    if new != NO_LIMITS:
        limits = new_limits(state, new)
        words = f"Its limits become {limits.steps:,} steps, {limits.tool_calls:,} tool calls and ${limits.cost_usd:f}."
        halt = guards.before_request(replace(state, limits=limits, repeats=Repeats()))
        yield Change("limits", words + f" That is not enough. {halt.why}" if halt else words)


def _deliverable(state: State) -> str:
    if state.deliverable is None:
        return "No version has been written yet."
    return (
        f"Version {state.deliverable.version} is {'accepted' if state.accepted else 'current; none is accepted yet'}."
    )


def _call_words(session: Session, call: OpenCall) -> str:
    asked = session.as_it_stands(call).function if call.edited or call.call < len(session.latest_calls()) else None
    words = " ".join(f"{asked.name} {asked.arguments}".split()) if asked else call.tool
    return words if len(words) <= _CALL_CHARACTERS else words[:_CALL_CHARACTERS] + "…"


def _needed(session: Session) -> list[Needed]:
    results = [(m.ref, m.tool, m.step) for m in reversed(session.prompt.messages) if m.kind == "result" and m.ref]
    wanted = [*((pin.ref, "pinned", 0) for pin in session.state.pins), *results]
    erased = _erased(session, [ref for ref, _, _ in wanted])
    return [Needed(ref, what, step, ref in erased) for ref, what, step in wanted]


def _erased(session: Session, refs: Iterable[str]) -> set[str]:
    return set(Evidence.objects.filter(ref__in={*refs}, blob=None).values_list("ref", flat=True))


def _changes(session: Session, current: int) -> Iterator[Change]:
    run, state = session.run, session.state
    if current != state.agent_version:
        words = (
            f"New runs of {state.agent} use version {current}. This one stays on {state.agent_version} unless moved."
        )
        yield Change("version", words)
    if not (state.accepted or definitions.is_current(run.workspace, state)):
        yield Change("definition", "A metric's definition has been corrected. What rests on the old one is redone.")
    for attempt in undone_elsewhere(run)[:_LATEST]:
        yield Change(
            "undone",
            f"The {attempt.tool} call of step {attempt.step} has been undone in another run. Tell the agent in a note.",
        )
    used = [*(ref for m in session.prompt.messages for ref in m.refs()), *(pin.ref for pin in state.pins)]
    if erased := sorted(_erased(session, used)):
        yield Change(
            "erased", f"The agent will see only a mark in place of erased evidence: {', '.join(erased[:_LATEST])}."
        )
    for hold in Hold.objects.filter(workspace=run.workspace, agent__in=["", state.agent]):
        if hold.tool in ("", *session.tools):
            yield Change("hold", f"There is a hold on {holds.scope(hold.agent, hold.tool)}: {hold.reason}")
    if lack := lacking(session.definition, state.endpoint):
        yield Change("environment", f"In this process: {lack.why}")


def _lapsed_approvals(session: Session) -> Iterator[Change]:
    for call in session.state.open_calls:
        if (given := call.approval) and (tool := session.tools.get(call.tool)):
            name = actor_name(given.by)
            match why_lapsed(session.run.workspace, tool, given, call.assignee):
                case "expired":
                    yield Change(
                        "expired", f"The approval of {tool.name} by {name} has expired, and is asked for again."
                    )
                case "authority_lost":
                    yield Change("permission", f"{name} may no longer approve {tool.name}, so it is asked for again.")
