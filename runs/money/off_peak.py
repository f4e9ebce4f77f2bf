"""When a run that works off-peak only may send a request."""

from datetime import datetime, timedelta

from access.models import Workspace
from runs.clock import now
from runs.money.prices import price_list

# DeepSeek does not say which instant of a request sets its rate, and may queue one for ten minutes.
BEFORE_PEAK = timedelta(minutes=10)
# For a clock that is ahead of DeepSeek's.
AFTER_PEAK = timedelta(minutes=1)
_HOUR = timedelta(hours=1)


def closed_until(workspace: Workspace, moment: datetime) -> datetime | None:
    """None if a request may be sent at that moment."""
    is_peak = price_list(workspace).is_peak
    peak = next(filter(is_peak, (moment + BEFORE_PEAK, moment - AFTER_PEAK)), None)
    if peak is None:
        return None
    hour = peak.replace(minute=0, second=0, microsecond=0)
    while is_peak(hour):
        hour += _HOUR
    return hour + AFTER_PEAK


def why_closed(workspace: Workspace) -> str:
    """Empty while requests may go out."""
    until = closed_until(workspace, now())
    return f"It works off-peak only, so it waits until {until:%Y-%m-%d %H:%M} UTC." if until else ""
