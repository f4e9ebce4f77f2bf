"""An admin's changes to webhooks, and their log."""

import base64
import os
from collections.abc import Sequence

from django.db.models import QuerySet

from access import audit
from access.actors import Actor
from access.errors import BadInput, Conflict, NotFound
from access.ids import new_id
from access.models import Role
from access.transactions import write_transaction
from runs.agents.versions import find_version
from runs.clock import now_ms
from runs.notifying import outbox
from runs.notifying.addresses import allowed_addresses, checked_url
from runs.notifying.models import Delivery, Webhook

MOST_WEBHOOKS = 20
SECRET_PREFIX = "whsec_"


def webhooks(actor: Actor) -> QuerySet[Webhook]:
    actor.require(Role.ADMIN, "manage webhooks")
    return Webhook.objects.filter(workspace=actor.workspace).order_by("pk")


def find_webhook(actor: Actor, uid: str) -> Webhook:
    if (found := webhooks(actor).filter(uid=uid).first() if uid.isprintable() else None) is None:
        raise NotFound(f"There is no webhook {uid!r:.40}.")
    return found


def create(actor: Actor, url: str, topics: Sequence[str] = outbox.TOPICS, agent: str = "") -> Webhook:
    """Show its secret now; nothing shows it again."""
    existing, target = webhooks(actor), checked_url(url := url.strip())
    if not topics or not set(topics) <= set(outbox.TOPICS):
        raise BadInput(f"A webhook needs one or more of the topics {', '.join(outbox.TOPICS)}, and no other.")
    if agent:
        find_version(actor.workspace, agent)
    allowed_addresses(target)
    chosen, secret = [topic for topic in outbox.TOPICS if topic in topics], base64.b64encode(os.urandom(32)).decode()
    with write_transaction():
        if same := existing.filter(url=url, agent=agent).first():
            raise Conflict(f"The webhook {same.uid} goes there already. Delete it to make a new one.")
        if existing.count() >= MOST_WEBHOOKS:
            raise Conflict(f"A workspace can have {MOST_WEBHOOKS} webhooks.")
        made = Webhook.objects.create(
            uid=new_id("wh"),
            workspace=actor.workspace,
            url=url,
            secret=SECRET_PREFIX + secret,
            topics=chosen,
            agent=agent,
        )
        # The rest of an address is often a secret.
        audit.record(actor, "webhook.created", f"{made.uid}, to {target.host}"[:255])
    return made


def delete(actor: Actor, uid: str) -> None:
    found = find_webhook(actor, uid)
    with write_transaction():
        found.delete()
        audit.record(actor, "webhook.deleted", uid)


def set_paused(actor: Actor, uid: str, paused: bool) -> Webhook:
    """While it is paused nothing new is queued, and what was queued waits."""
    found = find_webhook(actor, uid)
    with write_transaction():
        if webhooks(actor).filter(pk=found.pk, paused=not paused).update(paused=paused):
            audit.record(actor, "webhook.paused" if paused else "webhook.resumed", uid)
    return find_webhook(actor, uid)


def send_test(actor: Actor, uid: str) -> Delivery:
    found = find_webhook(actor, uid)
    with write_transaction():
        return outbox.queue(found, "webhook.test", now_ms(), {"workspace": actor.workspace.slug})


def deliveries(actor: Actor, uid: str, before: int | None = None) -> QuerySet[Delivery]:
    """Newest first."""
    found = find_webhook(actor, uid).deliveries.order_by("-pk")
    return found if before is None else found.filter(pk__lt=before)


def send_again(actor: Actor, uid: str, delivery: str) -> Delivery:
    """Under the same id, so that a receiver which has had it can tell."""
    found = deliveries(actor, uid).filter(uid=delivery if delivery.isprintable() else "")
    with write_transaction():
        if not found.update(due_ms=now_ms()):
            raise NotFound(f"The webhook {uid} has no delivery {delivery!r:.40}.")
    return found.get()
