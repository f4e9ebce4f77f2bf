"""Inputs worked out from the time for which a run was scheduled, however late it starts."""

from collections.abc import Callable, Mapping
from datetime import date, datetime, timedelta

from runs.schedules.times import local

_DAY = timedelta(days=1)


def _previous_month_end(at: datetime) -> date:
    return at.date().replace(day=1) - _DAY


def _previous_week_end(at: datetime) -> date:
    return at.date() - at.isoweekday() * _DAY


def _previous_quarter(at: datetime) -> str:
    quarter = (at.month - 1) // 3
    return f"{at.year}-Q{quarter}" if quarter else f"{at.year - 1}-Q4"


COMPUTED: dict[str, Callable[[datetime], object]] = {
    "today": lambda at: at.date(),
    "yesterday": lambda at: at.date() - _DAY,
    "this_week": lambda at: f"{at:%G-W%V}",
    "previous_week": lambda at: f"{_previous_week_end(at):%G-W%V}",
    "previous_week_start": lambda at: _previous_week_end(at) - 6 * _DAY,
    "previous_week_end": _previous_week_end,
    "this_month": lambda at: f"{at:%Y-%m}",
    "this_month_start": lambda at: at.date().replace(day=1),
    "previous_month": lambda at: f"{_previous_month_end(at):%Y-%m}",
    "previous_month_start": lambda at: _previous_month_end(at).replace(day=1),
    "previous_month_end": _previous_month_end,
    "previous_quarter": _previous_quarter,
    "this_year": lambda at: at.year,
    "previous_year": lambda at: at.year - 1,
    "scheduled_time": lambda at: at.isoformat("T", "seconds"),
}


def computed_values(computed: Mapping[str, str], zone: str, due_ms: int) -> dict[str, str]:
    """As text, which an input's type then reads as it reads a command line."""
    at = local(due_ms, zone)
    return {name: str(COMPUTED[kind](at)) for name, kind in computed.items()}
