"""When a cron expression is due in a time zone."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from access.errors import BadInput
from runs.agents.wording import did_you_mean, shown
from runs.clock import as_datetime, now_ms

MAX_CRON_CHARACTERS = 200
YEARS = range(1971, 3000)
_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


@cache
def zones() -> list[str]:
    # "localtime" would mean something else on each worker.
    return sorted(available_timezones() - {"localtime", "Factory"})


def checked_zone(zone: str) -> str:
    typed = zone.strip()
    if known := next((name for name in zones() if name.lower() == typed.lower()), None):
        return known
    city = typed.lower().replace(" ", "_")
    by_city = next((f" Did you mean '{name}'?" for name in zones() if name.lower().endswith(f"/{city}")), "")
    hint = by_city or did_you_mean(typed, zones()) or " Use a name such as Europe/Berlin or UTC."
    raise BadInput(f"There is no time zone {shown(typed)}.{hint}")


def checked_cron(cron: str) -> str:
    cron = " ".join(cron.split())
    cron = _SHORTHANDS.get(cron.lower(), cron)
    if len(cron) > MAX_CRON_CHARACTERS:
        raise BadInput(f"The cron expression has {len(cron):,} characters; the most is {MAX_CRON_CHARACTERS}.")
    if len(cron.split()) != 5 or not cron.isascii():
        raise BadInput(
            f"{shown(cron)} is not a cron expression. Write five fields: minute, hour, day of the month, month and "
            "day of the week. `0 6 1 * *` is 06:00 on the 1st."
        )
    try:
        first = next_time(cron, "UTC", now_ms())
    except CronSimError as error:
        raise BadInput(f"The cron expression {shown(cron)} has a {str(error).lower()} field.") from None
    if first is None:
        raise BadInput(f"The cron expression {shown(cron)} is never due.")
    return cron


def due_times(cron: str, zone: str, after_ms: int) -> Iterator[int]:
    """Where clocks change, a fixed time of day is due once; an expression with * for its hour or minute goes on."""
    for moment in CronSim(cron, local(after_ms, zone)):
        # From within a repeated hour, the first of the two 02:30s comes next by the wall clock, though it has passed.
        if (due := int(moment.timestamp()) * 1000) > after_ms:
            after_ms = due
            yield due


def next_time(cron: str, zone: str, after_ms: int) -> int | None:
    return next(due_times(cron, zone, after_ms), None)


def local(ms: int, zone: str) -> datetime:
    return as_datetime(ms).astimezone(ZoneInfo(zone))


def read_time(text: str, zone: str) -> int:
    """A date, or a date and time, in the zone unless it gives an offset."""
    with suppress(ValueError):
        moment = datetime.fromisoformat(text.strip())
        if moment.year in YEARS:
            return int(moment.replace(tzinfo=moment.tzinfo or ZoneInfo(zone)).timestamp()) * 1000
    raise BadInput(f"{shown(text)} is not a time from {YEARS[0]} to {YEARS[-1]}. Write YYYY-MM-DD or YYYY-MM-DD HH:MM.")


def in_words(cron: str) -> str:
    return CronSim(cron, as_datetime(0)).explain()
