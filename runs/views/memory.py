"""What a run's agent is made to keep in mind, whatever its compactions drop."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import QuerySet

from compaction.messages import Span
from compaction.rules import tokens_of
from compaction.structured import pin_tokens
from runs.agents.effective import definition_for
from runs.engine.counting import token_counter
from runs.models import Run, StoredEvent
from runs.record import events as e
from runs.record.reading import decoded, live, stored
from runs.record.state import State
from runs.views.excerpts import Excerpt, Shelf
from runs.views.milestones import ShownMilestone, shown_milestone
from runs.views.quoting import Quoted, quoted, refs_shown
from runs.views.timeline import authors

PAGE_NOTES = 20
_MOST_RULES = 100
_GOAL_ROOM = 6_000
_TEXT_ROOM = 1_500
_LETTER_ROOM = 500
_RULES_ROOM = 30_000
# The pins that a run holds are its newest, but for repeats and those unpinned since.
_PINS_SEARCHED = 200


@dataclass(frozen=True)
class Entry:
    event: e.Event | None
    by: str
    text: Quoted


@dataclass(frozen=True)
class Note:
    event: e.Event
    text: Quoted
    is_rule: bool


@dataclass(frozen=True)
class Memory:
    goal: Excerpt | None
    superseded_goal: Excerpt | None
    handoff: Excerpt | None
    goal_event: e.Event | None
    goal_by: str
    rules: list[Entry]
    more_rules: int
    rule_tokens: int
    notes: list[Note]
    newer_notes: int | None
    older_notes: int | None
    pins: list[tuple[Span, Entry]]
    pin_tokens: int
    milestone: ShownMilestone | None
    phases: list[str]
    # None when every tool is allowed.
    allowed_tools: Sequence[str] | None
    letters: list[Quoted]


def memory(run: Run, state: State, first_note: int = 0) -> Memory:
    in_force = [span.ref for span in (state.goal, *state.rules[-_MOST_RULES:]) if span]
    given = decoded(stored(run, e.GoalReplaced, e.RuleAdded).filter(evidence_ref__in=in_force))
    given.sort(key=lambda event: in_force.index(event.evidence or ""))
    goals = [event for event in given if isinstance(event.payload, e.GoalReplaced)]
    rules = [event for event in given if isinstance(event.payload, e.RuleAdded)]
    notes = _newest(live(run, state, e.NoteMade), PAGE_NOTES + 1, first_note)
    pinnings = {
        pin.span: event
        for event in _newest(stored(run, e.Pinned), _PINS_SEARCHED)[::-1]
        if isinstance(pin := event.payload, e.Pinned) and pin.span in state.pins
    }
    names = authors([*goals, *rules, *pinnings.values()])
    milestone = state.milestone.span if state.milestone else None
    spans = [state.goal, state.superseded_goal, state.handoff, milestone, *state.rules, *state.pins]
    letter_refs = [ref for letter in state.letters for ref in refs_shown(letter.parts, _LETTER_ROOM)]
    shelf = Shelf(run.workspace, [*(span.ref for span in spans if span), *(n.evidence for n in notes), *letter_refs])

    def whole(event: e.Event, room: int) -> Quoted:
        return quoted((event.span(shelf.size(event.evidence)),), shelf, room)

    def pinned(span: Span) -> Entry:
        event = pinnings.get(span)
        return Entry(event, names.get(event.seq, "") if event else "", quoted((span,), shelf, _TEXT_ROOM))

    rule_texts = [shelf.read(rule.ref, rule.start, rule.end)[0] for rule in state.rules]
    count = token_counter()
    phases = definition_for(run, state).phases
    return Memory(
        goal=shelf.excerpt(state.goal.ref if state.goal else None, _GOAL_ROOM),
        superseded_goal=shelf.excerpt(state.superseded_goal.ref if state.superseded_goal else None, _GOAL_ROOM),
        handoff=shelf.excerpt(state.handoff.ref if state.handoff else None, _GOAL_ROOM),
        goal_event=goals[0] if goals else None,
        goal_by=names.get(goals[0].seq, "") if goals else "",
        rules=[Entry(rule, names.get(rule.seq, ""), whole(rule, _RULES_ROOM // len(rules))) for rule in rules],
        more_rules=max(len(state.rules) - len(rules), 0),
        rule_tokens=tokens_of([text.decode(errors="replace") for text in rule_texts], count),
        notes=[
            Note(
                note, whole(note, _TEXT_ROOM), shelf.read(note.evidence, 0, shelf.size(note.evidence))[0] in rule_texts
            )
            for note in notes[:PAGE_NOTES]
        ],
        newer_notes=max(first_note - PAGE_NOTES, 0) if first_note else None,
        older_notes=first_note + PAGE_NOTES if len(notes) > PAGE_NOTES else None,
        pins=[(span, pinned(span)) for span in reversed(state.pins)],
        pin_tokens=pin_tokens(state.budget),
        milestone=shown_milestone(shelf, milestone.ref) if milestone else None,
        phases=list(phases),
        allowed_tools=phases.get(state.phase) if state.allowed_tools is None else state.allowed_tools,
        letters=[quoted(letter.parts, shelf, _LETTER_ROOM) for letter in state.letters],
    )


def _newest(events: QuerySet[StoredEvent], count: int, skip: int = 0) -> list[e.Event]:
    return decoded(events.order_by("-step", "-seq")[skip : skip + count])
