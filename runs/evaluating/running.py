"""Running an evaluation's trials, one at a time. All progress is in the database, so any process can go on."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from access import audit
from access.actors import Actor
from access.ids import new_id
from access.models import Role
from access.transactions import write_transaction
from evidence.clearance import Reader, reading_as
from runs import actions
from runs.agents.inputs import check_inputs
from runs.agents.versions import definition_of
from runs.engine import leases, relatives
from runs.engine.driver import drive
from runs.engine.opening import Opening, open_run
from runs.engine.session import Conduct, stop
from runs.evaluating import tuning
from runs.evaluating.directing import Interrupted, OutOfMoney, PriceGone, TrialDirector
from runs.evaluating.finding import find_evaluation
from runs.evaluating.judging import judge
from runs.evaluating.models import ENDED, FINISHED, LIMIT, RUNNING, STALLED, VOID, Evaluation, Trial
from runs.evaluating.parsing import parse_task_set
from runs.evaluating.reporting import report_of
from runs.evaluating.starting import under
from runs.evaluating.tasksets import Task
from runs.models import Run
from runs.record import events as e
from runs.record.journal import Journal
from runs.record.once import created_once
from runs.record.reading import load_state
from runs.record.state import ACTIVE, FINAL, IN_DOUBT, SUBTASKS

OUT_OF_MONEY, UNPRICED, CUT_SHORT = "evaluation_limit", "unpriced", "evaluation_killed"
# Stops that come of the agent and its policy, and so fail a trial. Any other stalls the evaluation.
ITS_OWN = (
    *("no_result", "loop", "same_error", "step_limit", "tool_call_limit", "cost_limit", "context_budget"),
    *("context_overflow", "moderation", "not_cleared", IN_DOUBT, "output_limit", "leaked_markup", "empty_reply"),
)
_RESULTS = ("outcome", "measures", "failures", "repeated_work", "peak_tokens")


def take_up(actor: Actor, evaluation_id: str) -> Evaluation:
    """For a person who goes on with an evaluation that stalled or was killed. Its runs are then on their authority."""
    actor.require(Role.OPERATOR, "continue an evaluation")
    evaluation = find_evaluation(actor, evaluation_id)
    if evaluation.effects == "own":
        actor.require(Role.ADMIN, 'evaluate with effects = "own"')
    if evaluation.status not in ENDED:
        with write_transaction():
            evaluation.by = actor.id
            evaluation.save(update_fields=["by"])
            audit.record(actor, "evaluation.continued", evaluation.uid)
    return evaluation


def advance(
    evaluation: Evaluation,
    seconds: float | None = None,
    *,
    stopping: Callable[[], bool] = lambda: False,
    on_trial: Callable[[Trial], None] = lambda trial: None,
) -> Evaluation:
    """Goes on until the evaluation ends or stalls; one that had stalled is tried again.

    It is still `running` afterwards if `seconds` have passed (the request in flight ends first), `stopping` says so,
    another process is at work on it, or a slice would have to wait out a provider's fault.
    """
    evaluation.refresh_from_db()
    if evaluation.status not in ENDED:
        with reading_as(Reader()):
            _Slice(evaluation, seconds, stopping, on_trial).work()
    evaluation.refresh_from_db()
    return evaluation


@dataclass
class _Slice:
    evaluation: Evaluation
    seconds: float | None
    stopping: Callable[[], bool]
    on_trial: Callable[[Trial], None]

    def __post_init__(self) -> None:
        self.began, self.has_asked = time.monotonic(), False
        self.workspace = self.evaluation.workspace
        self.definition = definition_of(self.workspace, self.evaluation.version)
        self.retrying = self.evaluation.status == STALLED

    def work(self) -> None:
        tasks = parse_task_set(self.evaluation.task_set).tasks
        self._set_status(RUNNING)
        while trial := self.evaluation.trials.filter(outcome="").order_by("pk").first():
            if self._is_over() or not (run := self._run_to_end(TrialDirector(trial, tasks[trial.task]))):
                return
            if run.cause == OUT_OF_MONEY:
                self._set_status(LIMIT)
                return
            self._judge(trial, tasks[trial.task], run)
        self._set_status(FINISHED)

    def _is_over(self) -> bool:
        timed_out = self.seconds is not None and self.has_asked and time.monotonic() - self.began >= self.seconds
        return timed_out or self.stopping()

    def _set_status(self, status: str, cause: str = "") -> None:
        unended = Evaluation.objects.filter(pk=self.evaluation.pk).exclude(status__in=ENDED)
        with write_transaction():
            if unended.update(status=status, cause=cause) and status == FINISHED:
                finished = Evaluation.objects.filter(pk=self.evaluation.pk)
                finished.update(verdict=report_of(finished.get()).verdict)

    def _open(self, trial: Trial, task: Task) -> Run:
        evaluation = self.evaluation

        def create(digest: str) -> Run:
            uid = new_id("run")
            ledger = uid if evaluation.effects == "own" else new_id("run")
            journal = Journal.for_new_run(
                self.workspace, uid, request_digest=digest, evaluation=evaluation.uid, stub_ledger=ledger
            )
            definition = under(self.definition, trial.policy, trial.budget_tokens)
            inputs, number = check_inputs(definition, task.inputs), evaluation.version.number
            open_run(journal, Opening(evaluation.by, definition, number, evaluation.endpoint, task.goal, inputs))
            return journal.run

        if trial.run is None:
            trial.run = created_once(self.workspace, ["trial", evaluation.uid, trial.pk], create)
            with write_transaction():
                trial.save(update_fields=["run"])
        return trial.run

    def _run_to_end(self, director: TrialDirector) -> Run | None:
        """The trial's run once it has ended; None if this slice cannot get it there."""
        top = self._open(director.trial, director.task)
        family = Run.objects.filter(family=top.family, evaluation=self.evaluation.uid).select_related("workspace")
        while True:
            for run in family.filter(owes_word=True):
                relatives.pass_word(run)
            top, *subtasks = family.order_by("pk")
            if any(leases.holder(run) == "alive" for run in (top, *subtasks)):
                return None
            if top.status in FINAL:
                return top
            run = next((run for run in subtasks if run.status not in FINAL), top) if top.cause == SUBTASKS else top
            if not (self._drive(director, top, run) if run.status in ACTIVE else self._tend(director.trial, top, run)):
                return None

    def _drive(self, director: TrialDirector, top: Run, run: Run) -> bool:
        def is_over() -> bool:
            self.has_asked = self.has_asked or director.requests > 0
            return self._is_over()

        self.retrying = False
        conduct = Conduct(self.seconds is None, stopping=is_over, on_event=director.follow, director=director)
        lease = leases.acquire(run.uid, self.evaluation.uid)
        # Another process may have had the run since the trial was read.
        director.trial.refresh_from_db(fields=["events_done", "interrupted_seq"])
        while lease:
            try:
                drive(lease, conduct)
                return Run.objects.filter(pk=run.pk).exclude(status__in=ACTIVE).exists()
            except Interrupted:
                lease = leases.succeed(lease)
            except (OutOfMoney, PriceGone) as dropped:
                with (journal := Journal.reopened(run)).commit():
                    if isinstance(dropped, PriceGone):
                        stop(journal, "paused", UNPRICED, "Its model has no price now, so no limit could be kept.")
                    journal.set_columns(**leases.RELEASED)
                if isinstance(dropped, OutOfMoney):
                    _cancel(top, OUT_OF_MONEY, "The next request could have gone over the evaluation's limit.")
                return True
        return False

    def _tend(self, trial: Trial, top: Run, run: Run) -> bool:
        """Deals with a run that has stopped, and says whether the trial can go on."""
        doubt = next(iter(load_state(run).calls("in_doubt")), None) if run.cause == IN_DOUBT else None
        if doubt and run == top and doubt.started <= trial.interrupted_seq:
            actor = Actor(self.workspace, Role.OPERATOR, self.evaluation.by)
            actions.settle(actor, run.uid, doubt.started, "run_again", "The evaluation interrupted it before it ran.")
        elif doubt and doubt.interruption in ("worker_died", "worker_lost"):
            _cancel(top, CUT_SHORT, "The evaluation was killed during a call, and nobody knows what that did.")
        elif run.cause in ITS_OWN:
            _cancel(top, run.cause, "The evaluation ended it here, and counts it as it stands.")
        elif self.retrying:
            self.retrying = False
            with (journal := Journal.reopened(run)).commit() as state:
                if state.status not in (*ACTIVE, *FINAL):
                    journal.append(e.RunResumed(self.evaluation.by))
        else:
            self._set_status(STALLED, run.cause)
            return False
        return True

    def _judge(self, trial: Trial, task: Task, run: Run) -> None:
        trial.refresh_from_db(fields=["events_done"])
        trial.run, trial.outcome = run, VOID
        if run.status == "completed" or run.cause in ITS_OWN:
            judge(trial, task, run, self.definition)
        with write_transaction():
            stored = Trial.objects.filter(pk=trial.pk, outcome="").update(**{n: getattr(trial, n) for n in _RESULTS})
            if run.stand_in and not self.evaluation.stand_in:
                self.evaluation.stand_in = True
                self.evaluation.save(update_fields=["stand_in"])
            if stored and self.evaluation.tuning:
                tuning.plan_next(self.evaluation)
        self.on_trial(trial)


def _cancel(run: Run, cause: str, why: str) -> None:
    with (journal := Journal.reopened(run)).commit() as state:
        if state.status not in FINAL:
            journal.append(e.RunStopped("cancelled", cause), journal.prepare(why))
