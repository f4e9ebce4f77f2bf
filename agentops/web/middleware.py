"""What holds for every page."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.deprecation import MiddlewareMixin
from whitenoise.middleware import WhiteNoiseMiddleware

from access.actors import actors_for
from access.errors import Refusal
from access.labels import Label
from agentops.web.bodies import body_limit, declared_size
from agentops.web.errors import error_page, status_of, with_retry_after
from agentops.web.requests import Request
from agentops.web.sessions import acting
from agentops.web.streaming import stream_for
from evidence.clearance import Reader, current_reader, reading_as

Handler = Callable[[HttpRequest], HttpResponseBase]

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def protect_responses(respond: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = respond(request)
        response.setdefault("Content-Security-Policy", CONTENT_SECURITY_POLICY)
        # Evidence must not outlive a sign-out, or its own erasure, in a cache.
        response.setdefault("Cache-Control", "no-store")
        return response

    return middleware


def refuse_unfit_requests(respond: Handler) -> Handler:
    """Runs before anything reads the body."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if declared_size(request.META.get("CONTENT_LENGTH")) > (limit := body_limit(request.path)):
            message = f"This page takes at most {limit // 1_000_000} MB at once. Nothing was stored."
            return error_page(request, 413, message)
        # PostgreSQL refuses a NUL in any text.
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return error_page(request, 400, "The address holds a NUL byte.")
        return respond(request)

    return middleware


class StaticFiles(WhiteNoiseMiddleware):  # type: ignore[misc]
    """WhiteNoise gives a synchronous stream, which Django warns about under ASGI."""

    def serve(self, static_file: Any, request: HttpRequest) -> HttpResponseBase:
        response = WhiteNoiseMiddleware.serve(static_file, request)
        response.streaming_content = stream_for(request, response.streaming_content)
        served: HttpResponseBase = response
        return served


class MembersOnly(MiddlewareMixin):
    """Gives each request its actor, and turns a refusal into a page."""

    def process_view(self, request: Request, view: Any, args: Any, kwargs: Any) -> HttpResponse | None:
        if getattr(view, "login_required", True):
            try:
                request.actors = actors_for(request.user)
                request.actor = acting(request, request.actors, kwargs)
            except Refusal as refusal:
                return self.process_exception(request, refusal)
        return None

    def process_exception(self, request: Request, exception: Exception) -> HttpResponse | None:
        if not isinstance(exception, Refusal):
            return None
        return with_retry_after(error_page(request, status_of(exception), str(exception)), exception)


class ReadsAsTheActor:
    """Until the request has an actor, it reads no labelled text. What it has read is logged before it is sent."""

    def __init__(self, respond: Handler) -> None:
        self._respond = respond

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        with reading_as(Reader(Label.INTERNAL)) as reader:
            response = self._respond(request)
        reader.log(request.path)
        return response

    def process_view(self, request: HttpRequest, view: Any, args: Any, kwargs: Any) -> None:
        if actor := getattr(request, "actor", None):
            current_reader().become(actor)
