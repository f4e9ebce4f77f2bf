"""The OpenAPI document, from the operations' own types."""

from functools import cache
from importlib.metadata import version
from typing import Any

import msgspec

from agentops.api.endpoints import PREFIX, Endpoint
from agentops.api.errors import PROBLEM, Problem
from agentops.api.resources import ENDPOINTS

Schema = dict[str, Any]
_REF = "#/components/schemas/{name}"
_BYTES = {"schema": {"type": "string", "format": "binary"}}
_GIVEN = {
    "application/json": {"schema": {"type": ["object", "array"]}},
    "text/event-stream": {"schema": {"type": "object", "properties": {"data": {"type": "string"}}}},
}
_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "The same request with the same key, within a day, gets the first answer and does nothing more.",
    "schema": {"type": "string", "pattern": "^[!-~]([ -~]{0,253}[!-~])?$"},
}


@cache
def document() -> Schema:
    slots = [(one, slot) for one in ENDPOINTS for slot in _slots(one)]
    found, components = msgspec.json.schema_components(
        [Problem, *(one.types[slot] for one, slot in slots)], ref_template=_REF
    )
    schemas = dict(zip(slots, found[1:], strict=True))
    paths: dict[str, Schema] = {}
    for one in ENDPOINTS:
        own = {slot: schemas[one, slot] for slot in _slots(one)}
        paths.setdefault(PREFIX + one.path, {})[one.method.lower()] = _operation(one, own, components, found[0])
    whole = {
        "openapi": "3.1.0",
        "info": {"title": "AgentOps", "version": version("agentops-console")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }
    tidied: Schema = _with_numbers(whole)
    return tidied


def _slots(one: Endpoint) -> list[str]:
    return [slot for slot in ("query", "body", *["return"] * (not one.gives)) if slot in one.types]


def resolved(schema: Schema, components: dict[str, Schema]) -> Schema:
    return components[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def _operation(one: Endpoint, own: dict[str, Schema], components: dict[str, Schema], problem: Schema) -> Schema:
    number = {"type": "integer", "minimum": 0, "maximum": 999_999_999}
    parameters: list[Schema] = [
        {
            "name": name,
            "in": "path",
            "required": True,
            "schema": number if one.types[name] is int else {"type": "string"},
        }
        for name in one.path_names
    ]
    query = resolved(own.get("query", {}), components)
    for name, schema in query.get("properties", {}).items():
        parameters.append(
            {"name": name, "in": "query", "required": name in query["required"], "schema": _no_null(schema)}
        )
    content = {kind: _GIVEN.get(kind, _BYTES) for kind in one.gives} or {"application/json": {"schema": own["return"]}}
    operation = {
        "operationId": one.name,
        "tags": [one.area],
        "summary": one.words[0],
        "description": f"{one.words[1]} Needs the {one.role} role and the {one.scope} scope.".strip(),
        "parameters": parameters + [_KEY] * (one.method != "GET" and not one.takes),
        "responses": {
            str(one.status) if not one.gives else "2XX": {"description": "Done.", "content": content},
            "4XX": {"description": "Refused; nothing was changed.", "content": {PROBLEM: {"schema": problem}}},
        },
    }
    if "body" in own:
        required = bool(resolved(own["body"], components).get("required"))
        operation["requestBody"] = {"required": required, "content": {"application/json": {"schema": own["body"]}}}
    elif one.takes:
        operation["requestBody"] = {"required": True, "content": {one.takes: _BYTES}}
    return operation


def _no_null(schema: Schema) -> Schema:
    """A query says "none" by leaving the name out."""
    others = [option for option in schema.get("anyOf", ()) if option != {"type": "null"}]
    return others[0] if len(others) == 1 else schema


def _with_numbers(value: Any) -> Any:
    """An amount is a JSON number with its exact digits, where msgspec's schema says a string."""
    if isinstance(value, list):
        return [_with_numbers(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("format") == "decimal":
        return {"type": "number"}
    return {key: _with_numbers(item) for key, item in value.items()}
