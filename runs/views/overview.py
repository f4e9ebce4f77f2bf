"""A run as a whole: what its page shows above the timeline, and beside it while no event is chosen."""

from dataclasses import dataclass
from functools import cached_property

import msgspec

from access.actors import Actor, actor_name
from compaction.prices import Usage
from evidence.reading import Damaged
from runs.agents.versions import definition_of
from runs.models import SUBTASK, VERSION, AgentVersion, Run
from runs.record import events as e
from runs.record.ledger import idempotency_key
from runs.record.reading import decoded, load_state, stored
from runs.record.state import OFF_PEAK, RESUMABLE, SUBTASKS, State
from runs.situation import Situation, situation
from runs.views.excerpts import Excerpt, Shelf, excerpt_of, one_line
from runs.views.kin import Offspring, offspring
from runs.views.listing import shown_status
from runs.views.repeats import repeated_results
from runs.views.replies import reply_within

CHART_STEPS = 80
_TEXT_ROOM = 6_000
_ANSWER_ROOM = 16_000
_MAX_RULES = 20
# A run's origin and source file are among its first three events.
_OPENING_EVENTS = 3


@dataclass(frozen=True)
class Doubt:
    arguments: Excerpt | None
    idempotency_key: str
    explanation: str


@dataclass(frozen=True)
class Header:
    run: Run
    state: State
    situation: Situation
    status: str
    title: str
    doubt: Doubt | None
    # The results for which a guard halted the run.
    repeated: list[e.Event]
    # The usage of the latest steps, oldest first.
    recent_usage: list[Usage]
    usage_estimated: bool
    next_version: Run | None
    # Those of its subtasks that go no further without a person.
    stuck_subtasks: list[Run]
    # The first question or exception that is open.
    question: str

    @cached_property
    def has_review(self) -> bool:
        """Whether its agent has metrics or a deliverable."""
        run, state = self.run, self.state
        if state.definitions or state.findings_made or state.versions_made:
            return True
        if not run.agent_name or run.subtask:
            return False
        versions = AgentVersion.objects.filter(agent__workspace=run.workspace, agent__name=run.agent_name)
        version = versions.filter(number=run.agent_version).first()
        try:
            return bool(version and definition_of(run.workspace, version).deliverable)
        except (Damaged, msgspec.DecodeError):
            return False


@dataclass(frozen=True)
class Overview:
    started_by: str
    goal: Excerpt | None
    inputs: Excerpt | None
    rules: list[str]
    more_rules: int
    answer: Excerpt | None
    source: e.Event | None
    warnings: Excerpt | None
    result: Excerpt | None
    handoff: Excerpt | None
    offspring: Offspring


def header(actor: Actor, run: Run) -> Header:
    state = load_state(run)
    standing = situation(actor, run, state)
    call = standing.in_doubt
    doubted = call.arguments.ref if call and call.arguments else None
    explanation = call.explanation.ref if call and call.explanation else None
    asked = item.text if (item := state.item(standing.to_answer or 0)) else None
    shelf = Shelf(run.workspace, [run.title_ref, doubted, explanation, asked.ref if asked else None])
    replies = decoded(stored(run, e.ModelReplied).filter(step__gt=state.step - CHART_STEPS).order_by("step"))
    bills = [reply.payload for reply in replies if isinstance(reply.payload, e.ModelReplied)]
    usage, estimated = [bill.usage for bill in bills if bill.usage], any(bill.estimated for bill in bills)
    title = shelf.line(run.title_ref or None, 300) or run.uid
    doubt = None
    if call:
        arguments = shelf.excerpt(doubted, _TEXT_ROOM, indent=True)
        doubt = Doubt(arguments, idempotency_key(run, call.shared, call.key), shelf.line(explanation, 600))
    repeated = repeated_results(run, state.cause, state.step)
    question = (
        one_line(shelf.read(asked.ref, asked.start, min(asked.end, asked.start + _TEXT_ROOM))[0], 400) if asked else ""
    )
    successor = run.offspring.filter(relation=VERSION).first() if state.superseded else None
    stuck = (
        run.offspring.filter(relation=SUBTASK, status__in=[*RESUMABLE, "waiting"])
        .exclude(cause=OFF_PEAK)
        .order_by("pk")
    )
    subtasks = list(stuck) if state.cause == SUBTASKS else []
    return Header(
        run, state, standing, shown_status(run), title, doubt, repeated, usage, estimated, successor, subtasks, question
    )


def overview(run: Run, state: State) -> Overview:
    first = run.inherited_seq + 1
    ends = decoded(stored(run).filter(seq__in=range(first, first + _OPENING_EVENTS)))
    if run.status == "imported" and run.through != "gateway":
        # Not always its last event, as notes may follow. Late spans bring a report of their own.
        ends += decoded(stored(run, e.SourceFile).order_by("seq")[:1])
        ends += decoded(stored(run, e.ImportFinished).order_by("-seq")[:1])
    by = next((event.payload.by for event in ends if isinstance(event.payload, e.RunCreated | e.Forked)), "")
    source = next((event for event in ends if isinstance(event.payload, e.SourceFile)), None)
    warnings = next((event.evidence for event in ends[::-1] if isinstance(event.payload, e.ImportFinished)), None)
    answered = state.reply if state.status in ("completed", "imported") and not state.reply_calls else None
    spans = (state.goal, state.inputs, state.result, state.handoff)
    goal, inputs, result, handoff = (span.ref if span and span.end else None for span in spans)
    rules = [rule.ref for rule in state.rules[:_MAX_RULES]]
    shelf = Shelf(run.workspace, [goal, inputs, answered, warnings, result, handoff, *rules])
    return Overview(
        started_by=actor_name(by),
        goal=shelf.excerpt(goal, _TEXT_ROOM),
        inputs=shelf.excerpt(inputs, _TEXT_ROOM, indent=True),
        rules=[shelf.line(rule, 500) for rule in rules],
        more_rules=len(state.rules) - len(rules),
        answer=excerpt_of(answered, reply_within(shelf, answered)[0].content, _ANSWER_ROOM) if answered else None,
        source=source,
        warnings=shelf.excerpt(warnings, _TEXT_ROOM),
        result=shelf.excerpt(result, _ANSWER_ROOM, indent=True),
        handoff=shelf.excerpt(handoff, _TEXT_ROOM),
        offspring=offspring(run),
    )
