"""The workspace's budgets."""

from decimal import Decimal
from typing import Annotated

from msgspec import Meta

from access.actors import Actor
from access.models import Role
from agentops.api.endpoints import endpoint
from agentops.api.shapes import Input
from agentops.presenting.budgets import BudgetJson, budget_json
from runs.money import budget_editing


class Budget(Input):
    day_usd: Decimal | None
    month_usd: Decimal | None
    warn_percent: Annotated[int, Meta(ge=1, le=100)] = 80


@endpoint("GET budget/", Role.REVIEWER)
def get_budget(actor: Actor) -> BudgetJson:
    """The budgets for a day and a month in UTC, and what has been spent of each that is set."""
    return budget_json(actor.workspace)


@endpoint("PUT budget/", Role.ADMIN)
def set_budget(actor: Actor, body: Budget) -> BudgetJson:
    """Set both budgets; null is none. Runs that wait for one go on once it has room."""
    day, month = ("" if limit is None else str(limit) for limit in (body.day_usd, body.month_usd))
    budget_editing.set_budget(actor, day_usd=day, month_usd=month, warn_percent=str(body.warn_percent))
    return get_budget(actor)
