"""The audit log, and signed heads."""

from datetime import date
from typing import Annotated, Any, Literal

from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse
from msgspec import Meta

from access.actors import Actor
from access.models import Role
from agentops.api.endpoints import endpoint
from agentops.api.shapes import Input, Page, Paging
from agentops.web.streaming import attachment, stream_for
from runs.audit import log, sealing


class AuditQuery(Paging):
    q: str = ""
    person: str = ""
    action: Annotated[str, Meta(description="An action such as run.paused, or its noun.")] = ""
    since: date | None = None
    until: date | None = None


class ExportQuery(Input):
    format: Literal["csv", "jsonl"] = "jsonl"
    since: date | None = None
    until: date | None = None


@endpoint("GET audit/", Role.ADMIN)
def get_audit_log(actor: Actor, query: AuditQuery) -> Page[dict[str, Any]]:
    """The audit log, newest first."""
    found = log.search(actor, log.Wanted(query.q, query.person, query.action, query.since, query.until))
    page = list((found if query.position is None else found.filter(pk__lt=query.position))[: query.limit + 1])
    return Page(log.described(page[: query.limit]), str(page[query.limit - 1].pk) if len(page) > query.limit else None)


@endpoint("GET audit/export/", Role.ADMIN, gives=tuple(log.FORMATS.values()))
def export_audit_log(actor: Actor, query: ExportQuery, request: HttpRequest) -> HttpResponseBase:
    """The whole log, or that of some days, oldest first."""
    chunks = log.export(actor, log.Wanted(since=query.since, until=query.until), query.format)
    return StreamingHttpResponse(stream_for(request, chunks), content_type=log.FORMATS[query.format])


@endpoint("GET audit/seal/", Role.ADMIN, gives=("application/octet-stream",))
def get_seal(actor: Actor, request: HttpRequest) -> HttpResponseBase:
    """The signed heads of every run and of the audit log, to be kept elsewhere."""
    sealing.note_seal(actor, content := sealing.make_seal(actor))
    return attachment(request, iter([content]), len(content), f"{actor.workspace.slug}.seal")
