"""The health page, and the metrics that Prometheus scrapes."""

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_safe
from prometheus_client.exposition import choose_encoder

from access.errors import Denied
from access.models import Role, Workspace
from agentops.api import limiting
from agentops.api.errors import problem
from agentops.api.views import bearer
from agentops.readiness import readiness
from agentops.web.requests import Request
from runs.monitoring.health import health_of
from runs.monitoring.metrics import Metrics


@require_safe
def health_page(request: Request) -> HttpResponse:
    return render(request, "admin/health.html", {"health": health_of(request.actor, readiness)})


@login_not_required
@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    """The install's own token sees every workspace, and an admin's token sees its own."""
    header, workspaces = request.headers.get("Authorization", ""), Workspace.objects.all()
    if not (
        settings.AGENTOPS_METRICS_TOKEN and constant_time_compare(header, f"Bearer {settings.AGENTOPS_METRICS_TOKEN}")
    ):
        try:
            actor = bearer(header)
        except Denied as refusal:
            return problem(401, f"{refusal} AGENTOPS_METRICS_TOKEN also works here.", WWW_Authenticate="Bearer")
        try:
            actor.require_scope("read")
            actor.require(Role.ADMIN, "read the metrics")
        except Denied as refusal:
            return problem(403, str(refusal))
        if wait := limiting.seconds_to_wait(actor):
            return problem(429, f"This token has made too many requests. Try again in {wait} s.", Retry_After=str(wait))
        workspaces = workspaces.filter(pk=actor.workspace.pk)
    encode, content_type = choose_encoder("")
    return HttpResponse(encode(Metrics(workspaces, readiness())), content_type)
