"""Each owner's inbox items by e-mail. A mail leaves the install, so it holds no text that has a label."""

import logging
from itertools import islice
from smtplib import SMTPException

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.mail import send_mail
from django.core.validators import validate_email
from django.db.models import Q

from access.actors import Actor
from access.errors import BadInput, Denied
from access.labels import Label
from access.models import Membership, Role, User
from access.transactions import give_back_connection, write_transaction
from evidence.clearance import Reader, reading_as
from runs.clock import now_ms
from runs.describing import counted
from runs.notifying.models import Digest
from runs.views.approvals import Entry, entries
from runs.views.excerpts import one_line

log = logging.getLogger(__name__)
MOST_LISTED = 25
_MOST_ITEMS = 1000
_MEMBERS_AT_A_TIME = 20


def preferences(actor: Actor) -> tuple[str, bool]:
    """Their address, and whether they want this workspace's digest."""
    member = _member(actor)
    return member.user.email, not Digest.objects.filter(membership=member, wanted=False).exists()


def set_preferences(actor: Actor, address: str, wanted: bool) -> None:
    member, address = _member(actor), address.strip()
    try:
        if address or wanted:
            validate_email(address if len(address) <= 254 else "")
    except ValidationError:
        raise BadInput("That is not an e-mail address.") from None
    with write_transaction():
        User.objects.filter(pk=member.user_id).update(email=address)
        Digest.objects.update_or_create(membership=member, defaults={"wanted": wanted, "due_ms": 0})


def _member(actor: Actor) -> Membership:
    if (member := actor.workspace.memberships.filter(user__uid=actor.id).select_related("user").first()) is None:
        raise Denied("Only a member gets e-mail.")
    return member


def send_due(base_url: str) -> int:
    """Returns how many were sent. A mail that fails is tried again at the next turn."""
    if not settings.AGENTOPS_SMTP_URL:
        return 0
    now = now_ms()
    members = (
        Membership.objects.filter(user__is_active=True).exclude(user__email="").select_related("user", "workspace")
    )
    due = members.filter(Q(digest=None) | Q(digest__wanted=True, digest__due_ms__lte=now))
    return sum(_send(member, now, base_url) for member in list(due[:_MEMBERS_AT_A_TIME]))


def _send(member: Membership, now: int, base_url: str) -> bool:
    with write_transaction():
        digest, _ = Digest.objects.get_or_create(membership=member)
        later = now + int(settings.AGENTOPS_DIGEST_MINUTES * 60_000)
        if not Digest.objects.filter(pk=digest.pk, due_ms__lte=now).update(due_ms=later):
            return False
    with reading_as(Reader(Label.INTERNAL)):
        mine = list(
            islice(entries(Actor(member.workspace, Role(member.role), member.user.uid), mine=True), _MOST_ITEMS)
        )
    marks = [entry.request.key + "!" * entry.request.overdue for entry in mine]
    news = [entry for entry, mark in zip(mine, marks, strict=True) if mark not in digest.told]
    give_back_connection()
    if news:
        subject = f"{counted(len(mine), 'item')} for you in {one_line(member.workspace.name, 100)}"
        try:
            send_mail(subject, _text(news, len(mine), base_url), None, [member.user.email])
        except (SMTPException, OSError, ValueError) as error:
            log.warning("The digest for %s could not be sent: %s", member.user.uid, error)
            return False
    with write_transaction():
        Digest.objects.filter(pk=digest.pk).update(told=marks)
    return bool(news)


def _text(news: list[Entry], total: int, base_url: str) -> str:
    paragraphs = []
    for entry in news[:MOST_LISTED]:
        item = entry.request
        due = f", {'overdue since' if item.overdue else 'due'} {item.due_at:%Y-%m-%d %H:%M} UTC" if item.due_at else ""
        origin = one_line(item.run.agent_name) + " (stand-in model)" * item.run.stand_in
        paragraphs.append(
            f"{entry.label}, from {origin}{due}\n  {one_line(item.preview, 300)}\n  {base_url}{entry.path}"
        )
    rest = total - len(paragraphs)
    paragraphs.append(f"{f'{rest:,} more in your' if rest else 'Your'} inbox: {base_url}/inbox/?mine=1")
    return "\n\n".join([*paragraphs, f"To stop these mails: {base_url}/email/"]) + "\n"
