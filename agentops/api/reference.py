"""The schema as a file, and as a page. Neither holds anything of a workspace."""

from dataclasses import dataclass

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from agentops.api.endpoints import ENDPOINTS, PREFIX, Endpoint
from agentops.api.schema import Schema, document, resolved
from agentops.presenting import encode


@dataclass(frozen=True)
class Field:
    name: str
    kind: str
    required: bool
    words: str


@login_not_required
@require_safe
def schema_file(request: HttpRequest) -> HttpResponse:
    return HttpResponse(encode(document()), "application/json")


@require_safe
def reference_page(request: HttpRequest) -> HttpResponse:
    areas: dict[str, list[tuple[Endpoint, dict[str, list[Field]]]]] = {}
    for one in ENDPOINTS:
        areas.setdefault(one.area, []).append((one, _parts(one)))
    return render(request, "api/reference.html", {"areas": areas, "base": request.build_absolute_uri(PREFIX)})


def _parts(one: Endpoint) -> dict[str, list[Field]]:
    operation = document()["paths"][PREFIX + one.path][one.method.lower()]
    query = [it for it in operation["parameters"] if it["in"] == "query"]
    body, answer = (
        part.get("content", {}).get("application/json", {}).get("schema", {})
        for part in (operation.get("requestBody", {}), next(iter(operation["responses"].values())))
    )
    parts = {"Query": [_field(it["name"], it["schema"], it["required"]) for it in query], "Body": _fields(body)}
    rows = answer.get("items") or _resolved(answer).get("properties", {}).get("items", {}).get("items")
    heading = "Answer" if not rows else "Each of the list" if "items" in answer else "Each of the page's items"
    parts[heading] = [Field(it.name, it.kind, False, it.words) for it in _fields(rows or answer)]
    return {title: fields for title, fields in parts.items() if fields}


def _resolved(schema: Schema) -> Schema:
    return resolved(schema, document()["components"]["schemas"])


def _fields(schema: Schema) -> list[Field]:
    whole = _resolved(schema)
    return [_field(name, it, name in whole.get("required", ())) for name, it in whole.get("properties", {}).items()]


def _field(name: str, schema: Schema, required: bool) -> Field:
    described = next((it["description"] for it in (schema, *schema.get("anyOf", ())) if "description" in it), "")
    default = f" Default: {encode(schema['default']).decode()}." if schema.get("default") else ""
    return Field(name, _kind(schema), required, (described + default).strip())


def _kind(schema: Schema) -> str:
    if "anyOf" in schema:
        return " or ".join(map(_kind, schema["anyOf"]))
    if "$ref" in schema:
        return "{" + ", ".join(_resolved(schema).get("properties", ())) + "}"
    if "enum" in schema:
        return " | ".join(str(option) or '""' for option in schema["enum"])
    if schema.get("type") == "array":
        return f"list of {_kind(schema.get('items') or {})}"
    return str(schema.get("format") or schema.get("type") or "any")
