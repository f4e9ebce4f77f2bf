"""Single sign-on against a real provider on loopback."""

import socket

import pytest
import requests
from django.test import Client
from joserfc.jwk import OctKey, RSAKey

from access import invitations, members, sso
from access.actors import Actor
from access.errors import BadInput, Conflict
from access.models import Role, User
from access.workspaces import create_workspace
from agentops.web import sessions
from tests.support.identity_provider import CLIENT_ID, CLIENT_SECRET, identity_provider
from tests.web.site import Page, client_for

# They are about the provider, which is built on Authlib too.
pytestmark = pytest.mark.filterwarnings("ignore::authlib.deprecate.AuthlibDeprecationWarning")


def answer(provider, leaving, subject, **claims):
    """The address to which the provider sends the browser back."""
    provider.person = {"sub": subject, **claims}
    url = Page(leaving).link(id="provider")
    assert "code_challenge_method=S256" in url
    return requests.get(url, allow_redirects=False, timeout=10).headers["Location"]


def sign_in(provider, subject, client=None, **claims):
    client = client or Client()
    return client.get(answer(provider, client.post("/sso/", {"next": "/runs/"}), subject, **claims))


@pytest.fixture(scope="module")
def running_provider():
    with identity_provider() as provider:
        yield provider


@pytest.fixture
def provider(running_provider, admin, settings, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    settings.AGENTOPS_OIDC_ISSUER = running_provider.url
    settings.AGENTOPS_OIDC_CLIENT_ID, settings.AGENTOPS_OIDC_CLIENT_SECRET = CLIENT_ID, CLIENT_SECRET
    running_provider.forged, running_provider.signer = {}, None
    sso.allow_domain(admin, "Example.com", Role.OPERATOR)
    return running_provider


ADA = {"email": "ada@example.com", "email_verified": True}


def test_a_verified_address_admits_a_newcomer_who_is_then_known_by_subject(admin, provider, client):
    assert sign_in(provider, "s1", client, **ADA).url == "/runs/"
    assert "ada@example.com Operator in Default" in Page(client.get("/")).text
    assert sign_in(provider, "s1", email="renamed@example.org").status_code == 302
    assert User.objects.count() == 1
    assert sign_in(provider, "s2", **ADA).status_code == 302
    assert User.objects.count() == 2
    for claims in ({"email_verified": False}, {"email_verified": "false"}, {"email": "ada@notexample.com"}):
        assert "no account here" in Page(sign_in(provider, "s3", **ADA | claims), 403).text
    members.remove_member(admin, "ada@example.com")
    sign_in(provider, "s1", client, **ADA)
    assert client.get("/").status_code == 403

    with pytest.raises(Conflict):
        sso.allow_domain(Actor(create_workspace(admin, "other"), Role.ADMIN, "cli"), "example.com", Role.REVIEWER)
    with pytest.raises(BadInput):
        sso.allow_domain(admin, "example.com", Role.ADMIN)


def test_an_id_token_that_fails_any_check_signs_nobody_in(provider):
    wrong = [{"nonce": "other"}, {"nonce": None}, {"aud": "other"}, {"aud": ["other"], "azp": "agentops"}]
    for provider.forged in [*wrong, {"iss": "http://127.0.0.1"}, {"exp": 1}]:
        assert "failed its checks" in Page(sign_in(provider, "s1", **ADA), 403).text, provider.forged
    provider.forged = {}
    for provider.signer in (RSAKey.generate_key(), OctKey.generate_key()):
        assert "failed its checks" in Page(sign_in(provider, "s1", **ADA), 403).text
    assert not User.objects.exists()
    # Without an address in the token, the provider is asked for it.
    provider.signer, provider.forged = None, {"email": None}
    assert sign_in(provider, "s1", **ADA).status_code == 302


def test_an_answer_counts_once_and_only_in_the_browser_that_asked(provider, client):
    back = answer(provider, client.post("/sso/"), "s1", **ADA)
    elsewhere = Client()
    assert elsewhere.get(back).status_code == 403
    elsewhere.post("/sso/")
    assert "not started in this browser" in Page(elsewhere.get(back), 403).text
    assert [client.get(back).status_code for _ in range(2)] == [302, 403]


def test_a_provider_that_is_down_or_misnamed_gets_a_clear_page(provider, client, settings):
    back = answer(provider, client.post("/sso/"), "s1", **ADA)
    settings.AGENTOPS_OIDC_ISSUER += "/"
    assert "calls itself" in Page(Client().post("/sso/"), 502).text
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        settings.AGENTOPS_OIDC_ISSUER = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        for response in (client.get(back), client.post("/sso/")):
            assert "does not answer" in Page(response, 502).text


def test_without_passwords_an_invitation_leads_through_the_provider(admin, provider, client, settings):
    settings.AGENTOPS_OIDC_ONLY = True
    link = f"/join/{invitations.invite(admin, 'Guest', Role.ADMIN)[1]}/"
    for path in ("/sign-in/", link):
        assert not Page(client.get(path)).all("input", type="password")
        assert "switched off" in Page(client.post(path, {"username": "a", "password": "b"}), 403).text
    client.get(answer(provider, client.post(link, {"sso": ""}), "guest"))
    assert Page(client.get("/admin/members/")).all("input", name="domain", value="example.com")
    assert [client.get(path).status_code for path in (link, "/password/")] == [403, 403]


def test_an_existing_account_is_connected_only_just_after_signing_in(admin, provider, monkeypatch):
    olive = client_for(admin, "olive")
    assert olive.post("/sso/", {"connect": ""}).status_code == 403
    monkeypatch.setattr(sessions, "FRESH_SECONDS", float("inf"))
    assert olive.get(answer(provider, olive.post("/sso/", {"connect": ""}), "s9")).url == "/"
    later = Client()
    sign_in(provider, "s9", later)
    assert "olive Operator in Default" in Page(later.get("/")).text
    otto = client_for(admin, "otto")
    assert otto.get(answer(provider, otto.post("/sso/", {"connect": ""}), "s9")).status_code == 409
