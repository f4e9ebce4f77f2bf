"""Importing transcripts from the browser. Each file succeeds or fails alone."""

from typing import Any

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from access.models import Role
from agentops.web.requests import Request
from runs.ingest.importing import import_file
from runs.ingest.limits import MAX_FILE_BYTES


@require_http_methods(["GET", "HEAD", "POST"])
def upload(request: Request) -> HttpResponse:
    request.actor.require(Role.OPERATOR, "import a transcript")
    context: dict[str, Any] = {"most_bytes": MAX_FILE_BYTES, "most_files": settings.DATA_UPLOAD_MAX_NUMBER_FILES}
    if request.method != "POST":
        return render(request, "runs/upload.html", context)
    outcomes = [
        outcome
        for file in request.FILES.getlist("files")
        for outcome in import_file(request.actor, file.name or "upload", file)
    ]
    context.update(outcomes=outcomes, refusal="" if outcomes else "Choose at least one file.")
    status = 200 if any(outcome.imported for outcome in outcomes) else 400
    return render(request, "runs/upload.html", context, status=status)
