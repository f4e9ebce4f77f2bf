"""Runs as files: transcripts in, and message lists and audit bundles out."""

from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import Annotated

from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse
from msgspec import Meta, Struct

from access.actors import Actor
from access.errors import BadInput
from access.models import Role
from agentops.api.endpoints import endpoint
from agentops.api.shapes import Input
from agentops.presenting.runs import RunJson, run_json
from agentops.web.bundle_export import bundle_response
from agentops.web.streaming import stream_for
from runs.ingest.exporting import export_messages
from runs.ingest.importing import import_file


class Naming(Input):
    name: Annotated[str, Meta(min_length=1, max_length=200, description="The run's title.")] = "upload"


class Outcome(Struct):
    name: str
    run: RunJson | None
    created: bool
    warnings: list[str]
    refusal: str | None


class Outcomes(Struct):
    items: list[Outcome]


@endpoint("POST imports/", Role.OPERATOR, scope="ingest", takes="application/octet-stream")
def import_transcripts(actor: Actor, query: Naming, request: HttpRequest) -> Outcomes:
    """Import the transcript or the archive that is the body.

    The same content again gives the same run. Each member of an archive succeeds or fails alone.
    """
    with TemporaryFile() as file:
        copyfileobj(request, file)
        found = list(import_file(actor, query.name, file))
    if found and not any(one.imported for one in found):
        raise BadInput(found[0].refusal)
    return Outcomes(
        [
            Outcome(one.name, run_json(made.run), made.created, made.warnings, None)
            if (made := one.imported)
            else Outcome(one.name, None, False, [], one.refusal)
            for one in found
        ]
    )


@endpoint("GET runs/{run}/messages/", Role.REVIEWER, gives=("application/json",))
def get_messages(actor: Actor, run: str, request: HttpRequest) -> HttpResponseBase:
    """The run's whole history as an OpenAI-style message list."""
    return StreamingHttpResponse(stream_for(request, export_messages(actor, run)), content_type="application/json")


@endpoint("GET runs/{run}/bundle/", Role.ADMIN, gives=("application/octet-stream",))
def get_bundle(actor: Actor, run: str, request: HttpRequest) -> HttpResponseBase:
    """The run's audit bundle, which `agentops verify` checks on any machine."""
    return bundle_response(request, actor, run)
