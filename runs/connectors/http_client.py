"""One request to a declared HTTP endpoint."""

import codecs
import contextlib
import functools
import json
import re
from collections.abc import Iterator
from ssl import SSLContext
from typing import Any
from urllib.parse import quote, unquote, urlencode

import httpx2

from runs.connectors.calls import Call, Failure, reason, verdict_on_status
from runs.connectors.declared import Http, Place
from runs.connectors.variables import filled
from runs.tools.child import results
from runs.tools.child.wire import MAX_BODY_BYTES

CONNECT_SECONDS = 10.0
MAX_REDIRECTS = 5
# Raised before any of the request has left.
NOT_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)


def send(endpoint: Http, call: Call) -> results.Result:
    # Well inside the tool's timeout: a host that never answered leaves no doubt.
    timeout = httpx2.Timeout(None, connect=min(CONNECT_SECONDS, call.timeout_seconds / 2))
    # A client for each call: a kept connection that has gone stale would put a call in doubt, and cookies would
    # pass from run to run.
    with httpx2.Client(timeout=timeout, verify=ssl_context()) as client:
        try:
            request = build_request(client, endpoint, call)
        except (UnicodeError, httpx2.InvalidURL) as error:
            raise Failure(f"The request cannot be written: {reason(error)}.") from None
        call.enter()
        try:
            with contextlib.closing(follow(client, request)) as response:
                return outcome_of(response, call)
        except NOT_SENT as error:
            raise Failure(f"{endpoint.name} could not be reached: {reason(error)}.", "passing") from None
        except httpx2.LocalProtocolError:
            # Its message quotes the header.
            raise Failure(f"A header of {endpoint.name} holds a character that cannot be sent.") from None
        except httpx2.HTTPError as error:
            message = f"The request was sent, and its answer was lost: {reason(error)}."
            raise Failure(message, "passing" if call.effect == "read" else "in_doubt") from None


@functools.cache
def ssl_context() -> SSLContext:
    return httpx2.create_ssl_context()


def build_request(client: httpx2.Client, endpoint: Http, call: Call) -> httpx2.Request:
    def given(place: Place) -> dict[str, Any]:
        placed = {name: parameter for name, parameter in endpoint.parameters.items() if parameter.place == place}
        return {placed[name].sent_as: value for name, value in call.values.items() if name in placed}

    base = httpx2.URL(filled(endpoint.url))
    if base.scheme not in ("http", "https") or not base.host:
        raise Failure(f"The url of {endpoint.name}, {endpoint.url}, must start with http:// or https:// and a host.")
    path = re.sub(r"\{(\w+)\}", lambda found: segment(found[1], call.values[found[1]]), endpoint.path)
    prefix, _, own_query = base.raw_path.decode().partition("?")
    fixed = {name: filled(value) for name, value in endpoint.query.items()}
    query = "&".join(filter(None, [own_query, urlencode([*pairs(given("query")), *fixed.items()])]))
    target = (prefix.rstrip("/") + path if path else prefix) + (f"?{query}" if query else "")

    headers, content = httpx2.Headers(), None
    if any(parameter.place == "body" for parameter in endpoint.parameters.values()):
        is_form = endpoint.body == "form"
        content = urlencode(list(pairs(given("body")))) if is_form else json.dumps(given("body"))
        headers["Content-Type"] = "application/x-www-form-urlencoded" if is_form else results.JSON
    headers.update({name: filled(value) for name, value in endpoint.headers.items()})
    # Not for a repeatable call: the same arguments give the same key, and the server would skip the repeat.
    if call.effect in ("idempotent", "once"):
        headers[endpoint.idempotency_header] = call.idempotency_key
    url = base.copy_with(raw_path=target.encode())
    return client.build_request(endpoint.method, url, headers=headers, content=content)


def segment(name: str, value: Any) -> str:
    text = as_text(value)
    # Escaping is not enough: many servers decode a path before they route it, and some do so twice.
    if any(re.search(r"[/\\\0]|^\.{0,2}(;|$)", form) for form in (text, unquote(text))):
        raise Failure(f"{name} is one part of a path, so it cannot be empty, . or .., or hold a slash.")
    return quote(text, safe="")


def as_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value)


def pairs(values: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        yield from ((name, as_text(item)) for item in (value if isinstance(value, list) else [value]))


def follow(client: httpx2.Client, request: httpx2.Request) -> httpx2.Response:
    """Follows only redirects that keep the scheme, host, port and method."""
    response = client.send(request, stream=True)
    for _ in range(MAX_REDIRECTS):
        onward = response.next_request
        if onward is None or onward.method != request.method or origin(onward.url) != origin(request.url):
            break
        if request.method != "GET" and response.status_code not in (307, 308):
            break
        response.close()
        response = client.send(onward, stream=True)
    return response


def origin(url: httpx2.URL) -> tuple[str, str, int | None, bytes]:
    return url.scheme, url.host, url.port, url.userinfo


def outcome_of(response: httpx2.Response, call: Call) -> results.Result:
    status = response.status_code
    call.attach(status=status)
    if etag := response.headers.get("ETag"):
        call.attach(revision=etag)
    heading = f"HTTP {status} {response.reason_phrase}".strip()
    if response.next_request is not None:
        # Without its query, which may hold a signature.
        where = response.next_request.url.copy_with(userinfo=b"", query=None, fragment=None)
        if status == 303 and call.effect != "read":
            return results.from_text(f"{heading}: {where}")
        # After a 301 or 302 the request may have been carried out, as with a form.
        unsure = status in (301, 302) and call.if_unsure == "in_doubt"
        raise Failure(f"{heading}: the redirect to {where} was not followed.", "in_doubt" if unsure else "permanent")
    if response.is_success:
        body = read_body(response)
        return body if body.content else results.from_text(heading)
    if wait := response.headers.get("Retry-After"):
        heading += f" (Retry-After: {wait})"
    with contextlib.suppress(httpx2.HTTPError):
        heading += "\n" + read_body(response).content.decode(errors="replace")
    raise Failure(heading.strip(), verdict_on_status(status, call))


def read_body(response: httpx2.Response) -> results.Result:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            break
    media_type = results.media_type_in(response.headers.get("Content-Type", results.TEXT))
    if len(body) > MAX_BODY_BYTES:
        stated = response.headers.get("Content-Length", "")
        size = max(len(body), int(stated) if stated.isdigit() else 0)
        del body[MAX_BODY_BYTES:]
        return results.Result(bytes(body), results.TEXT if media_type == results.JSON else media_type, size)
    with contextlib.suppress(LookupError, ValueError):
        if (charset := response.charset_encoding) and codecs.lookup(charset).name != "utf-8":
            return results.from_bytes(results.utf8(body.decode(charset)), media_type)
    return results.Result(bytes(body), media_type)
