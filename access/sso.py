"""Which account a person from the identity provider gets. Only issuer and subject ever find an existing one."""

import re

from django.db import IntegrityError

from access import audit
from access.accounts import new_account
from access.actors import Actor
from access.credentials import AllowedDomain, Invitation, SsoIdentity
from access.errors import BadInput, Conflict, Denied
from access.ids import new_id
from access.invitations import use_up
from access.members import admit, begin_change
from access.models import Role, User
from access.oidc import Person
from access.sign_ins import record_for
from access.transactions import write_transaction

DOMAIN = re.compile(r"(?=.{1,253}\Z)[a-z0-9-]+(\.[a-z0-9-]+)+")
_ADDRESS_AS_NAME = re.compile(r"[\w.+-]{1,64}@[\w.-]{1,85}", re.ASCII)


def account_for(person: Person, invitation: Invitation | None = None) -> User:
    """A domain admits only newcomers, so it neither brings back a removed member nor draws in another workspace's."""
    with write_transaction():
        user = User.objects.filter(identities__issuer=person.issuer, identities__subject=person.subject).first()
        if user and not user.is_active:
            raise Denied("This account is switched off.")
        if invitation:
            user = user or _newcomer(person)
            use_up(invitation, user)
        elif user is None:
            _, at, domain = person.email.rpartition("@")
            allowed = AllowedDomain.objects.filter(domain=domain.lower()).first() if at and domain.isascii() else None
            if allowed is None:
                raise Denied("The identity provider knows you, but you have no account here. Ask for an invitation.")
            user = _newcomer(person)
            admit(user.uid, allowed.workspace, user, Role(allowed.role), (), f"by the domain {allowed.domain}")
    return user


def connect(user: User, person: Person) -> None:
    """For someone who has just proved that both are theirs."""
    with write_transaction():
        _bind(user, person)
        record_for(user, "sso.connected", person.issuer)


def allowed_domain(actor: Actor) -> AllowedDomain | None:
    actor.require(Role.ADMIN, "see who may join")
    return AllowedDomain.objects.filter(workspace=actor.workspace).first()


def allow_domain(actor: Actor, domain: str, role: Role) -> None:
    """With an empty domain, people join by invitation alone."""
    domain = domain.strip().lower()
    with write_transaction():
        begin_change(actor, "say who may join")
        if domain and not DOMAIN.fullmatch(domain):
            raise BadInput(f"{domain!r:.80} is not a domain such as example.com.")
        if domain and role == Role.ADMIN:
            raise BadInput("A whole domain cannot join as admins. Choose reviewer or operator.")
        AllowedDomain.objects.filter(workspace=actor.workspace).delete()
        if domain:
            try:
                AllowedDomain.objects.create(workspace=actor.workspace, domain=domain, role=role)
            except IntegrityError:
                raise Conflict(f"Newcomers from {domain} already join another workspace.") from None
        audit.record(actor, "sso.domain_set", domain or "no domain", f"As {role}" if domain else "")


def _newcomer(person: Person) -> User:
    """Named by the verified address, as agents name approvers and people can often edit their other claims."""
    fits = _ADDRESS_AS_NAME.fullmatch(person.email) and not User.objects.filter(username__iexact=person.email).exists()
    user = new_account(person.email if fits else new_id("sso"))
    _bind(user, person)
    return user


def _bind(user: User, person: Person) -> None:
    try:
        SsoIdentity.objects.create(user=user, issuer=person.issuer, subject=person.subject)
    except IntegrityError:
        raise Conflict("This identity, or this account, is already connected.") from None
