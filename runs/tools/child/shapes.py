"""For a type hint: its JSON schema, and how a JSON value becomes a value of that type."""

from __future__ import annotations

import dataclasses
import datetime
import enum
import inspect
import json
import types
import typing
from collections import abc
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

from .failures import Unusable
from .hints import evaluated, field_hints, namespace_of
from .results import simplified

Schema = dict[str, Any]
NO_DEFAULT: Any = inspect.Parameter.empty
NONE: Any = type(None)
JSON_TYPES = {
    NONE: "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
COLLECTIONS: dict[Any, Any] = {
    **dict.fromkeys((list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable), list),
    **dict.fromkeys((set, abc.Set, abc.MutableSet), set),
    frozenset: frozenset,
    tuple: tuple,
}


class Shape(NamedTuple):
    schema: Schema
    convert: abc.Callable[[Any], Any]


def expect(value: Any, *kinds: type) -> Any:
    if type(value) not in kinds:
        raise ValueError(f"{value!r:.80} is not of type {JSON_TYPES[kinds[0]]}")
    return value


def to_integer(value: Any) -> int:
    whole = isinstance(value, float) and value.is_integer()
    return int(to_decimal(value) if whole else expect(value, int))


def to_decimal(value: Any) -> Decimal:
    try:
        return Decimal(str(expect(value, float, int, str)))
    except InvalidOperation:
        raise ValueError(f"{value!r:.80} is not a number") from None


def from_iso(kind: Any) -> abc.Callable[[Any], Any]:
    # Python reads a final Z only from 3.11 on.
    return lambda value: kind.fromisoformat(expect(value, str).replace("Z", "+00:00"))


ANYTHING = Shape({}, lambda value: value)
SCALARS = {
    NONE: Shape({"type": "null"}, lambda value: expect(value, NONE)),
    bool: Shape({"type": "boolean"}, lambda value: expect(value, bool)),
    int: Shape({"type": "integer"}, to_integer),
    float: Shape({"type": "number"}, lambda value: float(expect(value, float, int))),
    Decimal: Shape({"type": "number"}, to_decimal),
    str: Shape({"type": "string"}, lambda value: expect(value, str)),
    bytes: Shape({"type": "string"}, lambda value: expect(value, str).encode()),
    Path: Shape({"type": "string"}, lambda value: Path(expect(value, str))),
    UUID: Shape({"type": "string", "format": "uuid"}, lambda value: UUID(expect(value, str))),
    datetime.date: Shape({"type": "string", "format": "date"}, from_iso(datetime.date)),
    datetime.datetime: Shape({"type": "string", "format": "date-time"}, from_iso(datetime.datetime)),
    datetime.time: Shape({"type": "string", "format": "time"}, from_iso(datetime.time)),
}


def shape_of(hint: Any, namespace: dict[str, Any], within: tuple[Any, ...] = ()) -> Shape:
    """`within` holds the records and aliases being described, so that one that contains itself ends."""
    hint = evaluated(hint, namespace)
    origin, members = typing.get_origin(hint) or hint, typing.get_args(hint)

    def inner(member: Any) -> Shape:
        return shape_of(member, namespace, (*within, hint))

    if hint in (NO_DEFAULT, Any, object) or isinstance(hint, typing.TypeVar):
        return ANYTHING
    if hint in within:
        return Shape({}, lambda value: shape_of(hint, namespace).convert(value))
    if origin is typing.Annotated:
        return annotated(inner(members[0]), members[1:])
    if requirement(hint):
        return inner(members[0])
    if origin in (typing.Union, getattr(types, "UnionType", typing.Union)):
        return union([inner(member) for member in members])
    if origin is typing.Literal:
        return choice(members)
    if hint is None or origin in SCALARS:
        return SCALARS[origin or NONE]
    if origin is tuple and members and members[-1] is not ...:
        return fixed_tuple([inner(member) for member in members])
    if origin in COLLECTIONS:
        return collection(COLLECTIONS[origin], inner(members[0]) if members else ANYTHING)
    if origin in (dict, abc.Mapping, abc.MutableMapping):
        return mapping(*(map(inner, members) if members else (ANYTHING, ANYTHING)))
    if isinstance(origin, type):
        return class_shape(origin, (*within, hint))
    for alias in ("__supertype__", "__value__"):  # NewType, and the `type` statement
        if hasattr(hint, alias):
            return inner(getattr(hint, alias))
    raise Unusable(f"a model cannot supply a {hint} as JSON")


def requirement(hint: Any) -> str | None:
    name = getattr(typing.get_origin(hint), "_name", None)
    return name if name in ("Required", "NotRequired", "ReadOnly") else None


def annotated(shape: Shape, notes: tuple[Any, ...]) -> Shape:
    texts = [note if isinstance(note, str) else getattr(note, "description", None) for note in notes]
    description = " ".join(text for text in texts if isinstance(text, str))
    return Shape({**shape.schema, "description": description}, shape.convert) if description else shape


def union(members: list[Shape]) -> Shape:
    def convert(value: Any) -> Any:
        errors = []
        # The value's own type first: 1 stays an int in `float | int`.
        for member in sorted(members, key=lambda member: member.schema.get("type") != JSON_TYPES[type(value)]):
            try:
                return member.convert(value)
            except (TypeError, ValueError) as error:
                errors.append(error)
        raise errors[0]

    schemas = [member.schema for member in members]
    if {} in schemas:
        return Shape({}, convert)
    if all(list(schema) == ["type"] and isinstance(schema["type"], str) for schema in schemas):
        return Shape({"type": list(dict.fromkeys(schema["type"] for schema in schemas))}, convert)
    others = [schema for schema in schemas if schema != {"type": "null"}]
    if len(others) == 1 and isinstance(others[0].get("type"), str):
        nullable = {**others[0], "type": [others[0]["type"], "null"]}
        if "enum" in nullable:
            nullable["enum"] = [*nullable["enum"], None]
        return Shape(nullable, convert)
    return Shape({"anyOf": schemas}, convert)


def choice(options: abc.Sequence[Any]) -> Shape:
    values = [option.value if isinstance(option, enum.Enum) else option for option in options]
    if not all(type(value) in JSON_TYPES for value in values):
        values = [getattr(option, "name", str(option)) for option in options]

    def convert(value: Any) -> Any:
        if value not in values:
            raise ValueError(f"{value!r:.80} is not one of {values}")
        return options[values.index(value)]

    kinds = {JSON_TYPES[type(value)] for value in values}
    return Shape({"type": kinds.pop(), "enum": values} if len(kinds) == 1 else {"enum": values}, convert)


def collection(build: Any, item: Shape) -> Shape:
    schema: Schema = {"type": "array", "items": item.schema} if item.schema else {"type": "array"}
    if build in (set, frozenset):
        schema["uniqueItems"] = True
    return Shape(schema, lambda value: build(map(item.convert, expect(value, list))))


def fixed_tuple(items: list[Shape]) -> Shape:
    def convert(value: Any) -> Any:
        if len(expect(value, list)) != len(items):
            raise ValueError(f"expected {len(items)} items, got {len(value)}")
        return tuple(item.convert(value[index]) for index, item in enumerate(items))

    sizes = {"minItems": len(items), "maxItems": len(items)}
    return Shape({"type": "array", "prefixItems": [item.schema for item in items], **sizes}, convert)


def mapping(keys: Shape, values: Shape) -> Shape:
    def convert_key(key: str) -> Any:
        return keys.convert(json.loads(key) if keys.schema.get("type") in ("integer", "number") else key)

    def convert(value: Any) -> Any:
        return {convert_key(key): values.convert(item) for key, item in expect(value, dict).items()}

    return Shape({"type": "object", **({"additionalProperties": values.schema} if values.schema else {})}, convert)


def class_shape(kind: Any, within: tuple[Any, ...]) -> Shape:
    if issubclass(kind, enum.Enum):
        return choice(list(kind))
    if hasattr(kind, "model_json_schema"):
        schema = kind.model_json_schema()
        return Shape(inlined(schema, schema.pop("$defs", {}), ()), kind.model_validate)
    if hasattr(kind, "__required_keys__"):
        hints, defaults = field_hints(kind), {}
        # __required_keys__ misses both markers when annotations are postponed.
        required = [
            name
            for name, hint in hints.items()
            if requirement(hint) == "Required"
            or (name in kind.__required_keys__ and requirement(hint) != "NotRequired")
        ]
    elif dataclasses.is_dataclass(kind) or hasattr(kind, "_fields"):
        parameters = inspect.signature(kind).parameters
        hints = {name: hint for name, hint in field_hints(kind).items() if name in parameters}
        defaults = {name: parameters[name].default for name in hints}
        for field in getattr(kind, "__dataclass_fields__", {}).values():
            if field.default_factory in (list, dict, set, tuple):
                defaults[field.name] = field.default_factory()
        required = [name for name in hints if defaults[name] is NO_DEFAULT]
    else:
        raise Unusable(f"a model cannot supply a {kind.__name__} as JSON")
    fields = {
        name: with_default(shape_of(hint, namespace_of(kind), within), defaults.get(name, NO_DEFAULT))
        for name, hint in hints.items()
    }
    shape = record(fields, required)
    return Shape(shape.schema, lambda value: kind(**shape.convert(value)))


def inlined(schema: Any, definitions: Schema, within: tuple[str, ...]) -> Any:
    """A pydantic schema without references, which would not resolve once it is nested in ours, or titles."""
    if isinstance(schema, list):
        return [inlined(item, definitions, within) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if isinstance(schema.get("$ref"), str):
        name = schema.get("$ref", "").rpartition("/")[2]
        merged = {**({} if name in within else definitions[name]), **schema, "$ref": ""}
        del merged["$ref"]
        return inlined(merged, definitions, (*within, name))
    return {
        key: item if key in ("default", "enum", "const") and "type" in schema else inlined(item, definitions, within)
        for key, item in schema.items()
        if not (key == "title" and isinstance(item, str))
    }


def record(fields: dict[str, Shape], required: list[str]) -> Shape:
    def convert(value: Any) -> dict[str, Any]:
        converted = {}
        for name, item in expect(value, dict).items():
            if name not in fields:
                raise ValueError(f"unexpected '{name}'")
            try:
                converted[name] = fields[name].convert(item)
            except (TypeError, ValueError, OverflowError) as error:
                raise ValueError(f"{name}: {error}") from None
        for name in required:
            if name not in converted:
                raise ValueError(f"'{name}' is missing")
        return converted

    schema: Schema = {"type": "object", "properties": {name: field.schema for name, field in fields.items()}}
    if required:
        schema["required"] = required
    return Shape({**schema, "additionalProperties": False}, convert)


def with_default(shape: Shape, default: Any) -> Shape:
    if default is None:
        try:
            shape.convert(None)
        except (TypeError, ValueError):
            shape = union([shape, SCALARS[NONE]])
    if default is NO_DEFAULT:
        return shape
    try:
        text = json.dumps(
            default, allow_nan=False, default=lambda v: float(v) if isinstance(v, Decimal) else simplified(v)
        )
    except (TypeError, ValueError):
        return shape
    return Shape({**shape.schema, "default": json.loads(text)}, shape.convert)
