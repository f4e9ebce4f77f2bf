"""Accounts, and the one-time links that let them in before they have a password."""

import secrets
from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX, make_password
from django.db import IntegrityError
from django.utils import timezone

from access.actors import COMMAND_LINE, Actor
from access.credentials import hashed
from access.errors import BadInput, Conflict, Denied
from access.members import admit, change_member, members
from access.models import Role, SignInLink, User, Workspace
from access.naming import checked_groups, checked_username
from access.sign_ins import record_for
from access.transactions import write_transaction

FIRST_ADMIN = "admin"
LINK_LIFETIME = timedelta(hours=24)


def set_member(actor: Actor, username: str, role: Role, groups: Sequence[str] | None = None) -> User:
    """Changes a member's role and, if given, groups. Only the command line can also add someone unasked."""
    if members(actor).filter(user__username=checked_username(username)).exists():
        return change_member(actor, username, role, groups).user
    if actor.id != COMMAND_LINE:
        raise Denied("People join by invitation. Send them one.")
    with write_transaction():
        user = User.objects.filter(username=username).first() or User.objects.create_user(username)
        admit(actor.id, actor.workspace, user, role, checked_groups(groups or ()), "from the command line")
    return user


def new_account(username: str, password_hash: str = "") -> User:
    """For someone who joins by themselves. Call inside a transaction."""
    if not checked_username(username).isascii():
        raise BadInput("Use ASCII letters in the name, so that it cannot pass for another.")
    taken = Conflict(f"The name {username} is taken. If it is yours, sign in first.")
    # `serve` makes the first admin by name.
    if username.lower() == FIRST_ADMIN or User.objects.filter(username__iexact=username).exists():
        raise taken
    try:
        return User.objects.create(username=username, password=password_hash or make_password(None))
    except IntegrityError:
        raise taken from None


def admin_can_sign_in(workspace: Workspace) -> bool:
    """Without a link: by single sign-on, or by a password where those are allowed."""
    admins = workspace.memberships.filter(role=Role.ADMIN, user__is_active=True)
    if admins.filter(user__identities__issuer=settings.AGENTOPS_OIDC_ISSUER).exists():
        return True
    with_password = admins.exclude(user__password__startswith=UNUSABLE_PASSWORD_PREFIX)
    return not settings.AGENTOPS_OIDC_ONLY and with_password.exists()


def new_sign_in_token(user: User) -> str:
    """For the command line alone: the link opens all of the account's workspaces, so no admin of one may have it."""
    token = secrets.token_urlsafe(24)
    now = timezone.now()
    with write_transaction():
        SignInLink.objects.filter(expires_at__lt=now).delete()
        SignInLink.objects.create(user=user, token_hash=hashed(token), expires_at=now + LINK_LIFETIME)
        record_for(user, "sign_in.link_made", "", by=COMMAND_LINE)
    return token


def redeem_sign_in_token(token: str) -> User:
    live = SignInLink.objects.filter(token_hash=hashed(token), expires_at__gt=timezone.now(), user__is_active=True)
    link = live.select_related("user").first()
    if link is not None:
        with write_transaction():
            if live.delete()[0]:
                return link.user
    raise Denied("This sign-in link has been used or has expired. `agentops user NAME` prints a new one.")


def revoke_sign_in_tokens(user: User) -> None:
    with write_transaction():
        SignInLink.objects.filter(user=user).delete()
