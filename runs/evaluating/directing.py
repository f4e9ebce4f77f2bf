"""What happens to a trial's run from outside: its events, the answers to its stubbed calls, and the spending limit."""

from decimal import Decimal

from access.transactions import write_transaction
from runs.engine.answering import stubbed_from
from runs.engine.results import Result, make_result
from runs.engine.session import Session
from runs.evaluating import spending
from runs.evaluating.models import Trial
from runs.evaluating.tasksets import Happening, Task
from runs.models import Attempt, Run
from runs.record import events as e
from runs.record.state import OpenCall
from runs.tools.gate import Allowed


class Dropped(BaseException):
    """Ends a driver where it stands, as a kill would: nothing in the engine catches it."""


class Interrupted(Dropped):
    pass


class OutOfMoney(Dropped):
    pass


class PriceGone(Dropped):
    pass


class TrialDirector:
    def __init__(self, trial: Trial, task: Task) -> None:
        self.trial, self.task, self.evaluation = trial, task, trial.evaluation
        self._reserved: Decimal | None = None
        self.requests = 0

    def before_step(self, session: Session) -> bool:
        self.before_tools(session)
        if (event := self._due(session)) is None:
            return False
        journal, by = session.journal, self.evaluation.by
        text = journal.prepare(event.text) if event.text else None
        size = len(text.content) if text else 0
        payloads: dict[str, e.Payload] = {
            "say": e.UserSaid(by, size),
            "rule": e.RuleAdded(size, by),
            "goal": e.GoalReplaced(by, size),
            "compact": e.CompactionRequested(by),
        }
        with journal.commit():
            journal.append(payloads[event.kind], text)
            self._count_event()
        return True

    def before_tools(self, session: Session) -> None:
        if (event := self._due(session)) and event.kind == "interrupt":
            self.trial.interrupted_seq = session.state.seq
            with write_transaction():
                self._count_event()
            raise Interrupted

    def _due(self, session: Session) -> Happening | None:
        waiting = self.task.events[self.trial.events_done :] if session.run.pk == self.trial.run_id else ()
        return waiting[0] if waiting and waiting[0].at_step <= session.state.step else None

    def _count_event(self) -> None:
        self.trial.events_done += 1
        self.trial.save(update_fields=["events_done", "interrupted_seq"])

    def before_request(self, session: Session, body: bytes) -> None:
        try:
            worst = spending.worst_cost(session.run.workspace, body)
        except spending.Unpriced:
            raise PriceGone from None
        if not spending.reserve(self.evaluation, worst):
            raise OutOfMoney
        self._reserved = worst
        self.requests += 1

    def follow(self, event: e.Event) -> None:
        if isinstance(bill := event.payload, e.ModelCall) and self._reserved is not None:
            spending.settle(self.evaluation, self._reserved, bill.cost_usd or Decimal(0))
            self._reserved = None

    def stand_in_for(self, session: Session, call: OpenCall, allowed: Allowed) -> Result | None:
        tool = allowed.tool
        if tool.name == "ask":
            return make_result(session, call.call, "ask", "ok", self.task.answer.encode(), stubbed=True)
        # Nobody is there to approve a call, so one that may need that is never really made.
        if tool.approval or (tool.effect != "read" and session.run.stubs_effects):
            return stubbed_from(session, call, tool.name, self._recorded(session.run, allowed.key))
        return None

    def _recorded(self, run: Run, key: str) -> Attempt | None:
        """The same call gets the recorded outcomes in their order, and then the last one again."""
        if not self.task.from_run:
            return None
        source = Run.objects.get(workspace=run.workspace, uid=self.task.from_run)
        made = Attempt.objects.filter(key=key, outcome__in=("ok", "failed", "passing")).order_by("pk")
        recorded = list(made.filter(run__in=[source, *source.offspring.exclude(subtask="")]))
        used = made.filter(run__family=run.family).count()
        return recorded[min(used, len(recorded) - 1)] if recorded else None
