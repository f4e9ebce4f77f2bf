import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connections
from django.test import Client
from django.utils import timezone

from access import audit, invitations, members, tokens
from access.accounts import set_member
from access.actors import Actor, actor_for, actors_for
from access.credentials import ApiToken, Invitation
from access.errors import Denied, Refusal
from access.models import Role, User
from access.workspaces import create_workspace
from agentops.web import sockets
from tests.web.site import Page, chat, client_for, stored_evidence
from tests.web.test_asgi import Socket, do, play

AT = "/admin/members/"
NEWCOMER = {"username": "nina", "password": "a long walk home", "again": "a long walk home"}


@pytest.fixture
def boss(admin):
    return client_for(admin, "boss", Role.ADMIN)


@pytest.fixture
def other(admin):
    return Actor(create_workspace(admin, "other", "Other"), Role.ADMIN, "cli")


def invited(boss, **typed):
    page = Page(boss.post(AT, {"do": "invite", "note": "Nina", "role": "operator", "days": "7", **typed}))
    return re.search(r"/join/[\w-]+/", page.text)[0]


def test_an_invitation_admits_one_newcomer_and_survives_their_mistakes(admin, boss, client):
    link = invited(boss, groups="finance, audit")
    assert link[6:-1] not in str([*Invitation.objects.values(), *audit.entries(admin).values(), boss.get(AT).content])
    assert "operator role" in Page(client.get(link)).text
    mistakes = [({"again": "x"}, 400), ({"password": "x", "again": "x"}, 400), ({"username": "a b"}, 400)]
    mistakes += [({"username": name}, 409) for name in ("boss", "BOSS", "admin")]
    for typed, status in mistakes:
        typed = NEWCOMER | typed
        assert Page(client.post(link, typed), status).all("input", name="username", value=typed["username"])
    assert "already a member" in Page(boss.post(link), 409).text

    assert "Operator in Default" in Page(client.post(link, NEWCOMER, follow=True)).text
    assert members.members(admin).get(user__username="nina").groups == ["audit", "finance"]
    assert Client().post(link, NEWCOMER | {"username": "second"}).status_code == 403
    assert Client().post("/sign-in/", NEWCOMER).status_code == 302
    actions = [entry.action for entry in audit.entries(admin, "invitation", "member")]
    assert actions[:3] == ["member.added", "invitation.accepted", "invitation.created"]


def test_an_invitation_ends_by_revocation_by_age_and_with_its_senders_role(admin, boss, client):
    revoked = invited(boss)
    boss.post(AT, {"do": "revoke", "invitation": Invitation.objects.get().uid})
    expired = invited(boss)
    Invitation.objects.update(expires_at=timezone.now())
    assert [client.get(link).status_code for link in (revoked, expired)] == [403, 403]
    pocketed = invited(boss, role="admin")
    set_member(admin, "heir", Role.ADMIN)
    assert boss.post(AT, {"do": "change", "name": "boss", "role": "reviewer"}).url == "/"
    assert client.get(pocketed).status_code == 403


def test_an_admin_cannot_reach_an_account_of_another_workspace(boss, other):
    sam = client_for(other, "sam")
    for verb in ("change", "remove"):
        assert boss.post(AT, {"do": verb, "name": "sam", "role": "reviewer"}).status_code == 404
    theirs, _ = invitations.invite(other, "x", Role.ADMIN)
    assert boss.post(AT, {"do": "revoke", "invitation": theirs.uid}).status_code == 404
    with pytest.raises(Denied, match="invitation"):
        set_member(actor_for(boss.user), "sam", Role.REVIEWER)
    assert boss.post("/workspace/", {"workspace": "other"}).status_code == 404
    link = invited(boss)
    sam.get(link)
    assert len(actors_for(sam.user)) == 1
    assert "Operator in Default" in Page(sam.post(link, follow=True)).text


def test_the_last_admin_stays_even_when_two_remove_each_other_at_once(admin, boss):
    for verb in ("change", "remove"):
        assert "last admin" in Page(boss.post(AT, {"do": verb, "name": "boss", "role": "operator"}), 409).text
    rivals = [(actor_for(boss.user), "heir"), (actor_for(set_member(admin, "heir", Role.ADMIN)), "boss")]

    def remove(pair):
        try:
            members.remove_member(*pair)
        except Refusal:
            return "refused"
        finally:
            connections.close_all()

    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(remove, rivals)) == {None, "refused"}
    assert members.members(admin).count() == 1


