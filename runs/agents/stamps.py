"""A time that a build has written into an agent's instructions, which gives each version a prefix of its own."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_IN_FIGURES = r"\d{4}[-/]\d\d[-/]\d\d|\d{1,2}[./]\d{1,2}[./]\d{4}"
_DATE = rf"{_IN_FIGURES}|(?:\d{{1,2}} {_MONTH}|{_MONTH} {{1,2}}\d{{1,2}})(?:,? \d{{4}})?"
# A date with a time of day, or seconds or milliseconds since 1970.
_STAMP = re.compile(rf"\b(?:(?P<date>{_DATE})(?:T|,? (?:at )?){_CLOCK}|(?P<seconds>\d{{10}})(?:\d{{3}})?\b)")
# The build's clock may be in any zone.
_NEAR = timedelta(days=1)


@dataclass(frozen=True)
class Stamp:
    byte: int

    @property
    def words(self) -> str:
        return (
            f"The instructions hold a timestamp at byte {self.byte:,}. Each deploy that writes a new one forfeits the"
            " cached prefix; give the time in the goal or as an input."
        )


def find_stamp(instructions: str, deployed: datetime, before: str = "") -> Stamp | None:
    """One of about the time of the deploy, or one that is all that differs from the instructions `before`."""
    only_change = instructions != before and _STAMP.sub("", instructions) == _STAMP.sub("", before)
    for match in _STAMP.finditer(instructions):
        if match[0] not in before and (only_change or _is_near(match, deployed)):
            return Stamp(len(instructions[: match.start()].encode(errors="replace")))
    return None


def _is_near(match: re.Match[str], moment: datetime) -> bool:
    if match["seconds"]:
        return abs(int(match["seconds"]) - moment.timestamp()) < _NEAR.total_seconds()
    numbers = {int(number) for number in re.findall(r"\d+", match["date"])}
    return any(
        numbers <= {day.year, day.month, day.day}
        and day.day in numbers
        and (day.month in numbers or f"{day:%b}" in match["date"])
        for day in (moment - _NEAR, moment, moment + _NEAR)
    )
