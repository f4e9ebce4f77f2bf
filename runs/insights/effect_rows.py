"""Rows of the ledger, each told in full: who, why, with whose approval, and what came of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from access.actors import actor_names
from access.models import Workspace
from runs.insights.attachments import Attached, attached
from runs.insights.backgrounds import Backgrounds, Starter
from runs.insights.calls import Approval, CallRecord, Steps
from runs.models import Attempt, Release, Run
from runs.record import events as e
from runs.record.state import SAFE_TO_REPEAT
from runs.views.excerpts import Excerpt, Shelf, excerpt_of
from runs.views.replies import reply_within

OUTCOMES = {
    "done": "Done",
    "undone": "Undone",
    "in_doubt": "In doubt",
    "under_way": "Under way",
    "failed": "Failed",
    "rejected": "Rejected",
    "stubbed": "Stubbed",
}
TEXT_ROOM = 10_000


@dataclass(frozen=True)
class Deed:
    """Something that a person did about a call, and the event of it."""

    by: str
    run: str
    seq: int


@dataclass(frozen=True)
class Effect:
    run: Run
    step: int
    # The call's start, or its request for approval if it never started.
    opening: e.Event
    tool: str
    effect: str
    outcome: str
    # The agent's context has gone back to before it. That changes nothing in the world.
    rolled_back: bool
    version: int
    starter: Starter
    goal: str
    said: Excerpt
    reasoning: Excerpt
    arguments: Excerpt | None
    approval: Approval | None
    result: Excerpt | None
    attached: Attached | None
    # For a call that a person ordered: who, and the effect that it reverses.
    ordered_by: str
    undoes: e.Deed | None
    settled: Deed | None
    undone: Deed | None
    allowed_again: Deed | None

    @property
    def seq(self) -> int:
        return self.opening.seq

    @property
    def at(self) -> datetime:
        return self.opening.at

    @property
    def outcome_words(self) -> str:
        return OUTCOMES[self.outcome]


class Batch:
    """What many rows need, in a fixed number of queries. Texts are read only for the rows that ask."""

    def __init__(self, workspace: Workspace, attempts: Sequence[Attempt]) -> None:
        self._workspace, self._attempts = workspace, attempts
        steps = Steps((attempt.run, attempt.step) for attempt in attempts)
        self._calls = {attempt.pk: steps.call(attempt.run, attempt.step, attempt.call) for attempt in attempts}
        self._backgrounds = Backgrounds(attempt.run for attempt in attempts)
        releases = Release.objects.filter(
            made_in__in={a.made_in for a in attempts}, step__in={a.step for a in attempts}
        )
        self._releases = {(r.made_in, r.step, r.call, r.undone): r for r in releases.select_related("run")}
        people = (person for call in self._calls.values() for person in call.people)
        self._names = actor_names({*people, *self._backgrounds.people})

    @cached_property
    def shelf(self) -> Shelf:
        refs = [ref for call in self._calls.values() for ref in call.refs]
        refs += (ref for a in self._attempts for ref in (a.arguments_ref, a.result_ref, a.run.title_ref))
        return Shelf(self._workspace, refs)

    def _opening(self, attempt: Attempt) -> e.Event:
        call = self._calls[attempt.pk]
        return call.last(e.CallStarted) or call.last(e.ApprovalRequested) or call.events[0]

    def _release(self, attempt: Attempt, undone: bool) -> Deed | None:
        release = self._releases.get((attempt.made_in, attempt.step, attempt.call, undone))
        return Deed("", release.run.uid, release.seq) if release else None

    def at_ms(self, attempt: Attempt) -> int:
        return self._opening(attempt).at_ms

    def outcome(self, attempt: Attempt) -> str:
        if attempt.run.stubs_effects:
            return "stubbed"
        if attempt.outcome == "ok":
            return "undone" if self._release(attempt, True) else "done"
        if attempt.outcome == "started":
            return "in_doubt" if _is_in_doubt(attempt, self._calls[attempt.pk]) else "under_way"
        return "rejected" if attempt.outcome == "rejected" else "failed"

    def is_rolled_back(self, attempt: Attempt) -> bool:
        return self._backgrounds.is_left_behind(attempt.run, self._opening(attempt).seq)

    def people(self, attempt: Attempt) -> set[str]:
        acted = {self._names.get(person, person) for person in self._calls[attempt.pk].people}
        return acted | {self._backgrounds.starter(attempt.run, self._names).person}

    def searched(self, attempt: Attempt) -> list[tuple[str, int]]:
        """The reference and size of its arguments, its result and its attachment."""
        texts = [(attempt.arguments_ref, attempt.arguments_size), (attempt.result_ref, attempt.result_size)]
        if event := self._calls[attempt.pk].last(e.ToolAttached):
            texts.append((event.evidence or "", self.shelf.size(event.evidence)))
        return [(ref, size) for ref, size in texts if ref]

    def told(self, attempt: Attempt) -> Effect:
        run, call, shelf, opening = attempt.run, self._calls[attempt.pk], self.shelf, self._opening(attempt)
        reply_ref = call.reply.evidence if call.reply else None
        reply = reply_within(shelf, reply_ref)[0]
        attachment, settled, cut = call.last(e.ToolAttached), call.last(e.CallSettled), call.last(e.CallInterrupted)
        order = next((event.payload for event in call.events if isinstance(event.payload, e.UndoOrdered)), None)
        # A rejection's reason stands in the ledger in place of a result; it is told with the approval.
        result = None if attempt.outcome == "rejected" else attempt.result_ref or (cut.evidence if cut else None)
        return Effect(
            run=run,
            step=attempt.step,
            opening=opening,
            tool=attempt.tool,
            effect=attempt.effect,
            outcome=self.outcome(attempt),
            rolled_back=self.is_rolled_back(attempt),
            version=self._backgrounds.version(run, opening.seq),
            starter=self._backgrounds.starter(run, self._names),
            goal=shelf.line(run.title_ref or None, 400),
            said=excerpt_of(reply_ref or "", reply.content, TEXT_ROOM),
            reasoning=excerpt_of(reply_ref or "", reply.reasoning_content, TEXT_ROOM),
            arguments=shelf.excerpt(attempt.arguments_ref, TEXT_ROOM),
            approval=call.approval(shelf, self._names),
            result=shelf.excerpt(result, TEXT_ROOM),
            attached=attached(shelf, attachment.evidence or "") if attachment else None,
            ordered_by=self._names.get(order.by, order.by) if order else "",
            undoes=order.deed if order else None,
            settled=Deed(self._settler(settled), run.uid, settled.seq) if settled else None,
            undone=self._release(attempt, True),
            allowed_again=self._release(attempt, False),
        )

    def _settler(self, event: e.Event) -> str:
        settled = event.payload
        assert isinstance(settled, e.CallSettled)
        return "the tool's check" if isinstance(settled, e.CallChecked) else self._names.get(settled.by, settled.by)


def _is_in_doubt(attempt: Attempt, call: CallRecord) -> bool:
    last = call.last(e.CallStarted, e.CallInterrupted, e.CallSettled)
    if not (last and isinstance(last.payload, e.CallInterrupted)) or last.payload.cause == "not_started":
        return False
    # One that is safe to repeat clears its own doubt by running again, unless its run never will.
    return attempt.effect not in SAFE_TO_REPEAT or attempt.run.status == "cancelled"
