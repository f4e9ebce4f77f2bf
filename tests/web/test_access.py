"""Every route, for everyone who should not get all of it. Each area declares its own in tests/web/routes/."""

import pytest
from django.urls import resolve

from access.actors import Actor
from access.models import Membership, Role, Workspace
from agentops.web import urls
from tests.support.agents import call
from tests.web.routes import every_route, route_names
from tests.web.site import Page, client_for, run_in_doubt

OPEN = {"health", "sign-in", "sign-in-link", "sign-out"}
PASSWORD = "/password/"


@pytest.fixture
def routes(lab):
    run = run_in_doubt(lab, call("note", kind="constraint", text="Pay once."))
    yield every_route(lab, run)
    assert lab.fresh(run).head_seq == run.head_seq


def post(client, routes, path):
    return client.post(path, routes.posted.get(path, {}))


def test_anonymous_visitors_are_sent_to_sign_in_from_every_route(client, routes):
    paths = [PASSWORD, *routes.posted]
    assert {resolve(path.partition("?")[0]).url_name for path in paths} == set(route_names(urls.urlpatterns)) - OPEN
    for path in paths:
        for response in (client.get(path), post(client, routes, path)):
            assert response.url.startswith("/sign-in/?next="), path


def test_a_reviewer_reads_everything_and_steers_nothing(admin, routes):
    reviewer = client_for(admin, "rita", Role.REVIEWER)
    for path in [*routes.shared, *routes.reads]:
        response = reviewer.get(path, follow=True)
        assert response.status_code == 200, path
        if not response.streaming:
            page = Page(response)
            assert not [*page.posts_to, *page.links("/start/"), *page.links("/import/"), *page.links("/compact/")], path
            assert not [link for form in routes.forms for link in page.links(form)], path
    assert {reviewer.get(path).status_code for path in routes.forms} == {403}
    for path in [*routes.writes, *routes.shared_writes]:
        assert "You need the operator role" in Page(post(reviewer, routes, path), 403).text, path


def test_an_operator_cannot_do_what_is_kept_for_admins(operator, routes):
    for path in routes.admin_writes:
        assert "You need the admin role" in Page(post(operator, routes, path), 403).text, path


def test_an_admin_of_another_workspace_finds_nothing(routes):
    other = Actor(Workspace.objects.create(slug="other", name="Other"), Role.ADMIN, "cli")
    stranger = client_for(other, "sam", Role.ADMIN)
    writes = [*routes.writes, *routes.admin_writes, *routes.corrections]
    assert {stranger.get(path).status_code for path in [*routes.reads, *writes]} == {404}
    assert {post(stranger, routes, path).status_code for path in writes} == {404}
    for path in [*routes.shared, PASSWORD]:
        assert "clerk" not in Page(stranger.get(path)).text


def test_a_former_member_can_only_sign_out(operator, routes):
    Membership.objects.all().delete()
    assert {operator.get(path).status_code for path in [*routes.shared, PASSWORD, *routes.reads]} == {403}
    writes = [*routes.writes, *routes.admin_writes, *routes.shared_writes, *routes.corrections]
    assert {post(operator, routes, path).status_code for path in writes} == {403}
    assert operator.post("/sign-out/").status_code == 302


def test_no_page_has_inline_code_or_loads_from_elsewhere(operator, routes):
    for path in [*routes.shared, PASSWORD, *routes.reads, *routes.forms, "/sign-in/", "/nowhere/"]:
        response = operator.get(path, follow=True)
        assert "default-src 'none'; script-src 'self'; style-src 'self'" in response["Content-Security-Policy"]
        assert (response["Cache-Control"].count("no-store"), response["X-Content-Type-Options"]) == (1, "nosniff")
        for tag, attributes in [] if response.streaming else Page(response, response.status_code).elements:
            assert tag != "style"
            assert not [name for name in attributes if name == "style" or name.startswith("on")]
            if tag in ("script", "link", "img"):
                assert (attributes.get("src") or attributes["href"]).startswith("/static/")
