import re

import pytest
from django.utils import timezone

from access import audit, tokens
from access.accounts import set_member
from access.actors import Actor, actor_for, actor_names, present_role
from access.credentials import ApiToken
from access.errors import BadInput, Denied, NotFound
from access.models import Membership, Role, Workspace
from runs.review.authority import ANY_MEMBER, may_decide, require_owner
from runs.schedules.starting import authority


def test_a_service_token_acts_under_its_own_id_until_it_is_revoked(admin, django_assert_num_queries):
    workspace = admin.workspace
    token, text = tokens.create_token(admin, "ci", Role.OPERATOR, ["write", "read"], service=True)
    assert re.fullmatch("aot_[A-Za-z0-9]{40}", text)
    assert text[4:] not in str([*ApiToken.objects.values(), *audit.entries(admin).values()])
    actor = tokens.actor_for_token(text)
    assert (actor.id, actor.role, actor.scopes) == (token.uid, Role.OPERATOR, ("read", "write"))
    with django_assert_num_queries(1):
        tokens.actor_for_token(text)
    assert ApiToken.objects.get().last_used_at
    with pytest.raises(Denied, match="ingest scope"):
        actor.require_scope("ingest")
    assert authority(workspace, token.uid).role == Role.OPERATOR
    items = [((), ""), ((ANY_MEMBER,), ""), (("ci",), ""), ((), "group:finance")]
    assert [may_decide(workspace, token.uid, *item) for item in items] == [True, True, False, False]
    stranger = Actor(Workspace.objects.create(slug="other"), Role.ADMIN, "cli")
    assert present_role(stranger.workspace, token.uid) is None
    with pytest.raises(NotFound):
        tokens.revoke_token(stranger, token.uid)

    revision = Workspace.objects.get(pk=workspace.pk).revision
    assert tokens.revoke_token(admin, token.uid).state == "revoked"
    assert Workspace.objects.get(pk=workspace.pk).revision > revision
    assert not may_decide(workspace, token.uid, (), "")
    assert actor_names([token.uid])[token.uid] == "the token “ci”"
    for refused in (lambda: tokens.actor_for_token(text), lambda: authority(workspace, token.uid)):
        with pytest.raises(Denied):
            refused()
    assert [entry.action for entry in audit.entries(admin, "token")] == ["token.revoked", "token.created"]


def test_a_members_token_never_exceeds_the_member_or_its_own_role(admin):
    olive = actor_for(set_member(admin, "olive", Role.OPERATOR))
    high, low = (tokens.create_token(olive, "mine", role)[1] for role in (Role.OPERATOR, Role.REVIEWER))
    assert tokens.actor_for_token(high).id == olive.id
    for refused in (
        lambda: tokens.create_token(olive, "x", Role.ADMIN),
        lambda: tokens.create_token(olive, "x", Role.REVIEWER, service=True),
        lambda: tokens.create_token(tokens.actor_for_token(high), "x", Role.REVIEWER),
        lambda: require_owner(tokens.actor_for_token(low), (), "", "approve"),
    ):
        with pytest.raises(Denied):
            refused()
    with pytest.raises(NotFound):
        tokens.revoke_token(actor_for(set_member(admin, "otto", Role.OPERATOR)), tokens.own_tokens(olive)[0].uid)
    set_member(admin, "olive", Role.REVIEWER)
    assert tokens.actor_for_token(high).role == Role.REVIEWER
    Membership.objects.all().delete()
    set_member(admin, "olive", Role.OPERATOR)
    with pytest.raises(Denied):
        tokens.actor_for_token(high)


def test_expired_tokens_and_bad_input_are_refused(admin):
    token, text = tokens.create_token(admin, "ci", Role.ADMIN, service=True)
    ApiToken.objects.update(expires_at=timezone.now())
    assert present_role(admin.workspace, token.uid) is None
    for dead in (text, "", "\0\ud800"):
        with pytest.raises(Denied):
            tokens.actor_for_token(dead)
    for bad in ({"name": "a\0"}, {"name": " "}, {"scopes": []}, {"scopes": ["all"]}, {"days": 0}, {"days": 367}):
        with pytest.raises(BadInput):
            tokens.create_token(admin, **{"name": "ci", "role": Role.ADMIN, "service": True, **bad})
