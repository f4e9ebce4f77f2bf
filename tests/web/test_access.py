"""Every route, for everyone who should not get all of it."""

import pytest
from django.urls import resolve

from access.actors import Actor
from access.models import Membership, Role, Workspace
from agentops.web import urls
from tests.support.agents import call
from tests.web.site import Page, client_for, run_in_doubt

OPEN = {"health", "sign-in", "sign-in-link", "sign-out"}
SHARED = ["/", "/runs/", "/agents/", "/inbox/", "/password/"]


@pytest.fixture
def routes(lab):
    run = run_in_doubt(lab, call("note", kind="constraint", text="Pay once."))
    reply, note = lab.events(run, "model_reply")[0], lab.events(run, "note")[0]
    at = f"/runs/{run.uid}/"
    prompts = [f"{at}{place}/prompt/{end}" for place in (f"events/{reply.seq}", "steps/1") for end in ("", "download/")]
    reads = [
        at,
        *(f"{at}events/{event.seq}/" for event in (reply, note, *lab.events(run, "tool_result"))),
        f"{at}steps/?step=1",
        *prompts,
    ]
    reads += ["/agents/clerk/", "/agents/clerk/versions/1/", "/agents/clerk/compare/"]
    reads += [f"/evidence/{reply.evidence}/", f"/evidence/{reply.evidence}/download/"]
    reads += [f"{at}context/", f"{at}context/?view=table", f"{at}memory/", f"{at}approvals/{reply.seq}/"]
    verbs = ("pause", "resume", "cancel", "settle", "tell", "pin", "unpin", "compact", f"events/{note.seq}/promote")
    writes = [f"{at}{verb}/" for verb in verbs] + ["/agents/clerk/start/"]
    started = lab.state(run).open_calls[0].started
    form = {"started": started, "verdict": "happened", "goal": "Go.", "endpoint": "default"}
    yield reads, writes, form | {"kind": "rule", "text": "Stop.", "ref": reply.evidence, "item": reply.seq}
    assert lab.fresh(run).head_seq == run.head_seq


def corrections(reads):
    """What a reviewer may change too."""
    return [f"{reads[1]}restore/", f"{reads[1]}correct/"]


def names(patterns):
    for pattern in patterns:
        yield from names(pattern.url_patterns) if hasattr(pattern, "url_patterns") else [pattern.name]


def test_anonymous_visitors_are_sent_to_sign_in_from_every_route(client, routes):
    reads, writes, form = routes
    paths = [*SHARED, *reads, *writes, *corrections(reads), "/import/"]
    assert {resolve(path.partition("?")[0]).url_name for path in paths} == set(names(urls.urlpatterns)) - OPEN
    for path in paths:
        for response in (client.get(path), client.post(path, form)):
            assert response.url.startswith("/sign-in/?next="), path


def test_a_reviewer_reads_everything_and_steers_nothing(admin, routes):
    reads, writes, form = routes
    reviewer = client_for(admin, "rita", Role.REVIEWER)
    for path in [*SHARED[:4], *reads]:
        response = reviewer.get(path, follow=True)
        assert response.status_code == 200, path
        if not response.streaming:
            page = Page(response)
            assert not [*page.posts_to, *page.links("/start/"), *page.links("/import/"), *page.links("/compact/")], path
    assert reviewer.get(f"{reads[0]}compact/").status_code == 403
    for path in [*writes, "/import/"]:
        assert "You need the operator role" in Page(reviewer.post(path, form), 403).text, path


def test_an_admin_of_another_workspace_finds_nothing(routes):
    reads, writes, form = routes
    other = Actor(Workspace.objects.create(slug="other", name="Other"), Role.ADMIN, "cli")
    stranger = client_for(other, "sam", Role.ADMIN)
    writes = [*writes, *corrections(reads)]
    assert {stranger.get(path).status_code for path in [*reads, *writes]} == {404}
    assert {stranger.post(path, form).status_code for path in writes} == {404}
    for path in SHARED:
        assert "clerk" not in Page(stranger.get(path)).text


def test_a_former_member_can_only_sign_out(operator, routes):
    reads, writes, form = routes
    Membership.objects.all().delete()
    assert {operator.get(path).status_code for path in [*SHARED, *reads]} == {403}
    assert {operator.post(path, form).status_code for path in [*writes, *corrections(reads)]} == {403}
    assert operator.post("/sign-out/").status_code == 302


def test_no_page_has_inline_code_or_loads_from_elsewhere(operator, routes):
    for path in [*SHARED, *routes[0], "/import/", "/agents/clerk/start/", "/sign-in/", "/nowhere/"]:
        response = operator.get(path, follow=True)
        assert "default-src 'none'; script-src 'self'; style-src 'self'" in response["Content-Security-Policy"]
        assert (response["Cache-Control"].count("no-store"), response["X-Content-Type-Options"]) == (1, "nosniff")
        for tag, attributes in [] if response.streaming else Page(response, response.status_code).elements:
            assert tag != "style"
            assert not [name for name in attributes if name == "style" or name.startswith("on")]
            if tag in ("script", "link", "img"):
                assert (attributes.get("src") or attributes["href"]).startswith("/static/")
