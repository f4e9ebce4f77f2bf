"""Importing transcripts from the browser. Each file succeeds or fails alone."""

from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from access.actors import Actor
from access.errors import BadInput
from access.models import Role
from agentops.web.requests import Request
from runs.ingest.importing import Imported, import_transcript
from runs.ingest.limits import MAX_FILE_BYTES


@dataclass(frozen=True)
class Outcome:
    name: str
    imported: Imported | None = None
    refusal: str = ""


@require_http_methods(["GET", "HEAD", "POST"])
def upload(request: Request) -> HttpResponse:
    request.actor.require(Role.OPERATOR, "import a transcript")
    context: dict[str, Any] = {"most_bytes": MAX_FILE_BYTES, "most_files": settings.DATA_UPLOAD_MAX_NUMBER_FILES}
    if request.method != "POST":
        return render(request, "runs/upload.html", context)
    outcomes = [_import(request.actor, file) for file in request.FILES.getlist("files")]
    context.update(outcomes=outcomes, refusal="" if outcomes else "Choose at least one file.")
    status = 200 if any(outcome.imported for outcome in outcomes) else 400
    return render(request, "runs/upload.html", context, status=status)


def _import(actor: Actor, file: UploadedFile) -> Outcome:
    name = file.name or "upload"
    try:
        return Outcome(name, import_transcript(actor, name, file.read()))
    except BadInput as refusal:
        return Outcome(name, refusal=str(refusal))
