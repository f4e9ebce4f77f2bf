import pytest
from django.db import OperationalError
from django.test import Client

from access.accounts import new_sign_in_token, set_member
from access.models import Role, Workspace
from tests.web.site import Page, client_for

PASSWORD = "a long walk home"
NEW = {"new_password1": PASSWORD, "new_password2": PASSWORD}


@pytest.fixture
def link(admin):
    return lambda: f"/sign-in/{new_sign_in_token(set_member(admin, 'ada', Role.OPERATOR))}/"


def test_a_link_signs_in_once_and_a_head_request_does_not_use_it(client, link):
    url = link()
    assert client.head(url).status_code == 200
    assert client.get("/").status_code == 302
    assert client.get(url, {"next": "/runs/?status=failed"}).url == "/runs/?status=failed"
    assert "ada" in Page(client.get("/")).text
    assert "has been used" in Page(Client().get(url), 403).text


def test_someone_signed_in_who_reopens_a_used_link_is_sent_on(client, link):
    url = link()
    client.get(url)
    assert client.get(url, {"next": "/agents/"}).url == "/agents/"


@pytest.mark.parametrize(
    "target", ["https://example.invalid/", "//example.invalid", "/\\example.invalid", "/a\nb", "x"]
)
def test_a_link_leads_only_to_this_site(client, link, target):
    assert client.get(link(), {"next": target}).url == "/"


def test_setting_a_password_ends_the_prompt_and_revokes_links(client, link):
    client.get(link())
    spare = link()
    assert "prompt-password" in Page(client.get("/")).html
    assert "too short" in Page(client.post("/password/", {"new_password1": "x", "new_password2": "x"}), 400).text
    assert "prompt-password" not in Page(client.post("/password/", NEW, follow=True)).html
    assert Client().get(spare).status_code == 403

    assert client.post("/sign-out/").url == "/sign-in/"
    assert client.get("/").status_code == 302
    wrong = Page(client.post("/sign-in/", {"username": "ada", "password": "wrong"}), 400)
    assert "do not match" in wrong.text
    assert wrong.all("input", name="username", value="ada")
    assert client.post("/sign-in/", {"username": "ada", "password": PASSWORD, "next": "/runs/"}).url == "/runs/"


def test_changing_a_password_needs_the_old_one_unless_you_came_by_a_link(client, link):
    client.get(link())
    client.post("/password/", NEW)
    assert client.post("/password/", NEW).status_code == 400
    assert client.post("/password/", {**NEW, "old_password": PASSWORD}).status_code == 302
    forgetful = Client()
    forgetful.get(link())
    assert forgetful.post("/password/", NEW).status_code == 302
    assert client.get("/").status_code == 302


def test_a_form_without_its_token_gets_our_own_page(admin):
    strict = client_for(admin, "ada", enforce_csrf_checks=True)
    assert "This form has expired" in Page(strict.post("/password/", NEW), 403).text


def test_health_needs_no_sign_in_but_needs_the_database(client, admin, monkeypatch):
    assert client.get("/healthz").content == b"ok\n"

    def down():
        raise OperationalError

    monkeypatch.setattr(Workspace.objects, "exists", down)
    assert client.get("/healthz").status_code == 503
