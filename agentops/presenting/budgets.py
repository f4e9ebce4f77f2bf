"""A workspace's budgets, and where it stands."""

from decimal import Decimal
from typing import TypedDict

from access.models import Workspace
from runs.models import Run
from runs.money.budgets import Standing, standing
from runs.money.terms import terms_of
from runs.record.state import OVER_BUDGET


class BudgetJson(TypedDict):
    day_usd: Decimal | None
    month_usd: Decimal | None
    warn_percent: int
    standing: list[Standing]
    waiting_runs: int


def budget_json(workspace: Workspace) -> BudgetJson:
    terms = terms_of(workspace)
    return {
        "day_usd": terms.day_usd,
        "month_usd": terms.month_usd,
        "warn_percent": terms.warn_percent,
        "standing": standing(workspace),
        "waiting_runs": Run.objects.filter(workspace=workspace, status="waiting", cause=OVER_BUDGET).count(),
    }
