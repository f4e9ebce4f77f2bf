"""Serving an operation: the token, the rate, the role, the input, and the answer or the error."""

from collections.abc import Sequence
from typing import Any

import msgspec
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from rest_framework import exceptions
from rest_framework.authentication import BaseAuthentication
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle
from rest_framework.views import APIView

from access.actors import Actor
from access.errors import BadInput, Denied, Refusal
from access.tokens import actor_for_token
from agentops.api import idempotency, limiting
from agentops.api.endpoints import Endpoint
from agentops.api.errors import problem
from agentops.presenting import encode
from agentops.web.errors import status_of
from evidence.clearance import current_reader

NO_TOKEN = "Send a token from `agentops token` as `Authorization: Bearer TOKEN`."


def bearer(header: str) -> Actor:
    scheme, _, token = header.strip().partition(" ")
    if scheme.lower() != "bearer" or not token:
        raise Denied(NO_TOKEN)
    return actor_for_token(token.strip())


class BearerToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, Actor]:
        try:
            actor = bearer(request.headers.get("Authorization", ""))
        except Denied as refusal:
            raise exceptions.AuthenticationFailed(str(refusal)) from None
        current_reader().become(actor)
        return None, actor

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class TokenRate(BaseThrottle):
    def allow_request(self, request: Request, view: APIView) -> bool:
        self._seconds = limiting.seconds_to_wait(_actor(request))
        return not self._seconds

    def wait(self) -> float:
        return self._seconds


class RoleAndScope(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        if found := view.endpoint_for(request):
            _actor(request).require_scope(found.scope)
            _actor(request).require(found.role, "call this")
        return True


class OneForm(BaseContentNegotiation):
    """Each operation has one form of answer, whatever `Accept` says."""

    def select_renderer(self, request: Request, renderers: Any, format_suffix: Any = None) -> Any:
        return None, ""


class Operations(APIView):
    """Those of one path."""

    authentication_classes = [BearerToken]
    permission_classes = [RoleAndScope]
    throttle_classes = [TokenRate]
    content_negotiation_class = OneForm
    endpoints: Sequence[Endpoint] = ()

    def endpoint_for(self, request: Request) -> Endpoint | None:
        method = "GET" if request.method == "HEAD" else request.method
        return next((one for one in self.endpoints if one.method == method), None)

    @property
    def allowed_methods(self) -> list[str]:
        return [one.method for one in self.endpoints]

    def serve(self, request: Request, **in_path: Any) -> HttpResponseBase:
        if (found := self.endpoint_for(request)) is None:
            raise exceptions.MethodNotAllowed(request.method or "")
        actor, given = _actor(request), _inputs(found, request)
        header = request.headers.get("Idempotency-Key") if found.method != "GET" and not found.takes else None
        key = "" if header is None else idempotency.checked_key(actor, header)
        given |= {name: value for name, value in (("key", key), ("request", request._request)) if name in found.types}

        def answer() -> Any:
            value = found.function(actor, **in_path, **given)
            if isinstance(value, HttpResponseBase):
                return value
            return HttpResponse(encode(value), "application/json", found.status)

        if not key:
            response: HttpResponseBase = answer()
            return response
        asked = actor.workspace.digest(f"{request.method} {request.get_full_path()} ".encode() + request.body)
        return idempotency.once(actor, key, asked.hex(), answer)

    get = post = put = patch = delete = head = options = serve  # type: ignore[assignment]

    def handle_exception(self, exc: Exception) -> Any:
        if isinstance(exc, Refusal):
            return problem(status_of(exc), str(exc))
        if isinstance(exc, exceptions.Throttled):
            wait = str(vars(exc)["wait"])
            return problem(429, f"This token has made too many requests. Try again in {wait} s.", Retry_After=wait)
        if isinstance(exc, exceptions.AuthenticationFailed):
            return problem(401, str(exc.detail), WWW_Authenticate="Bearer")
        if isinstance(exc, exceptions.APIException):
            return problem(exc.status_code, str(exc.detail))
        raise exc


def view_of(endpoints: Sequence[Endpoint]) -> Any:
    return login_not_required(Operations.as_view(endpoints=endpoints))


@login_not_required
def no_such_route(request: HttpRequest, rest: str) -> HttpResponse:
    hint = "Each path ends in a slash." if not rest.endswith("/") else "/api/v1/openapi.json lists them."
    return problem(404, f"The API has no such path. {hint}")


def _actor(request: Request) -> Actor:
    assert isinstance(request.auth, Actor)
    return request.auth


def _inputs(found: Endpoint, request: Request) -> dict[str, Any]:
    given: dict[str, Any] = {}
    try:
        if kind := found.types.get("query"):
            if repeated := [name for name, values in request.query_params.lists() if len(values) > 1]:
                raise BadInput(f"The query gives {repeated[0]!r:.40} more than once.")
            given["query"] = msgspec.convert(request.query_params.dict(), kind, strict=False)
        elif request.query_params:
            raise BadInput(f"This operation takes no query, and was given {next(iter(request.query_params))!r:.40}.")
    except msgspec.ValidationError as error:
        raise BadInput(f"The query cannot be used: {error}.") from None
    try:
        if kind := found.types.get("body"):
            # Whatever the Content-Type says: curl's default one is a form's, and no cookie counts here.
            given["body"] = msgspec.json.decode(request.body.removeprefix(b"\xef\xbb\xbf").strip() or b"{}", type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadInput(f"The body cannot be used: {error}.") from None
    return given
