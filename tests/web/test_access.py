"""Every page, API route and WebSocket, tried as everyone. Each area states its rules in tests/web/routes/."""

import re
from typing import NamedTuple

import pytest
from django.test import Client
from django.urls import path as route
from django.urls import resolve

from access.actors import Actor
from access.models import Membership, Role, Workspace
from agentops.api.endpoints import ENDPOINTS
from agentops.web import routing, urls
from tests.support.agents import call
from tests.web.routes import Routes, every_route, route_names
from tests.web.site import Page, client_for, run_in_doubt
from tests.web.test_asgi import OURS, connection, play


class Rule(NamedTuple):
    method: str
    least: Role
    # Whether its address names something of one workspace.
    of_one_workspace: bool


RULES = {
    "shared": Rule("get", Role.REVIEWER, False),
    "reads": Rule("get", Role.REVIEWER, True),
    "forms": Rule("get", Role.OPERATOR, False),
    "admin_pages": Rule("get", Role.ADMIN, False),
    "admin_reads": Rule("get", Role.ADMIN, True),
    "corrections": Rule("post", Role.REVIEWER, True),
    "shared_writes": Rule("post", Role.OPERATOR, False),
    "writes": Rule("post", Role.OPERATOR, True),
    "admin_shared_writes": Rule("post", Role.ADMIN, False),
    "admin_writes": Rule("post", Role.ADMIN, True),
}


@pytest.fixture
def run(lab):
    return run_in_doubt(lab, call("note", kind="constraint", text="Pay once."))


@pytest.fixture
def routes(lab, run):
    return every_route(lab, run)


@pytest.fixture
def visitors(admin):
    other = Actor(Workspace.objects.create(slug="other", name="Other"), Role.ADMIN, "cli")
    everyone = {role: client_for(admin, f"the-{role}", role) for role in Role}
    everyone |= {"anonymous": Client(), "stranger": client_for(other, "sam", Role.ADMIN)}
    everyone["former"] = client_for(admin, "fay", Role.ADMIN)
    Membership.objects.filter(user__username="fay").delete()
    return everyone


def ruled(routes):
    return [(path, rule) for kind, rule in RULES.items() for path in getattr(routes, kind)]


def may(role, rule):
    return Role.values.index(role) >= Role.values.index(rule.least)


def send(client, routes, method, path, **options):
    return client.post(path, routes.posted[path]) if method == "post" else client.get(path, **options)


def unruled(routes, patterns, sockets):
    stated = {resolve(path.partition("?")[0]).url_name for path in [*routes.public, *dict(ruled(routes))]}
    stated |= {one.name for one in sockets for path in routes.sockets if one.resolve(path[1:])}
    # tests/api/test_access.py does the same for these, with tokens.
    stated |= {f"api.{one.name}" for one in ENDPOINTS}
    return set(route_names([*patterns, *sockets])) - stated


def test_each_route_has_a_rule_and_each_visitor_gets_what_it_says(lab, run, routes, visitors):
    assert unruled(routes, urls.urlpatterns, routing.SOCKETS) == set()

    for path, rule in ruled(routes):
        for method in ("get", "post"):
            assert send(visitors["anonymous"], routes, method, path).url.startswith("/sign-in/?next="), path
            assert send(visitors["former"], routes, method, path).status_code == 403, path
        response = send(visitors["stranger"], routes, rule.method, path)
        if rule.of_one_workspace:
            assert response.status_code == 404, path
            assert send(visitors["stranger"], routes, "post", path).status_code in (400, 404, 405), path
        elif rule.method == "get" and path not in routes.writes:
            assert not re.search(f"clerk|{run.uid}", b"".join(response).decode(errors="replace")), path
        for role in (role for role in Role if not may(role, rule)):
            assert f"You need the {rule.least} role" in Page(send(visitors[role], routes, rule.method, path), 403).text
    assert lab.fresh(run).head_seq == run.head_seq

    # Pages come first, as the changes that go through leave less to look at.
    for path, rule in ruled(routes):
        for role in (role for role in Role if may(role, rule)):
            status = send(visitors[role], routes, rule.method, path, follow=True).status_code
            assert status in ((200,) if rule.method == "get" else (200, 302, 400, 404, 409)), (path, role)

    async def is_accepted(client, path):
        socket = connection("websocket", client, path, origin=OURS)
        await socket.send_input({"type": "websocket.connect"})
        answer = await socket.receive_output(10)
        await socket.send_input({"type": "websocket.disconnect", "code": 1000})
        await socket.wait(10)
        return answer["type"] == "websocket.accept"

    for path in routes.sockets:
        assert {who for who, client in visitors.items() if play(is_accepted(client, path))} == set(Role)
    assert visitors["former"].post("/sign-out/").status_code == 302


def test_a_route_without_a_rule_is_noticed():
    page, socket = route("new/", lambda request: None, name="new"), route("live/", lambda: None, name="new-socket")
    assert unruled(Routes(), [page], [socket]) == {"new", "new-socket"}


def test_no_page_offers_a_reviewer_what_they_may_not_do(admin, routes):
    reviewer = client_for(admin, "rita", Role.REVIEWER)
    kept_from_them = {path for path, rule in ruled(routes) if not may(Role.REVIEWER, rule)}
    for shown in [*routes.shared, *routes.reads]:
        if not (response := reviewer.get(shown, follow=True)).streaming:
            page = Page(response)
            assert not page.posts_to & kept_from_them, shown
            assert not [link for kept in (*routes.forms, *routes.admin_pages) for link in page.links(kept)], shown


def test_no_page_has_inline_code_or_loads_from_elsewhere(admin, routes):
    ada = client_for(admin, "ada", Role.ADMIN)
    for path in [*(path for path, rule in ruled(routes) if rule.method == "get"), "/sign-in/", "/nowhere/"]:
        response = ada.get(path, follow=True)
        assert "default-src 'none'; script-src 'self'; style-src 'self'" in response["Content-Security-Policy"]
        assert (response["Cache-Control"].count("no-store"), response["X-Content-Type-Options"]) == (1, "nosniff")
        for tag, attributes in [] if response.streaming else Page(response, response.status_code).elements:
            assert tag != "style"
            assert not [name for name in attributes if name == "style" or name.startswith("on")]
            if tag in ("script", "link", "img"):
                assert (attributes.get("src") or attributes["href"]).startswith("/static/")
