"""The one form of every error: RFC 9457's, with a `code` to branch on."""

from http import HTTPStatus

from django.http import HttpResponse
from msgspec import Struct

from agentops.presenting import encode

PROBLEM = "application/problem+json"
CODES = {
    400: "bad_input",
    401: "unauthenticated",
    403: "denied",
    404: "not_found",
    405: "method_not_allowed",
    409: "conflict",
    413: "too_large",
    415: "unsupported_media_type",
    416: "range_not_satisfiable",
    422: "idempotency_key_reused",
    429: "rate_limited",
    500: "internal_error",
    503: "unavailable",
}
# A refusal may quote what was asked for, at any length.
_MOST_CHARACTERS = 2000


class Problem(Struct):
    status: int
    code: str
    title: str
    detail: str


def problem(status: int, detail: str, **headers: str) -> HttpResponse:
    shown = detail[:_MOST_CHARACTERS].encode(errors="replace").decode()
    body = encode(Problem(status, CODES.get(status, "error"), HTTPStatus(status).phrase, shown))
    return HttpResponse(
        body, PROBLEM, status, headers={name.replace("_", "-"): value for name, value in headers.items()}
    )
