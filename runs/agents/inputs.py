"""The values that a run starts with, as typed on a command line or form, or sent as JSON."""

import contextlib
import math
import re
from collections.abc import Callable, Mapping
from datetime import date, datetime
from decimal import Decimal

from access.errors import BadInput
from runs.agents.definition import Definition, Input, InputType, InputValue
from runs.agents.wording import did_you_mean, shown

YES = ("true", "yes", "y", "on", "1")
NO = ("false", "no", "n", "off", "0")
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,4})?", re.ASCII)
THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})")
YEAR_LAST = re.compile(r"\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}")
MAX_INTEGER = 2**63 - 1


def check_inputs(definition: Definition, given: Mapping[str, object]) -> dict[str, InputValue]:
    """Typed values in the order declared. A blank or null value counts as not given."""
    for name in given:
        if name not in definition.inputs:
            known = f" Its inputs are {', '.join(definition.inputs)}." if definition.inputs else " It takes none."
            hint = did_you_mean(name, definition.inputs) or known
            raise BadInput(f"{definition.name} has no input {shown(name)}.{hint}")
    checked: dict[str, InputValue] = {}
    for name, declared in definition.inputs.items():
        value = given.get(name)
        if value is not None and not (isinstance(value, str) and not value.strip()):
            try:
                checked[name] = input_value(declared, value)
            except ValueError as error:
                raise BadInput(f"Input '{name}' {error}") from None
        elif declared.default is not None:
            checked[name] = declared.default
        elif declared.required:
            about = f"{declared.type}: {declared.description.rstrip('.')}" if declared.description else declared.type
            raise BadInput(f"Input '{name}' is required ({about}).")
    return checked


def input_value(declared: Input, value: object) -> InputValue:
    """Raises ValueError with the rest of a sentence about the value."""
    typed = CONVERTERS[declared.type](value)
    if declared.choices and typed not in declared.choices:
        choices = [str(choice) for choice in declared.choices]
        hint = did_you_mean(typed, choices) if declared.type == "string" and isinstance(typed, str) else ""
        raise ValueError(f"must be one of {', '.join(choices)}, not {shown(value)}.{hint}")
    return typed


def to_string(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"must be a string, not {shown(value)}.")
    if re.search("[\0\ud800-\udfff]", value):
        raise ValueError("holds bytes that are not text.")
    return value


def to_decimal(value: object, kind: str) -> Decimal:
    text = str(value).strip() if isinstance(value, str | int | float | Decimal) else ""
    if NUMBER.fullmatch(text):
        return Decimal(text)
    if re.fullmatch(r"[+-]?\d[\d.,'_\s]+", text):
        raise ValueError(f"is ambiguous as {shown(value)}. Write it with no separators, and a point for decimals.")
    raise ValueError(f"must be {kind}, not {shown(value)}.")


def to_integer(value: object) -> int:
    if isinstance(value, str) and THOUSANDS_OR_DECIMALS.fullmatch(value.strip()):
        raise ValueError(f"is ambiguous as {shown(value)}. Write a whole number with no separators.")
    number = to_decimal(value, "a whole number")
    if abs(number) > MAX_INTEGER:
        raise ValueError("is too large.")
    if number != int(number):
        raise ValueError(f"must be a whole number, not {shown(value)}.")
    return int(number)


def to_number(value: object) -> int | float:
    number = to_decimal(value, "a number")
    if not math.isfinite(number):
        raise ValueError("is too large.")
    return int(number) if number.as_tuple().exponent == 0 and abs(number) <= MAX_INTEGER else float(number)


def to_boolean(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in YES + NO:
        raise ValueError(f"must be true or false, not {shown(value)}.")
    return word in YES


def to_date(value: object) -> str:
    if isinstance(value, date) and not isinstance(value, datetime):
        return value.isoformat()
    text = value.strip() if isinstance(value, str) else ""
    if parts := YEAR_FIRST.fullmatch(text):
        with contextlib.suppress(ValueError):
            return date(*map(int, parts.groups())).isoformat()
        raise ValueError(f"must be a day that exists, not {shown(value)}.")
    if YEAR_LAST.fullmatch(text):
        raise ValueError(f"is ambiguous as {shown(value)}: day and month come in either order. Write YYYY-MM-DD.")
    raise ValueError(f"must be a date written YYYY-MM-DD, not {shown(value)}.")


CONVERTERS: dict[InputType, Callable[[object], InputValue]] = {
    "string": to_string,
    "integer": to_integer,
    "number": to_number,
    "boolean": to_boolean,
    "date": to_date,
}
