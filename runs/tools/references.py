"""Following `$ref` within one JSON Schema. Nothing is ever fetched."""

from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

_ONE = (
    *("items", "additionalItems", "unevaluatedItems", "contains", "not", "if", "then", "else"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
)
_LISTED = ("allOf", "anyOf", "oneOf", "prefixItems")
_NAMED = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")


def with_parts(schema: dict[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    """A copy with `change` applied to each schema directly inside. A default or a property's name is no keyword."""
    changed = dict(schema)
    for key, value in schema.items():
        if key in _ONE:
            changed[key] = change(value)
        elif key in _LISTED and isinstance(value, list):
            changed[key] = [change(part) for part in value]
        elif key in _NAMED and isinstance(value, dict):
            changed[key] = {name: change(part) for name, part in value.items()}
    return changed


def target(root: Any, reference: Any) -> dict[str, Any] | bool | None:
    """The schema that a pointer such as `#/$defs/Name` leads to, by way of keywords that hold schemas; or None."""
    if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
        return None
    steps = iter(step.replace("~1", "/").replace("~0", "~") for step in unquote(reference).split("/")[1:])
    try:
        for step in steps:
            if step in _LISTED:
                root = root[step][int(next(steps))]
            elif step in _NAMED:
                root = root[step][next(steps)]
            elif step in _ONE:
                root = root[step]
            else:
                return None
    except (LookupError, TypeError, ValueError, StopIteration):
        return None
    return root if isinstance(root, dict | bool) else None


def inlined(root: dict[str, Any]) -> Any:
    """Without references. One that leads nowhere, or back into itself, allows anything."""
    done: dict[str, Any] = {}

    def inline(schema: Any) -> Any:
        if not isinstance(schema, dict):
            return schema
        own = with_parts({key: schema[key] for key in schema if key not in ("$ref", "$defs", "definitions")}, inline)
        if not isinstance(reference := schema.get("$ref"), str):
            return own
        if reference not in done:
            done[reference] = {}
            found = target(root, reference)
            done[reference] = inline(found) if isinstance(found, dict) else {}
        return done[reference] | own

    return inline(root)
