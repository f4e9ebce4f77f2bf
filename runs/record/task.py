"""The task's state as a policy and the agent's own look-ups get it, from the fold and its projections."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from msgspec import Struct

from compaction.messages import Part, Parts, Span, erased_mark, read_json
from compaction.policy import TOPICS, Fact, Facts, Topic
from compaction.wire import Reply
from compaction.wording import Wording, goal_text
from evidence.reading import Texts
from runs.models import Attempt, Run, StoredEvent
from runs.record import case_facts, ledger
from runs.record import events as e
from runs.record.casebook import Casebook
from runs.record.reading import decoded, has_any, live
from runs.record.state import State

VERDICTS: dict[e.Verdict, str] = {
    "happened": "took effect",
    "run_again": "did not take effect and could run again",
    "failed": "did not take effect and must not run again",
}
_ARGUMENT_TOKENS = 100
_KINDS: dict[Topic, tuple[type[e.Payload], ...]] = {
    "decisions": (
        *(e.ApprovalDecided, e.Answered, e.CallSettled, e.RepeatAllowed),
        *(e.UserSaid, e.SummaryCorrected, e.RolledBack, e.FindingRejected),
    ),
    "notes": (e.NoteMade,),
    "milestones": (e.MilestoneReached,),
}


class MilestoneText(Struct, frozen=True, omit_defaults=True):
    """A milestone's evidence."""

    done: list[str]
    remaining: list[str]
    open_questions: list[str] = []
    allowed_next_actions: list[str] | None = None
    phase: str = ""


class QuestionText(Struct, frozen=True, omit_defaults=True):
    """A question's evidence."""

    text: str
    options: list[str] = []
    refs: list[str] = []


def read_question(texts: Texts, ref: str) -> QuestionText:
    return read_json(ref, texts, QuestionText) or QuestionText(erased_mark(ref, texts))


def read_milestone(texts: Texts, ref: str) -> MilestoneText:
    return read_json(ref, texts, MilestoneText) or MilestoneText([], [])


def inputs_of(state: State, texts: Texts) -> dict[str, Any]:
    return (state.inputs and read_json(state.inputs.ref, texts, dict[str, Any])) or {}


def lost_essential(state: State, texts: Texts) -> str | None:
    """A run goes on without an erased result, and not without its goal, a rule, or a reply that it must act on."""
    spans = [state.goal, state.instructions, *state.rules, *(call.edited for call in state.open_calls)]
    forms: list[tuple[str | None, type]] = [(state.settings, dict), (state.inputs.ref if state.inputs else None, dict)]
    forms += [(state.reply, Reply)] * any(call.call >= 0 for call in state.open_calls)
    texts.preload([*(span.ref for span in spans if span), *(ref for ref, _ in forms if ref)])
    lost = [span.ref for span in spans if span and texts(span.ref, 0, 1) is None]
    return next(iter(lost + [ref for ref, form in forms if ref and read_json(ref, texts, form) is None]), None)


def instructions_of(state: State) -> Parts:
    parts: list[Part] = [state.instructions] if state.instructions else []
    parts += ["\n\nDefinitions:"] * bool(state.definitions)
    for metric, defined in state.definitions.items():
        parts += [f"\n- {metric}, version {defined.version}: ", defined.span]
    return tuple(parts)


def goal_of(state: State) -> Parts:
    handed: Parts = ("\n\n[Handoff from the work on that goal]\n", state.handoff) if state.handoff else ()
    prior: Parts = ("\n\n", state.prior) if state.prior else ()
    return (*goal_text(state.goal, state.inputs, state.superseded_goal), *handed, *prior) if state.goal else ()


