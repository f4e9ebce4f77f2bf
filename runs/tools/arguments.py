"""The arguments that a model wrote for a tool: checked, and reduced to the form that identifies the call."""

import contextlib
import functools
import itertools
import json
import math
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any, cast

from access.errors import BadInput
from runs.agents.definition import RETRY_REASON, Tool
from runs.tools.references import inlined

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator

# Far above real arguments, and far below Python's recursion limit.
MAX_DEPTH = 32
MAX_FAULTS_SHOWN = 3
MAX_FAULT_CHARACTERS = 300
TOO_DEEP = f"The arguments are nested more than {MAX_DEPTH} levels deep."


def parse_arguments(tool: Tool, raw: str) -> dict[str, Any]:
    arguments = parse_object(raw)
    reason = arguments.pop(RETRY_REASON, None)
    if not isinstance(reason, str | None):
        raise BadInput(f"{RETRY_REASON} must be a string.")
    if faults := faults_in(arguments, tool.parameters):
        raise BadInput(f"Invalid arguments for {tool.name}: {'; '.join(faults)}.")
    return arguments if reason is None else {**arguments, RETRY_REASON: reason}


def faults_in(arguments: dict[str, Any], schema: dict[str, Any]) -> list[str]:
    from referencing.exceptions import Unresolvable

    errors = validator(json.dumps(schema)).iter_errors(arguments)
    try:
        return [explain(error) for error in itertools.islice(errors, MAX_FAULTS_SHOWN)]
    except Unresolvable as error:
        return [f"the tool's schema refers to {error.ref!r:.80}, which is not part of it"]
    except RecursionError:
        return ["the tool's schema refers to itself without end"]


def normalised(tool: Tool, arguments: dict[str, Any]) -> bytes:
    """Equal for calls that mean the same. The ledger stores digests of it, so its form must never change."""
    own = {name: value for name, value in arguments.items() if name != RETRY_REASON}
    return canonical_text(own, [_inlined(json.dumps(tool.parameters))]).encode("ascii")


def parse_object(raw: str) -> dict[str, Any]:
    try:
        value = json.loads(raw.strip() or "{}", object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise BadInput(f"The arguments are not valid JSON: {error}.") from None
    except ValueError:
        raise BadInput("A number in the arguments has too many digits.") from None
    except RecursionError:
        raise BadInput(TOO_DEEP) from None
    if not isinstance(value, dict):
        raise BadInput('The arguments must be one JSON object, such as {"name": "value"}.')
    require_shallow_and_finite(value, MAX_DEPTH)
    return value


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value: dict[str, Any] = {}
    for key, item in pairs:
        if key in value and value[key] != item:
            raise BadInput(f"The arguments give {key!r:.80} twice.")
        value[key] = item
    return value


def require_shallow_and_finite(value: Any, depth_left: int) -> None:
    if isinstance(value, float) and not math.isfinite(value):
        raise BadInput("Numbers in the arguments must be finite: NaN and Infinity are not JSON.")
    if isinstance(value, dict | list):
        if not depth_left:
            raise BadInput(TOO_DEEP)
        for item in value.values() if isinstance(value, dict) else value:
            require_shallow_and_finite(item, depth_left - 1)


@functools.lru_cache(maxsize=1024)
def _inlined(schema: str) -> Any:
    return inlined(json.loads(schema))


@functools.lru_cache(maxsize=1024)
def validator(schema: str) -> "Validator":
    # Slow to import, and most commands never need it.
    from jsonschema import Draft202012Validator, FormatChecker
    from referencing import Registry

    # The default registry would fetch a `$ref` that names a URL.
    return Draft202012Validator(json.loads(schema), registry=Registry(), format_checker=FormatChecker(["date", "uuid"]))


def explain(error: "ValidationError") -> str:
    from jsonschema.exceptions import best_match

    error = best_match([error]) or error
    shown = repr(error.instance)
    message = error.message.replace(shown, shown[:60] + "...") if len(shown) > 60 else error.message
    if error.validator == "additionalProperties" and isinstance(error.schema, dict):
        known = error.schema.get("properties", {})
        unknown = [name for name in cast(dict[str, Any], error.instance) if name not in known]
        message = f"unknown {', '.join(f'{name!r:.40}' for name in unknown[:5])} (known: {', '.join(known) or 'none'})"
    elif error.validator == "format" and error.validator_value == "date":
        message += " (YYYY-MM-DD)"
    place = ".".join(f"{part!s:.40}" for part in error.absolute_path)
    text = f"{place}: {message}" if place else message
    return text[:MAX_FAULT_CHARACTERS].encode(errors="backslashreplace").decode()


def canonical_text(value: Any, schemas: list[Any]) -> str:
    """`schemas` are those that may describe the value: one, or the members of a union."""
    schemas = list(alternatives(schemas))
    if isinstance(value, dict):
        return canonical_object(value, schemas)
    if isinstance(value, list):
        arrays = [schema for schema in schemas if allows(schema, "array")]
        items = [canonical_text(item, [item_schema(s, index) for s in arrays]) for index, item in enumerate(value)]
        is_set = arrays and all(schema.get("uniqueItems") for schema in arrays)
        return f"[{','.join(sorted(items) if is_set else items)}]"
    if isinstance(value, float) and value.is_integer():
        value = int(Decimal(repr(value)))
    if isinstance(value, str):
        value = canonical_string(value, {schema.get("format") for schema in schemas if allows(schema, "string")})
    return json.dumps(value)


def canonical_object(value: dict[str, Any], schemas: list[dict[str, Any]]) -> str:
    records = [schema for schema in schemas if allows(schema, "object") and has_room_for(schema, value)]
    members = []
    for name in sorted(value):
        fields = [schema.get("properties", {}).get(name, schema.get("additionalProperties")) for schema in records]
        text = canonical_text(value[name], fields)
        # Defaults are left out, not filled in: a version that adds an optional argument keeps its old keys.
        if not fields or not all(is_default(text, field) for field in fields):
            members.append(f"{json.dumps(name)}:{text}")
    return f"{{{','.join(members)}}}"


def canonical_string(text: str, formats: set[str | None]) -> str:
    if formats == {"uuid"}:
        return text.lower()
    if formats == {"date-time"}:
        with contextlib.suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(text)
            return (moment.astimezone(UTC) if moment.tzinfo else moment).isoformat()
    return text


def alternatives(schemas: list[Any]) -> Iterator[dict[str, Any]]:
    for schema in schemas:
        if not isinstance(schema, dict):
            yield {}
        elif "anyOf" in schema:
            yield from alternatives(schema["anyOf"])
        else:
            yield schema


def allows(schema: dict[str, Any], json_type: str) -> bool:
    return json_type in schema.get("type", json_type)


def has_room_for(schema: dict[str, Any], value: dict[str, Any]) -> bool:
    known = schema.get("additionalProperties") is not False or value.keys() <= schema.get("properties", {}).keys()
    return known and all(name in value for name in schema.get("required", ()))


def item_schema(array: dict[str, Any], index: int) -> Any:
    fixed = array.get("prefixItems", ())
    return fixed[index] if index < len(fixed) else array.get("items")


def is_default(text: str, field: Any) -> bool:
    return isinstance(field, dict) and "default" in field and text == canonical_text(field["default"], [field])
