"""What a browser's session holds: who signed in, when, and the workspace that they are in."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import rotate_token
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme

from access import sign_ins, throttle
from access.actors import NOT_A_MEMBER, Actor, actors_for
from access.errors import Conflict, Denied
from access.models import User
from access.transactions import write_transaction
from evidence.models import Evidence
from runs.models import Run

FRESH_SECONDS = 600
BROWSER_COOKIE = "agentops_browser"
BROWSER_COOKIE_SECONDS = 180 * 24 * 3600
_WORKSPACE = "workspace"
_SIGNED_IN_AT = "signed_in_at"


def address_of(request: HttpRequest) -> str:
    """uvicorn has already put a trusted proxy's X-Forwarded-For here."""
    return str(request.META.get("REMOTE_ADDR", ""))[:64]


def absolute_url(request: HttpRequest, path: str) -> str:
    return f"{settings.AGENTOPS_PUBLIC_URL}{path}" if settings.AGENTOPS_PUBLIC_URL else request.build_absolute_uri(path)


def local_target(target: str) -> str:
    is_local = target.startswith("/") and target.isprintable() and url_has_allowed_host_and_scheme(target, None)
    return target if is_local else "/"


@contextmanager
def guarded(request: HttpRequest, way: str, name: str = "") -> Iterator[None]:
    """Around the check of a credential: throttles it, and records a denial."""
    known = request.get_signed_cookie(BROWSER_COOKIE, "", salt=BROWSER_COOKIE, max_age=BROWSER_COOKIE_SECONDS) or ""
    browser = known if name and known.partition(".")[2] == name.encode(errors="replace").hex() else ""
    with throttle.attempt(address_of(request), name, browser):
        try:
            yield
        except Denied:
            sign_ins.record_failure(f"By {way}, from {address_of(request)}", name)
            raise


def sign_in(request: HttpRequest, user: User, way: str, target: str, workspace: str = "") -> HttpResponse:
    login(request, user)
    request.session[_SIGNED_IN_AT] = time.time()
    request.session[_WORKSPACE] = workspace or next((actor.workspace.slug for actor in actors_for(user)), "")
    record(request, user, "sign_in.succeeded", f"By {way}, from")
    response = redirect(local_target(target))
    response.set_signed_cookie(
        BROWSER_COOKIE,
        f"{secrets.token_hex(8)}.{user.username.encode().hex()}",
        salt=BROWSER_COOKIE,
        max_age=BROWSER_COOKIE_SECONDS,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    return response


def record(request: HttpRequest, user: User, action: str, lead: str = "From") -> None:
    with write_transaction():
        sign_ins.record_for(user, action, f"{lead} {address_of(request)}")


def is_fresh(request: HttpRequest) -> bool:
    return bool(time.time() - request.session.get(_SIGNED_IN_AT, 0) < FRESH_SECONDS)


def switch_to(request: HttpRequest, slug: str) -> None:
    request.session[_WORKSPACE] = slug
    # A form that another tab drew for the old workspace must not act on this one.
    rotate_token(request)


def acting(request: HttpRequest, actors: list[Actor], route: dict[str, Any]) -> Actor:
    """The session's workspace, unless the address names a run or evidence in another of the member's."""
    if not actors:
        raise Denied(NOT_A_MEMBER)
    slug = request.session.get(_WORKSPACE) or actors[0].workspace.slug
    present = next((actor for actor in actors if actor.workspace.slug == slug), None)
    actor = owner_among(actors, route) or present or actors[0]
    if actor is not present:
        reads = request.method in ("GET", "HEAD")
        if present is None and not reads:
            raise Conflict("You are no longer a member of the workspace that this form was for. Nothing was changed.")
        if reads and request.headers.get("Sec-Fetch-Mode", "navigate") == "navigate":
            switch_to(request, actor.workspace.slug)
            messages.info(request, f"You are now in the workspace {actor.workspace.name}.")
    return actor


def owner_among(actors: list[Actor], route: dict[str, Any]) -> Actor | None:
    """Costs a member of one workspace no query."""
    key = route.get("run_id") or route.get("ref")
    if len(actors) < 2 or not key or not key.isprintable():
        return None
    rows = Run.objects.filter(uid=key) if "run_id" in route else Evidence.objects.filter(ref=key)
    owner = rows.values_list("workspace_id", flat=True).first()
    return next((actor for actor in actors if actor.workspace.pk == owner), None)