@dataclass(frozen=True)
class RecordedTask:
    run: Run
    state: State
    texts: Texts
    wording: Wording

    def instructions(self) -> Parts:
        return instructions_of(self.state)

    def rules(self) -> Sequence[Span]:
        return self.state.rules

    def goal(self) -> Parts:
        return goal_of(self.state)

    def milestone(self) -> Parts:
        return self.wording.words(self.state.milestone.span) if self.state.milestone else ()

    def pending(self) -> str:
        if not self.state.milestone:
            return ""
        latest = read_milestone(self.texts, self.state.milestone.span.ref)
        return "\n".join([*latest.remaining, *latest.open_questions])

    def pins(self) -> Sequence[Span]:
        return self.state.pins

    def topics(self) -> Sequence[Topic]:
        more: dict[Topic, object] = {
            "exceptions": self._exceptions(),
            "subtasks": self.state.has_subtask_results,
            "findings": self.state.findings_made,
            "deliverable": self.state.deliverable,
        }
        return (*TOPICS, *(topic for topic, present in more.items() if present))

    def _exceptions(self) -> list[e.Item]:
        return [item for item in reversed(self.state.items) if item.kind == "exception"]

    def facts(self, topic: Topic, limit: int, skip: int = 0) -> Facts:
        if topic == "exceptions":
            raised = [(item.step, item.text) for item in self._exceptions() if item.text]
            listed = [Fact(text.ref, (f"step {step}: ", *self.wording.words(text))) for step, text in raised]
            return Facts(len(listed), listed[skip : skip + limit])
        if topic in case_facts.BY_TOPIC:
            all_facts = case_facts.BY_TOPIC[topic](Casebook(self.run, self.state, self.texts), self.wording)[::-1]
            return Facts(len(all_facts), all_facts[skip : skip + limit])
        # Most topics are empty in most runs, and building their queries would be a tenth of a step's cost.
        if not (has_any(self.run, _KINDS[topic]) if topic in _KINDS else ledger.has_rows(self.run)):
            return Facts(0, [])
        if topic in _KINDS:
            events = self._events(_KINDS[topic]).order_by("-step", "-seq")
            if topic == "milestones" and self.state.milestone:
                # The latest is shown whole, and apart.
                events = events.filter(seq__lt=self.state.milestone.seq)
            found = decoded(events[skip : skip + limit])
            self.texts.preload(event.evidence for event in found if event.evidence)
            entries = [Fact(event.evidence or "", self.words(event)) for event in found]
            return Facts(len(entries) if len(entries) < limit and not skip else events.count(), entries)
        attempts = self._attempts(topic)
        newest = list(attempts[skip : skip + limit])
        self.texts.preload(ref for attempt in newest for ref in (attempt.arguments_ref, attempt.result_ref))
        entries = [Fact(attempt.result_ref, self.call_words(topic, attempt)) for attempt in newest]
        return Facts(len(entries) if len(entries) < limit and not skip else attempts.count(), entries)

    def _events(self, kinds: tuple[type[e.Payload], ...]) -> QuerySet[StoredEvent]:
        return live(self.run, self.state, *kinds)

    def _attempts(self, topic: Topic) -> QuerySet[Attempt]:
        return ledger.listed(self.run, topic)

    def call_words(self, topic: Topic, attempt: Attempt) -> Parts:
        arguments, outcome = ledger.arguments_of(attempt), ledger.outcome_of(attempt)
        # A fork's own past is not told apart; what it does not share with its origin is.
        elsewhere = attempt.made_in != self.run.uid and (attempt.ledger or attempt.seq > self.run.inherited_seq)
        where = (f"in {attempt.made_in}, ",) if elsewhere else ()
        return (*where, *self.wording.call(topic, attempt.step, attempt.tool, arguments, outcome))

    def words(self, event: e.Event) -> Parts:
        step, words = event.step, self.wording.words
        match event.payload:
            case e.CallSettled() as settled:
                note = (": ", *words(event.span(settled.size))) if settled.size else ()
                return (f"step {step}: an operator found that {settled.tool} {VERDICTS[settled.verdict]}", *note)
            case e.ApprovalDecided() as decided:
                arguments = Span(decided.arguments, 0, len(self.texts(decided.arguments) or b""))
                reason = (": ", *words(event.span(decided.size))) if decided.size else ()
                verb = "edited and approved" if decided.edited else "approved" if decided.approved else "rejected"
                return (
                    f"step {step}: a person {verb} {decided.tool} ",
                    *self.wording.quoted(arguments, _ARGUMENT_TOKENS),
                    *reason,
                )
            case e.UserSaid(size=size):
                return self.wording.said(step, event.span(size))
            case e.Answered() as answer:
                asked, said = words(answer.question), words(event.span(answer.size))
                return (f"step {step}: you raised: ", *asked, " A person answered: ", *said)
            case e.RepeatAllowed(deed=deed, size=size):
                return (
                    f"step {step}: a person allowed {deed.tool} of step {deed.step} once more: ",
                    *words(event.span(size)),
                )
            case e.RolledBack(to_step=to_step, size=size):
                return (
                    f"step {step}: a person took the run back to step {to_step}{': ' * bool(size)}",
                    *words(event.span(size)),
                )
            case e.RuleAdded(size=size):
                return (f"after step {step}, a new rule: ", event.span(size))
            case e.RuleRetired(rule=rule):
                return (f"after step {step}, this rule was retired: ", rule)
            case e.GoalReplaced(size=size):
                return (f"after step {step}, a new goal: ", *words(event.span(size)))
            case e.SubtaskEnded() as ended:
                return (f"step {step} {ended.subtask}: ", *words(event.span(ended.size)))
            case e.FindingRejected() as no:
                verb = "corrected" if no.corrected else "rejected"
                scope = ", for the whole report," if no.scope == "report" else ""
                heading = f"step {step}: a person {verb}{scope} F{no.number} ({no.metric}) "
                return (heading, *words(no.claim), " ", *words(event.span(no.size)))
            case e.FindingAccepted() as yes:
                return (f"step {step}: a person accepted F{yes.number} ", *words(yes.claim))
            case e.Commented() as comment:
                return (f"comment C{comment.number} on version {comment.version}: ", *words(event.span(comment.size)))
            case e.SummaryCorrected() as fix:
                return (
                    f"a person corrected the summary of steps {fix.first_step} to {fix.last_step}: {event.evidence}",
                )
            case e.NoteMade() as made:
                source = (f" (from {made.source})",) if made.source else ()
                return (f"step {step} {made.kind}: ", *words(event.span(made.size)), *source)
            case e.MilestoneReached(done=(start, end)):
                return (f"by step {step}: ", *words(Span(event.evidence or "", start, end)))
        raise AssertionError(event.kind)


class PastTask(RecordedTask):
    """For a state that later events have followed, and whose tables have moved on."""

    def _events(self, kinds: tuple[type[e.Payload], ...]) -> QuerySet[StoredEvent]:
        return super()._events(kinds).filter(seq__lte=self.state.seq)

    def _attempts(self, topic: Topic) -> QuerySet[Attempt]:
        return ledger.listed_then(self.run, topic, self.state.seq)
