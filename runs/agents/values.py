"""Readers for the values of `agent.toml`. Each returns the value, or raises ValueError with the rest of a sentence."""

import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Any

from runs.agents.wording import did_you_mean, shown

Reader = Callable[[Any], Any]

MAX_NAME_LENGTH = 100
MAX_SECONDS = 7 * 24 * 3600


def as_written(value: Any) -> Any:
    return value


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"must be text in quotes, not {shown(value)}.")
    if "\0" in value:
        raise ValueError("must not hold a NUL character.")
    return value


def filled_text(value: Any) -> str:
    if not text(value).strip():
        raise ValueError("must not be empty.")
    return text(value)


def name(value: Any) -> str:
    stripped = filled_text(value).strip()
    if len(stripped) > MAX_NAME_LENGTH or not stripped.isprintable():
        raise ValueError(
            f"must be one line of at most {MAX_NAME_LENGTH} characters, with no invisible ones or joined emoji."
        )
    return stripped


def flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"must be true or false, without quotes, not {shown(value)}.")
    return value


def table(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"must be a table, under a heading in single square brackets, not {shown(value)}.")
    return value


def number(value: Any, kind: str) -> Decimal:
    if isinstance(value, bool) or not isinstance(value, int | Decimal) or not Decimal(value).is_finite():
        raise ValueError(f"must be {kind}{', without quotes' if isinstance(value, str) else ''}, not {shown(value)}.")
    return Decimal(value)


def whole_number(lowest: int, highest: int) -> Reader:
    def read(value: Any) -> int:
        kind = f"a whole number from {lowest} to {highest}"
        # 64.000 is refused: it may be meant as 64,000.
        if not lowest <= number(value, kind) <= highest or not isinstance(value, int):
            raise ValueError(f"must be {kind}, not {shown(value)}.")
        return value

    return read


def positive_number(value: Any, unit: str, highest: int) -> Decimal:
    kind = f"a number of {unit} above 0 and up to {highest}"
    if not 0 < number(value, kind) <= highest:
        raise ValueError(f"must be {kind}, not {shown(value)}.")
    return Decimal(value)


def seconds(value: Any) -> float:
    return float(positive_number(value, "seconds", MAX_SECONDS))


def minutes(value: Any) -> float:
    return float(positive_number(value, "minutes", 6_000_000))


def hours(value: Any) -> float:
    return float(positive_number(value, "hours", 100_000))


def people(value: Any) -> tuple[str, ...]:
    if not (names := list_of(filled_text)(value)):
        raise ValueError("names nobody. Leave it out to let any operator decide.")
    return tuple(name.strip() for name in names)


def dollars(value: Any) -> Decimal:
    return positive_number(value, "dollars", 1_000_000)


def one_of(options: tuple[str, ...], aliases: Mapping[str, str] = {}) -> Reader:
    def read(value: Any) -> str:
        word = value if isinstance(value, str) else shown(value)
        if word not in options and word not in aliases:
            raise ValueError(f"must be one of {', '.join(options)}, not {shown(value)}.{did_you_mean(word, options)}")
        return aliases.get(word, word)

    return read


def list_of(reader: Reader) -> Reader:
    def read(value: Any) -> tuple[Any, ...]:
        if not isinstance(value, list):
            raise ValueError(f'must be a list, as in ["a", "b"], not {shown(value)}.')
        items = []
        for position, item in enumerate(value, 1):
            try:
                items.append(reader(item))
            except ValueError as error:
                raise ValueError(f"item {position} {error}") from None
        return tuple(items)

    return read


def variable_name(value: Any) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text(value)):
        # Not echoed: after an = it is probably a secret.
        raise ValueError("must be only the name of an environment variable; its value is read where the tool runs.")
    return text(value)


def file_name(value: Any) -> str:
    path = PurePosixPath(filled_text(value).strip().replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts:
        raise ValueError(f"must be a file inside the agent's folder, not {shown(value)}.")
    return str(path)


def function_source(value: Any) -> str:
    file, _, function = (part.strip() for part in text(value).rpartition(":"))
    if not file.endswith(".py") or not function.isidentifier():
        raise ValueError(f'must look like "tools.py:function", not {shown(value)}.')
    return f"{file_name(file)}:{function}"
