"""Pieces of messages about something a person typed."""

import difflib
from collections.abc import Iterable
from pathlib import Path

from access.errors import BadInput


def fault_at(file: Path, line: int | None, cause: str) -> BadInput:
    return BadInput(f"{file}, line {line}: {cause}" if line else f"{file}: {cause}")


def did_you_mean(typed: str, options: Iterable[str]) -> str:
    """A sentence to append, or "" if nothing is close."""
    by_lowercase = {option.lower(): option for option in options}
    close = difflib.get_close_matches(typed[:200].lower(), by_lowercase, n=1, cutoff=0.65)
    return f" Did you mean '{by_lowercase[close[0]]}'?" if close else ""


def shown(value: object) -> str:
    if isinstance(value, dict | list):
        return "a table" if isinstance(value, dict) else "a list"
    if isinstance(value, bool):
        return str(value).lower()
    text = repr(value) if isinstance(value, str) else str(value)
    return text if len(text) <= 60 else text[:60] + "..."
