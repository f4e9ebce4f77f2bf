"""Where each value of a call's arguments first appeared."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from typing import Any, Literal

from access.actors import Actor
from runs.agents.definition import RETRY_REASON
from runs.finding import find_run
from runs.insights.calls import CallRecord, call_of
from runs.insights.history import FAR, SPOKEN, Coverage, Place, Reach, Speaker, left_behind_at, place_of, read_back
from runs.insights.matching import Value
from runs.models import Run
from runs.record import events as e
from runs.record.reading import event_at, live
from runs.views.excerpts import Loss, Shelf, one_line

MAX_VALUES = 24
MAX_VALUE_CHARACTERS = 2000
MAX_ARGUMENT_BYTES = 2**20
_MAX_DEPTH = 20

Scalar = str | Decimal


@dataclass(frozen=True)
class ValueOrigin:
    # Its path in the arguments: `rows[0].id`.
    name: str
    value: str
    # `unknown` when it was not found and some of the history went unread.
    origin: Speaker | Literal["nowhere", "unknown", "too_long"]
    place: Place | None


@dataclass(frozen=True)
class Origins:
    run: str
    seq: int
    tool: str
    values: list[ValueOrigin]
    more_values: bool
    coverage: Coverage
    # Why the arguments cannot be read, if they cannot.
    loss: Loss | Literal["too large"] = ""


def argument_origins(actor: Actor, run_id: str, seq: int, reach: Reach = FAR) -> Origins:
    """`seq` is any event of the call, such as its start or its result."""
    run = find_run(actor, run_id)
    return origins_at(run, event_at(run, seq), reach)


def origins_at(run: Run, event: e.Event, reach: Reach) -> Origins:
    """For a page that has already found the run, and so has checked access."""
    call, seq = call_of(run, event), event.seq
    shelf, coverage = Shelf(run.workspace, call.refs), Coverage()
    asked = call.asked(shelf)
    as_asked = asked.function.arguments.encode() if asked else b""
    ref = call.arguments.evidence if call.arguments else None
    if shelf.size(ref) > MAX_ARGUMENT_BYTES:
        return Origins(run.uid, seq, call.tool, [], False, coverage, "too large")
    arguments, loss = shelf.read(ref, 0, MAX_ARGUMENT_BYTES) if ref else (as_asked, "")
    named = list(islice(_values_in(arguments), MAX_VALUES + 1))
    sought = {value: Value(value) for _, value in named[:MAX_VALUES] if not _is_too_long(value)}
    places = _written_by_a_person(call, shelf, sought, as_asked)
    if (rest := {value: finder for value, finder in sought.items() if value not in places}) and call.reply:
        places |= _first_places(run, call.reply.seq, rest, reach, coverage)

    def origin(name: str, value: Scalar) -> ValueOrigin:
        shown = one_line(name, 80), one_line(str(value), 160)
        if place := places.get(value):
            return ValueOrigin(*shown, place.speaker, place)
        if value not in sought:
            return ValueOrigin(*shown, "too_long", None)
        return ValueOrigin(*shown, "nowhere" if coverage.is_whole else "unknown", None)

    values = [origin(*pair) for pair in named[:MAX_VALUES]]
    return Origins(run.uid, seq, call.tool, values, len(named) > MAX_VALUES, coverage, loss)


def _first_places(
    run: Run, before: int, sought: dict[Scalar, Value], reach: Reach, coverage: Coverage
) -> dict[Scalar, Place]:
    places = {}
    # Live as of the call, so one that has since been rolled back keeps the history that it had.
    for event, content in read_back(run, live(run, left_behind_at(run, before), *SPOKEN), before, reach, coverage):
        for value, finder in sought.items():
            if found := finder.find(content):
                places[value] = place_of(event, found)
    return places


def _written_by_a_person(
    call: CallRecord, shelf: Shelf, sought: dict[Scalar, Value], as_asked: bytes
) -> dict[Scalar, Place]:
    if (event := call.last(e.ArgumentsEdited, e.UndoOrdered)) is None:
        return {}
    content, models = shelf.read(event.evidence, 0, MAX_ARGUMENT_BYTES)[0], {v for _, v in _values_in(as_asked)}
    ranges = ((value, finder.find(content)) for value, finder in sought.items() if value not in models)
    return {value: place_of(event, found) for value, found in ranges if found}


def _is_too_long(value: Scalar) -> bool:
    return max(len(str(value)), abs(value.adjusted()) if isinstance(value, Decimal) else 0) > MAX_VALUE_CHARACTERS


def _values_in(arguments: bytes) -> Iterator[tuple[str, Scalar]]:
    try:
        parsed = json.loads(arguments, parse_int=Decimal, parse_float=Decimal)
    except (ValueError, RecursionError, ArithmeticError):
        parsed = arguments.decode(errors="replace")
    return _leaves(parsed, "", _MAX_DEPTH)


def _leaves(value: Any, path: str, depth: int) -> Iterator[tuple[str, Scalar]]:
    if isinstance(value, dict) and depth:
        for key, item in value.items():
            if path or key != RETRY_REASON:
                yield from _leaves(item, f"{path}.{key}" if path else key, depth - 1)
    elif isinstance(value, list) and depth:
        for index, item in enumerate(value):
            yield from _leaves(item, f"{path}[{index}]", depth - 1)
    elif isinstance(value, Decimal) or (isinstance(value, str) and value.strip()):
        yield path or "arguments", value
