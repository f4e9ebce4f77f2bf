"""The task's state as a policy and the agent's own look-ups get it, from the fold and its projections."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from msgspec import Struct

from compaction.messages import Parts, Span
from compaction.policy import Fact, Facts, Topic
from compaction.wording import Wording, goal_text
from evidence.reading import Texts
from runs.models import Run
from runs.record import events as e
from runs.record import ledger
from runs.record.reading import decoded, stored
from runs.record.state import State

VERDICTS: dict[e.Verdict, str] = {
    "happened": "took effect",
    "run_again": "did not take effect and could run again",
    "failed": "did not take effect and must not run again",
}
_ARGUMENT_TOKENS = 100
_KINDS: dict[Topic, tuple[type[e.Payload], ...]] = {
    "decisions": (e.ApprovalDecided, e.CallSettled, e.UserSaid, e.SummaryCorrected),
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


def read_milestone(texts: Texts, ref: str) -> MilestoneText:
    content = texts(ref)
    return MilestoneText([], []) if content is None else msgspec.json.decode(content, type=MilestoneText)


@dataclass(frozen=True)
class RecordedTask:
    run: Run
    state: State
    texts: Texts
    wording: Wording

    def instructions(self) -> Parts:
        return (self.state.instructions,) if self.state.instructions else ()

    def rules(self) -> Sequence[Span]:
        return self.state.rules

    def goal(self) -> Parts:
        state = self.state
        return goal_text(state.goal, state.inputs, state.superseded_goal) if state.goal else ()

    def milestone(self) -> Parts:
        return self.wording.words(self.state.milestone.span) if self.state.milestone else ()

    def pending(self) -> str:
        if not self.state.milestone:
            return ""
        latest = read_milestone(self.texts, self.state.milestone.span.ref)
        return "\n".join([*latest.remaining, *latest.open_questions])

    def pins(self) -> Sequence[Span]:
        return self.state.pins

    def facts(self, topic: Topic, limit: int, skip: int = 0) -> Facts:
        if topic in _KINDS:
            events = stored(self.run, *_KINDS[topic]).order_by("-step", "-seq")
            if topic == "milestones" and self.state.milestone:
                # The latest is shown whole, and apart.
                events = events.filter(seq__lt=self.state.milestone.seq)
            found = decoded(events[skip : skip + limit])
            self.texts.preload(event.evidence for event in found if event.evidence)
            entries = [Fact(event.evidence or "", self._words(event)) for event in found]
            return Facts(len(entries) if len(entries) < limit and not skip else events.count(), entries)
        attempts = ledger.listed(self.run, topic)
        newest = list(attempts[skip : skip + limit])
        self.texts.preload(ref for attempt in newest for ref in (attempt.arguments_ref, attempt.result_ref))
        entries = []
        for attempt in newest:
            arguments = Span(attempt.arguments_ref, 0, attempt.arguments_size)
            outcome = Span(attempt.result_ref, 0, attempt.result_size)
            entries.append(Fact(outcome.ref, self.wording.call(topic, attempt.step, attempt.tool, arguments, outcome)))
        return Facts(len(entries) if len(entries) < limit and not skip else attempts.count(), entries)

    def _words(self, event: e.Event) -> Parts:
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
