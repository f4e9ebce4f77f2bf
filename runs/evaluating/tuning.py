"""Tightening the budget a notch at a time, until a check fails."""

from runs.agents.definition import BUDGET_RANGE
from runs.evaluating.models import FAILED, Evaluation, Trial
from runs.evaluating.tasksets import REFERENCE

NOTCH = 0.75


def plan_next(evaluation: Evaluation) -> None:
    """Call inside the transaction that stores a trial's results."""
    tuned = evaluation.trials.exclude(policy=REFERENCE)
    if tuned.filter(outcome=FAILED).exists():
        # The rest of this notch could only cost money.
        tuned.filter(outcome="", budget_tokens__lt=evaluation.budget_tokens).delete()
    elif not evaluation.trials.filter(outcome="").exists():
        budget = min(tuned.values_list("budget_tokens", flat=True))
        last = list(tuned.filter(budget_tokens=budget).order_by("pk"))
        # A budget that no request came near has not been put to the test.
        used = min(budget, max(trial.peak_tokens for trial in last))
        if (tighter := int(used * NOTCH) // 100 * 100) in BUDGET_RANGE:
            kept = ("evaluation_id", "task", "task_name", "repeat", "policy")
            Trial.objects.bulk_create(
                Trial(**{name: getattr(trial, name) for name in kept}, budget_tokens=tighter) for trial in last
            )
