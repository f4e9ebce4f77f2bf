"""The audit log, and the downloads for an auditor."""

from typing import Any

from django import forms
from django.conf import settings
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from access.errors import BadInput
from access.models import Role
from agentops.web.bundle_export import bundle_response
from agentops.web.forms.reading import cleaned
from agentops.web.requests import Request, query_number
from agentops.web.streaming import attachment, stream_for
from runs.audit import log, sealing
from runs.audit.keys import signing_key
from runs.audit.signatures import public_hex
from runs.views.changes import page_of


class SearchForm(forms.Form):
    words = forms.CharField(required=False)
    person = forms.CharField(required=False)
    action = forms.CharField(required=False)
    since = forms.DateField(required=False)
    until = forms.DateField(required=False)


def _wanted(request: Request) -> log.Wanted:
    request.actor.require(Role.ADMIN, "read the audit log")
    return log.Wanted(**cleaned(SearchForm(request.GET)))


@require_safe
def audit_page(request: Request) -> HttpResponse:
    context: dict[str, Any] = {"typed": request.GET.dict()}
    try:
        context["changes"] = page_of(log.search(request.actor, _wanted(request)), query_number(request, "before"))
        context["public_key"] = public_hex(signing_key())
    except BadInput as refusal:
        context["refusal"] = str(refusal)
    context |= {"last_seal": sealing.last_seal(request.actor), "scheduled": bool(settings.AGENTOPS_SEAL_DIR)}
    return render(request, "admin/audit.html", context, status=200 if "changes" in context else 400)


@require_safe
def export(request: Request) -> HttpResponseBase:
    form = request.GET.get("format", "csv")
    chunks = stream_for(request, log.export(request.actor, _wanted(request), form))
    headers = {"Content-Disposition": f'attachment; filename="audit-log.{form}"'}
    return StreamingHttpResponse(chunks, content_type=log.FORMATS[form], headers=headers)


@require_safe
def seal(request: Request) -> HttpResponseBase:
    sealing.note_seal(request.actor, content := sealing.make_seal(request.actor))
    return attachment(request, iter([content]), len(content), f"{request.actor.workspace.slug}.seal")


@require_safe
def bundle(request: Request, run_id: str) -> HttpResponseBase:
    return bundle_response(request, request.actor, run_id)
