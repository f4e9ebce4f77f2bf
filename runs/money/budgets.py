"""A workspace's budgets for a day and a month in UTC, and where it stands against them."""

from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from typing import Literal

from access.models import Workspace
from runs.clock import now
from runs.describing import dollars
from runs.money.amounts import exact
from runs.money.counting import spent_since, total
from runs.money.terms import terms_of

Period = Literal["day", "month"]


@dataclass(frozen=True)
class Standing:
    period: Period
    starts: date
    # The first day of the next period.
    turns: date
    spent_usd: Decimal
    limit_usd: Decimal
    state: Literal["ok", "warning", "reached"]
    # The part of `spent_usd` that the stand-in model answered, and that nobody was charged.
    stand_in_usd: Decimal
    unpriced_requests: int

    @property
    def percent(self) -> int:
        return int(100 * self.spent_usd / self.limit_usd) if self.limit_usd else 100

    @property
    def words(self) -> str:
        when = "today" if self.period == "day" else "this month"
        spent = f"The workspace has spent {dollars(self.spent_usd)} {when} (UTC)"
        if self.stand_in_usd:
            spent += f", {dollars(self.stand_in_usd)} of it on the stand-in model"
        if self.state == "reached":
            return f"{spent}, and has reached its budget of {exact(self.limit_usd)}."
        return f"{spent}: {self.percent}% of its budget of {exact(self.limit_usd)}."


def standing(workspace: Workspace) -> list[Standing]:
    """For each period that has a budget, the day first. With none, it makes no query."""
    terms = terms_of(workspace)
    if not terms.has_budget:
        return []
    today = now().date()
    first = today.replace(day=1)
    rows = spent_since(workspace, today if terms.month_usd is None else first)

    def stand(period: Period, limit: Decimal, starts: date, turns: date) -> Standing:
        within = [row for row in rows if starts <= row.day < turns]
        spent, stand_in = total(within), total(row for row in within if row.stand_in)
        warns = spent.usd * 100 >= limit * terms.warn_percent
        state: Literal["ok", "warning", "reached"] = "reached" if spent.usd >= limit else "warning" if warns else "ok"
        return Standing(period, starts, turns, spent.usd, limit, state, stand_in.usd, spent.unpriced)

    periods: list[tuple[Period, Decimal | None, date, date]] = [
        ("day", terms.day_usd, today, today + timedelta(1)),
        ("month", terms.month_usd, first, (first + timedelta(31)).replace(day=1)),
    ]
    return [stand(period, limit, starts, turns) for period, limit, starts, turns in periods if limit is not None]


def most_pressing(workspace: Workspace) -> Standing | None:
    """None while all is well. Of two that are reached, the month's, which lasts longer."""
    found = [one for one in standing(workspace) if one.state != "ok"]
    return max(found, key=lambda one: (one.state == "reached", one.period == "month"), default=None)


def why_reached(workspace: Workspace) -> str:
    """Empty while requests may go out."""
    if (found := most_pressing(workspace)) is None or found.state != "reached":
        return ""
    return f"{found.words} No model request is sent until an admin raises it, or until {found.turns} 00:00 UTC."
