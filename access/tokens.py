"""API tokens: scoped, expiring, revocable, and shown only when they are made."""

import json
import re
import secrets
import string
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db import connections
from django.db.models import QuerySet
from django.utils import timezone

from access import audit, safeguards
from access.actors import SCOPES, Actor, live_tokens
from access.credentials import ApiToken, hashed
from access.errors import BadInput, Conflict, Denied, NotFound
from access.ids import new_id
from access.models import Role, Workspace
from access.naming import checked_title
from access.transactions import write_transaction

TOKEN = re.compile("aot_[A-Za-z0-9]{40}")
DEFAULT_DAYS = 90
MAX_DAYS = 366
# For each member, and for a workspace's services together.
MAX_LIVE_TOKENS = 100
# So that a busy token costs a write only now and then.
USE_NOTED_EVERY = timedelta(minutes=5)


def create_token(
    actor: Actor,
    name: str,
    role: Role,
    scopes: Sequence[str] = SCOPES,
    days: int = DEFAULT_DAYS,
    *,
    service: bool = False,
) -> tuple[ApiToken, str]:
    """The actor's own token, or one for a service, with its text, which cannot be had again."""
    actor.require_person("make a token")
    if service:
        actor.require(Role.ADMIN, "make a service's token")
    actor.require(role, f"make a token with the {role} role")
    name = checked_title(name, "A token's name")
    if not scopes or not set(scopes) <= set(SCOPES):
        raise BadInput(f"A token needs one or more of the scopes {', '.join(SCOPES)}, and no other.")
    if not 1 <= days <= MAX_DAYS:
        raise BadInput(f"A token lasts from 1 to {MAX_DAYS} days.")
    text = "aot_" + "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(40))
    with write_transaction():
        safeguards.touch(actor.workspace)
        membership = None if service else actor.workspace.memberships.filter(user__uid=actor.id).first()
        if not service and membership is None:
            raise Denied("Only a member can have a token of their own.")
        if live_tokens().filter(workspace=actor.workspace, membership=membership).count() >= MAX_LIVE_TOKENS:
            raise Conflict(f"There are already {MAX_LIVE_TOKENS} active tokens. Revoke one first.")
        token = ApiToken.objects.create(
            uid=new_id("tok"),
            workspace=actor.workspace,
            membership=membership,
            name=name,
            role=role,
            scopes=[scope for scope in SCOPES if scope in scopes],
            token_hash=hashed(text),
            created_by=actor.id,
            expires_at=timezone.now() + timedelta(days=days),
        )
        audit.record(actor, "token.created", token.uid, f"{name}: {role}; {', '.join(token.scopes)}; {days} days")
    return token, text


def own_tokens(actor: Actor) -> QuerySet[ApiToken]:
    return _tokens(actor).filter(membership__user__uid=actor.id)


def workspace_tokens(actor: Actor) -> QuerySet[ApiToken]:
    actor.require(Role.ADMIN, "see the workspace's tokens")
    return _tokens(actor)


def revoke_token(actor: Actor, uid: str) -> ApiToken:
    """An admin revokes any; a member, their own; a token, only itself."""
    if uid != actor.token:
        actor.require_person("revoke another token")
    within_reach = _tokens(actor) if actor.is_admin or actor.token else own_tokens(actor)
    if (token := within_reach.filter(uid=uid).first() if uid.isprintable() else None) is None:
        raise NotFound(f"There is no token {uid!r:.24} that you can revoke.")
    with write_transaction():
        safeguards.touch(actor.workspace)
        if ApiToken.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
            audit.record(actor, "token.revoked", token.uid, token.name)
        token.refresh_from_db(fields=["revoked_at"])
    return token


def actor_for_token(text: str) -> Actor:
    """Call outside a transaction: it may note the use."""
    now, stamp = timezone.now(), connections["default"].ops.adapt_datetimefield_value
    given = [stamp(now - USE_NOTED_EVERY), hashed(text), stamp(now)] if TOKEN.fullmatch(text) else None
    found: Any = given and next(iter(Workspace.objects.raw(_BY_TOKEN, given)), None)
    if not found:
        raise Denied("This token is unknown, expired or revoked.")
    if not found.use_noted:
        with write_transaction():
            ApiToken.objects.filter(uid=found.token_uid).update(last_used_at=now)
    role = min(found.token_role, found.member_role or found.token_role, key=Role.values.index)
    scopes = tuple(json.loads(found.token_scopes))
    return Actor(found, Role(role), found.user_uid or found.token_uid, scopes, found.token_uid)


# Plain SQL, as the ORM takes longer to write this query than the gateway may add to a request.
_BY_TOKEN = (
    "SELECT w.*, t.uid AS token_uid, t.role AS token_role, t.scopes AS token_scopes, t.last_used_at > %s AS use_noted,"
    " m.role AS member_role, u.uid AS user_uid FROM access_apitoken t JOIN access_workspace w ON w.id = t.workspace_id"
    " LEFT JOIN access_membership m ON m.id = t.membership_id LEFT JOIN access_user u ON u.id = m.user_id"
    " WHERE t.token_hash = %s AND t.revoked_at IS NULL AND t.expires_at > %s"
    " AND (t.membership_id IS NULL OR u.is_active)"
)


def _tokens(actor: Actor) -> QuerySet[ApiToken]:
    return ApiToken.objects.filter(workspace=actor.workspace).select_related("membership__user").order_by("-pk")