def test_bad_input_is_refused_and_kept(boss):
    good = {"note": "Nina", "name": "boss", "role": "admin", "days": "7", "slug": "new"}
    for verb, name, value, status in [
        ("invite", "groups", "a b", 400),
        ("invite", "days", "31", 400),
        ("invite", "days", "9" * 5000, 400),
        ("invite", "note", "a\0", 400),
        ("change", "groups", "é", 400),
        ("rename", "name", "x" * 101, 400),
        ("create", "slug", "Not/one", 400),
        ("create", "slug", "default", 409),
    ]:
        assert Page(boss.post(AT, {**good, "do": verb, name: value}), status).all("input", name=name, value=value)
    assert boss.post(AT, {"do": "remove", "name": "\0"}).status_code == 404
    assert boss.post(AT).status_code == 400


def test_links_lead_into_ones_other_workspace_and_old_forms_do_not_follow(admin, other):
    ada = client_for(admin, "ada", Role.ADMIN, enforce_csrf_checks=True)
    run, ref = chat(other), stored_evidence(admin, b"ours")
    assert ada.get(f"/runs/{run.uid}/").status_code == 404
    set_member(other, "ada", Role.ADMIN)

    def form():
        return {"csrfmiddlewaretoken": Page(ada.get(AT)).all("input", name="csrfmiddlewaretoken")[0]["value"]}

    drawn_before = form()
    assert "now in the workspace Other" in Page(ada.get(f"/runs/{run.uid}/")).text
    assert ada.post(AT, {**drawn_before, "do": "rename", "name": "Oops"}).status_code == 403
    assert "Members of Books" in Page(ada.post(AT, {**form(), "do": "rename", "name": "Books"}, follow=True)).text
    assert "Admin in Default" in Page(ada.get(f"/evidence/{ref}/")).text
    assert "Admin in Books" in Page(ada.post("/workspace/", {**form(), "workspace": "other"}, follow=True)).text

    drawn_before = form()
    set_member(other, "heir", Role.ADMIN)
    members.remove_member(other, "ada")
    assert ada.post(AT, {**drawn_before, "do": "rename", "name": "Oops"}).status_code == 409
    made = ada.post(AT, {**form(), "do": "create", "slug": "third", "name": "Third"}, follow=True)
    assert "Admin in Third" in Page(made).text


def test_a_socket_follows_its_runs_workspace_and_ends_with_the_membership(admin, operator, other, monkeypatch):
    monkeypatch.setattr(sockets, "POLL_SECONDS", 0.01)
    set_member(other, "olive", Role.REVIEWER)
    ours, theirs = chat(admin), chat(other)

    async def listen(run, end):
        async with Socket(operator, run) as socket:
            assert "regions" in await socket.hear()
            await do(end)
            assert await socket.hear() == {"type": "websocket.close", "code": sockets.REFUSED}

    play(listen(theirs, lambda: members.remove_member(other, "olive")))
    play(listen(ours, lambda: operator.post("/sign-out/")))


def test_token_pages_show_a_token_once_and_only_to_whom_it_concerns(boss, operator):
    typed = {"name": "laptop", "role": "operator", "days": "30", "scopes": ["read"]}
    text = tokens.TOKEN.search(Page(operator.post("/tokens/", typed)).text)[0]
    assert tokens.actor_for_token(text).id == User.objects.get(username="olive").uid
    assert text not in Page(operator.get("/tokens/")).html
    assert operator.post("/tokens/", typed | {"role": "admin"}).status_code == 403
    assert Page(operator.post("/tokens/", typed | {"scopes": []}), 400).all("input", name="name", value="laptop")
    uid = ApiToken.objects.get().uid
    assert uid not in Page(boss.get("/tokens/")).text
    assert "Revoked" in Page(boss.post("/admin/tokens/", {"revoke": uid}, follow=True)).text
    service = tokens.TOKEN.search(Page(boss.post("/admin/tokens/", typed)).text)[0]
    assert tokens.actor_for_token(service).id.startswith("tok_")
