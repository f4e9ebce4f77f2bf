"""A run's audit bundle as a download, for the page and the API."""

from django.http import HttpRequest, HttpResponseBase

from access.actors import Actor
from agentops.web.streaming import spooled_attachment
from runs.audit.exporting import export_bundle
from runs.finding import find_run


def bundle_response(request: HttpRequest, actor: Actor, run_id: str) -> HttpResponseBase:
    run = find_run(actor, run_id)
    return spooled_attachment(request, lambda file: export_bundle(actor, run.uid, file), f"{run.uid}.zip")
