"""Members, and the one-time links that let them in before they have a password."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from datetime import timedelta

from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.core.exceptions import ValidationError
from django.utils import timezone

from access.actors import Actor
from access.errors import BadInput, Denied
from access.models import Membership, Role, SignInLink, User, Workspace
from access.safeguards import touch
from access.transactions import write_transaction

FIRST_ADMIN = "admin"
GROUP_NAME = re.compile(r"[\w-]{1,40}", re.ASCII)
LINK_LIFETIME = timedelta(hours=24)


def set_member(actor: Actor, username: str, role: Role, groups: Sequence[str] | None = None) -> User:
    """Adds the user, made without a password if new, or changes their role and, if given, their groups."""
    actor.require(Role.ADMIN, "manage members")
    try:
        User._meta.get_field("username").clean(username, None)
    except ValidationError as error:
        raise BadInput(f"{username!r} cannot be a user name. {' '.join(error.messages)}") from None
    if odd := [group for group in groups or () if not GROUP_NAME.fullmatch(group)]:
        raise BadInput(f"{odd[0]!r} cannot be a group's name: use up to 40 ASCII letters, digits, _ or -.")
    changes = {"role": role} if groups is None else {"role": role, "groups": sorted(set(groups))}
    with write_transaction():
        user = User.objects.filter(username=username).first() or User.objects.create_user(username)
        Membership.objects.update_or_create(workspace=actor.workspace, user=user, defaults=changes)
        touch(actor.workspace)
    return user


def admin_has_password(workspace: Workspace) -> bool:
    admins = workspace.memberships.filter(role=Role.ADMIN, user__is_active=True)
    return admins.exclude(user__password__startswith=UNUSABLE_PASSWORD_PREFIX).exists()


def new_sign_in_token(user: User) -> str:
    token = secrets.token_urlsafe(24)
    now = timezone.now()
    with write_transaction():
        SignInLink.objects.filter(expires_at__lt=now).delete()
        SignInLink.objects.create(user=user, token_hash=_hashed(token), expires_at=now + LINK_LIFETIME)
    return token


def redeem_sign_in_token(token: str) -> User:
    live = SignInLink.objects.filter(token_hash=_hashed(token), expires_at__gt=timezone.now(), user__is_active=True)
    link = live.select_related("user").first()
    if link is not None:
        with write_transaction():
            if live.delete()[0]:
                return link.user
    raise Denied("This sign-in link has been used or has expired. `agentops user NAME` prints a new one.")


def revoke_sign_in_tokens(user: User) -> None:
    with write_transaction():
        SignInLink.objects.filter(user=user).delete()


def _hashed(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
