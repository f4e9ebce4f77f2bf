"""Error pages, and the status that each kind of refusal gets."""

import sys

from django.db import OperationalError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string

from access.errors import BadInput, Denied, NotFound, Refusal, Throttled, Unavailable
from agentops.api.endpoints import PREFIX
from agentops.api.errors import problem

_TITLES = {
    400: "That request cannot be used",
    403: "You cannot do that",
    404: "Not found",
    409: "That cannot be done now",
    413: "That is too large",
    429: "Too many tries",
    500: "Something went wrong",
    502: "Another service failed",
    503: "The database failed",
}
_STATUSES = {BadInput: 400, Denied: 403, NotFound: 404, Throttled: 429, Unavailable: 502}
# A refusal may quote what was asked for, at any length.
_MAX_MESSAGE_CHARACTERS = 2000


def status_of(refusal: Refusal) -> int:
    """Conflicts, damaged evidence and unreadable events are all well-formed requests that the data cannot serve."""
    return next((status for kind, status in _STATUSES.items() if isinstance(refusal, kind)), 409)


def with_retry_after(response: HttpResponse, refusal: Refusal | None) -> HttpResponse:
    if isinstance(refusal, Throttled):
        response["Retry-After"] = str(refusal.seconds)
    return response


def error_page(request: HttpRequest, status: int, message: str, title: str = "") -> HttpResponse:
    if request.path.startswith(PREFIX):
        return problem(status, message)
    context = {"status": status, "title": title or _TITLES[status], "message": message[:_MAX_MESSAGE_CHARACTERS]}
    return render(request, "error.html", context, status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = "It is malformed, or names a host that is not in `AGENTOPS_ALLOWED_HOSTS`."
    return error_page(request, 400, message)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_page(request, 403, "Your role does not allow it.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_page(request, 404, "There is no page at this address.")


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    message = "Nothing was changed. Go back, reload the page and send it again. Signing in needs cookies."
    return error_page(request, 403, message, "This form has expired")


def server_error(request: HttpRequest) -> HttpResponse:
    """Rendered without the request, as the database may be what failed."""
    status, message = 500, "The cause is in the server's log."
    if isinstance(sys.exception(), OperationalError):
        status, message = 503, f"The database is down, full or too busy. Try again in a moment. {message}"
    if request.path.startswith(PREFIX):
        return problem(status, message)
    context = {"status": status, "title": _TITLES[status], "message": message}
    return HttpResponse(render_to_string("error.html", context), status=status)
