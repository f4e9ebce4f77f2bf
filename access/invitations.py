"""One-time links by which people join a workspace of their own accord."""

import secrets
from collections.abc import Sequence
from datetime import timedelta

from django.contrib.auth.hashers import make_password
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils import timezone

from access import audit
from access.accounts import new_account
from access.actors import Actor
from access.credentials import Invitation, hashed
from access.errors import BadInput, Conflict, Denied, NotFound
from access.ids import new_id
from access.members import admit, begin_change, described
from access.models import Role, User
from access.naming import checked_groups, checked_title
from access.safeguards import touch
from access.transactions import write_transaction

DEFAULT_DAYS = 7
MAX_DAYS = 30
MAX_OPEN = 200
_DEAD = "This invitation has been used, was revoked or has expired. Ask an admin for another."


def invite(
    actor: Actor, note: str, role: Role, groups: Sequence[str] = (), days: int = DEFAULT_DAYS
) -> tuple[Invitation, str]:
    """The invitation and the secret of its link, which cannot be had again."""
    secret, now = secrets.token_urlsafe(24), timezone.now()
    with write_transaction():
        begin_change(actor, "invite people")
        if not 1 <= days <= MAX_DAYS:
            raise BadInput(f"An invitation lasts from 1 to {MAX_DAYS} days.")
        Invitation.objects.filter(workspace=actor.workspace, expires_at__lte=now).delete()
        if open_invitations(actor).count() >= MAX_OPEN:
            raise Conflict(f"{MAX_OPEN} invitations are open already. Revoke one first.")
        made = Invitation.objects.create(
            uid=new_id("inv"),
            workspace=actor.workspace,
            note=checked_title(note, "Whom it is for"),
            role=role,
            groups=checked_groups(groups),
            token_hash=hashed(secret),
            created_by=actor.id,
            expires_at=now + timedelta(days=days),
        )
        audit.record(actor, "invitation.created", made.uid, f"For {made.note}, as {described(role, made.groups)}")
    return made, secret


def open_invitations(actor: Actor) -> QuerySet[Invitation]:
    actor.require(Role.ADMIN, "see invitations")
    return _open().filter(workspace=actor.workspace).order_by("-pk")


def revoke_invitation(actor: Actor, uid: str) -> None:
    with write_transaction():
        begin_change(actor, "revoke an invitation")
        if not (uid.isprintable() and open_invitations(actor).filter(uid=uid).delete()[0]):
            raise NotFound(f"There is no open invitation {uid!r:.24}.")
        audit.record(actor, "invitation.revoked", uid)


def find_invitation(secret: str) -> Invitation:
    return _one(_open().filter(token_hash=hashed(secret)))


def still_open(uid: str) -> Invitation:
    """For whoever has shown its secret before."""
    return _one(_open().filter(uid=uid))


def join(invitation: Invitation, user: User) -> None:
    with write_transaction():
        use_up(invitation, user)


def join_as_newcomer(invitation: Invitation, username: str, password: str) -> User:
    try:
        validate_password(password)
    except ValidationError as error:
        raise BadInput(" ".join(error.messages)) from None
    # Hashing is slow by design, so it stays outside the transaction.
    stored = make_password(password)
    with write_transaction():
        user = new_account(username, stored)
        use_up(invitation, user)
    return user


def use_up(invitation: Invitation, user: User) -> None:
    """Call inside a transaction. Of two who race for one invitation, the delete picks the winner."""
    # The workspace's row is locked first here too, as an admin's changes do.
    touch(invitation.workspace)
    if not _open().filter(pk=invitation.pk).delete()[0]:
        raise Denied(_DEAD)
    role = Role(invitation.role)
    audit.record(Actor(invitation.workspace, role, user.uid), "invitation.accepted", invitation.uid)
    admit(user.uid, invitation.workspace, user, role, invitation.groups, f"by the invitation {invitation.uid}")


def _open() -> QuerySet[Invitation]:
    return Invitation.objects.filter(expires_at__gt=timezone.now())


def _one(found: QuerySet[Invitation]) -> Invitation:
    if (invitation := found.select_related("workspace").first()) is None:
        raise Denied(_DEAD)
    return invitation
