"""A JSON Schema that a server wrote, made safe to validate with and fit to send to the model."""

import json
from typing import Any

from runs.tools import references

# Every request of a run carries it.
MAX_SCHEMA_CHARACTERS = 50_000
# How many schemas one value may have to be checked against. A few lines of references can make it billions.
MAX_BRANCHES = 2000
# With these, a reference could mean something other than a place in this schema.
DROPPED = ("$schema", "$id", "id", "$anchor", "$dynamicAnchor", "$dynamicRef", "$recursiveRef", "$recursiveAnchor")
ON_THE_SAME_VALUE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas")


def adopt(schema: Any) -> dict[str, Any]:
    """Only ever loosens it: the server checks its own arguments. Raises ValueError with the rest of a sentence."""
    from jsonschema import Draft202012Validator, SchemaError

    try:
        if len(json.dumps(schema)) > MAX_SCHEMA_CHARACTERS:
            raise ValueError(f"has more than {MAX_SCHEMA_CHARACTERS:,} characters.")
        adopted = _with_own_properties(_cleaned(schema))
        Draft202012Validator.check_schema(adopted)
        adopted = _without_dangling(adopted, adopted)
        _require_bounded(adopted, adopted)
    except SchemaError as error:
        raise ValueError(f"is not a JSON Schema: at {error.json_path}, {error.message:.200}.") from None
    except RecursionError:
        raise ValueError("is nested too deeply, or refers to itself without end.") from None
    properties = {
        name: field if isinstance(field, dict) else {} for name, field in adopted.get("properties", {}).items()
    }
    return {**adopted, "type": "object", "properties": properties}


def _cleaned(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    own = {key: value for key, value in schema.items() if key not in DROPPED}
    # A pattern is written for another dialect, and matching one can hold a worker for hours.
    if isinstance(pattern := own.pop("pattern", None), str):
        own["description"] = f"{own.get('description', '')} Must match {pattern}".strip()
    if own.pop("patternProperties", None):
        own.pop("additionalProperties", None)
        own.pop("unevaluatedProperties", None)
    # The forms of drafts 3 to 7.
    if isinstance(own.get("items"), list):
        own["prefixItems"], own["items"] = own["items"], own.pop("additionalItems", True)
    if isinstance(own.get("required"), bool):
        del own["required"]
    for flag, limit in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(own.get(flag), bool) and own.pop(flag) and limit in own:
            own[flag] = own.pop(limit)
    return references.with_parts(own, _cleaned)


def _with_own_properties(schema: Any) -> dict[str, Any]:
    """The gate and the pages look for the arguments at the top, not behind a reference."""
    if not isinstance(schema, dict):
        raise ValueError("is not a JSON object.")
    if isinstance(target := references.target(schema, schema.get("$ref")), dict):
        return target | {key: value for key, value in schema.items() if key != "$ref"}
    return schema


def _without_dangling(schema: Any, root: dict[str, Any]) -> Any:
    """What a reference to anything but a part of this schema stands for, we cannot know and never fetch."""
    if not isinstance(schema, dict):
        return schema
    own = {key: value for key, value in schema.items() if key != "$ref" or references.target(root, value) is not None}
    loosened = references.with_parts(own, lambda part: _without_dangling(part, root))
    if "oneOf" in loosened and "anyOf" not in loosened:
        # Members that have been loosened may overlap.
        loosened["anyOf"] = loosened.pop("oneOf")
    return loosened


def _require_bounded(schema: Any, root: dict[str, Any]) -> None:
    if not isinstance(schema, dict):
        return
    pending: list[Any] = [schema]
    count = 0
    while pending:
        if (count := count + 1) > MAX_BRANCHES:
            raise ValueError("refers to itself without end, or has too many branches.")
        if isinstance(one := pending.pop(), dict):
            references.with_parts({key: one[key] for key in ON_THE_SAME_VALUE if key in one}, pending.append)
            pending += [references.target(root, one["$ref"])] if "$ref" in one else []
    references.with_parts(schema, lambda part: _require_bounded(part, root))
