"""The typed parameters of an HTTP tool: their schema for the model, and where each goes in the request."""

import json
from collections.abc import Collection, Iterable
from datetime import date
from decimal import Decimal
from typing import Any, get_args

from runs.agents import values
from runs.agents.definition import PLACEHOLDER, RETRY_REASON
from runs.agents.document import KeyPath
from runs.agents.tables import Keys, Tables
from runs.agents.wording import shown
from runs.connectors.declared import Parameter, Place
from runs.tools.arguments import validator

SCALARS = ("string", "integer", "number", "boolean", "date")


def as_json(value: Any) -> Any:
    def plain(item: Any) -> Any:
        return float(item) if isinstance(item, Decimal) else item.isoformat() if isinstance(item, date) else str(item)

    try:
        return json.loads(json.dumps(value, default=plain, allow_nan=False))
    except ValueError:
        raise ValueError("must be finite.") from None


def bound(value: Any) -> Any:
    values.number(value, "a number")
    return as_json(value)


PARAMETER_KEYS: Keys = {
    "type": values.one_of((*SCALARS, "array", "object")),
    "items": values.one_of((*SCALARS, "object")),
    "description": values.text,
    "required": values.flag,
    "default": as_json,
    "choices": values.list_of(as_json),
    "minimum": bound,
    "maximum": bound,
    "in": values.one_of(get_args(Place)),
    "sent_as": values.filled_text,
}


def read_parameters(
    tables: Tables, path: KeyPath, names: Iterable[str], method: str, target: str, fixed_query: Collection[str]
) -> tuple[dict[str, Any], dict[str, Parameter]]:
    properties, required = {}, []
    places: dict[str, Parameter] = {}
    taken = {Parameter("query", name) for name in fixed_query}
    for name in names:
        here = (*path, name)
        keys = tables.read_named(here, PARAMETER_KEYS)
        if name == RETRY_REASON:
            raise tables.document.fault(here, f"the name '{RETRY_REASON}' is reserved. Use another, with 'sent_as'.")
        properties[name] = _schema(tables, here, keys)
        places[name] = Parameter(_place(tables, here, keys, method, target), keys.get("sent_as", name))
        if places[name] in taken:
            cause = f"the {places[name].place} already has {shown(places[name].sent_as)}."
            raise tables.document.fault(here, cause)
        taken.add(places[name])
        if keys.get("required", True) and "default" not in keys:
            required.append(name)
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}, places


def _typed(kind: str) -> dict[str, Any]:
    return {"type": "string", "format": "date"} if kind == "date" else {"type": kind}


def _schema(tables: Tables, path: KeyPath, keys: dict[str, Any]) -> dict[str, Any]:
    kind = keys.get("type", "string")
    for key, kinds in (("items", ("array",)), ("minimum", ("integer", "number")), ("maximum", ("integer", "number"))):
        if key in keys and kind not in kinds:
            raise tables.document.fault((*path, key), f"'{key}' is for the type {' or '.join(kinds)}, not {kind}.")
    schema = _typed(kind) | {key: keys[key] for key in ("description", "minimum", "maximum") if key in keys}
    if kind == "array":
        schema["items"] = _typed(keys.get("items", "string"))

    def require_fit(key: str, value: Any, within: dict[str, Any]) -> None:
        if not validator(json.dumps(within)).is_valid(value):
            raise tables.document.fault((*path, key), f"'{key}' has {shown(value)}, which {path[-1]} cannot be.")

    if choices := keys.get("choices"):
        each = schema.get("items", schema)
        for choice in choices:
            require_fit("choices", choice, each)
        each["enum"] = list(choices)
    if "default" in keys:
        require_fit("default", keys["default"], schema)
        schema["default"] = keys["default"]
    return schema


def _place(tables: Tables, path: KeyPath, keys: dict[str, Any], method: str, target: str) -> Place:
    name, in_path = path[-1], path[-1] in PLACEHOLDER.findall(target)
    place: Place = keys.get("in", "path" if in_path else "query" if method in ("GET", "DELETE") else "body")
    if in_path != (place == "path"):
        cause = f"{name} goes in the {place}, and the path has {'' if in_path else 'no '}{{{name}}}."
    elif in_path and (
        keys.get("type", "string") not in SCALARS or not (keys.get("required", True) or "default" in keys)
    ):
        cause = f"{name} is part of the path, so it must be a single value, and be required or have a default."
    elif place == "body" and method == "GET":
        cause = "a GET request has no body."
    else:
        return place
    raise tables.document.fault((*path, "in"), cause)
