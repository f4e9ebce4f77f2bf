"""The JSON Schema that a result must meet."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from runs.agents.wording import fault_at

# Every request of the run carries it.
MAX_CONTRACT_CHARACTERS = 20_000
_TEXTS = {"type": "array", "items": {"type": "string"}}
_VALUE = {"type": ["number", "string", "null"]}
_DEFAULT_FIELDS = {
    "metric": {"type": "string"},
    "period": {"type": "string"},
    "current_value": _VALUE,
    "comparison_value": _VALUE,
    "explanation": {"type": "string", "minLength": 1},
    "confidence": {"enum": ["high", "medium", "low"]},
    "source_refs": {**_TEXTS, "minItems": 1, "description": "The ev_ references of the tool results it rests on."},
    "unresolved_issues": _TEXTS,
    "requested_decisions": _TEXTS,
}
DEFAULT_CONTRACT = {
    "type": "object",
    "properties": _DEFAULT_FIELDS,
    "required": list(_DEFAULT_FIELDS),
    "additionalProperties": False,
}


def read_contract(file: Path, text: str) -> dict[str, Any]:
    # Slow to import, and most agents have no contract.
    from jsonschema import Draft202012Validator, SchemaError

    if len(text) > MAX_CONTRACT_CHARACTERS:
        raise fault_at(file, None, f"a result's schema may have {MAX_CONTRACT_CHARACTERS:,} characters.")
    try:
        schema = json.loads(text)
        Draft202012Validator.check_schema(schema)
        references = list(_references(schema))
    except json.JSONDecodeError as error:
        raise fault_at(file, error.lineno, f"this is not JSON: {error.msg}.") from None
    except SchemaError as error:
        raise fault_at(file, None, f"this is not a JSON Schema: at {error.json_path}, {error.message}.") from None
    except RecursionError:
        raise fault_at(file, None, "the schema is nested too deeply.") from None
    if not isinstance(schema, dict) or schema.get("type") != "object":
        raise fault_at(file, None, 'a result is an object, so its schema needs "type": "object".')
    for reference in references:
        if not _resolves(schema, reference):
            cause = f'"$ref": {reference!r:.80} must point to a part of this file, as in "#/$defs/name".'
            raise fault_at(file, None, cause)
    return schema


def _references(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (value[key] for key in ("$ref", "$dynamicRef") if isinstance(value.get(key), str))
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _references(item)


def _resolves(schema: dict[str, Any], reference: str) -> bool:
    """Anything else would be fetched from the network, or fail in the middle of a run."""
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        Registry().resolver_with_root(DRAFT202012.create_resource(schema)).lookup(reference)
    except Unresolvable:
        return False
    return True
