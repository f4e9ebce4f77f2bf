"""Webhooks and their log."""

from typing import Annotated

from msgspec import Meta

from access.actors import Actor
from access.models import Role
from agentops.api.endpoints import endpoint
from agentops.api.shapes import Input, Page, Paging, page_of
from agentops.presenting.webhooks import DeliveryJson, NewWebhookJson, WebhookJson, delivery_json, webhook_json
from runs.notifying import webhooks
from runs.notifying.outbox import TOPICS


class NewWebhook(Input):
    url: str
    topics: Annotated[tuple[str, ...], Meta(description="By default, all.")] = TOPICS
    agent: str = ""


class Paused(Input):
    paused: bool


@endpoint("GET webhooks/", Role.ADMIN)
def get_webhooks(actor: Actor) -> list[WebhookJson]:
    """The workspace's webhooks."""
    return [webhook_json(one) for one in webhooks.webhooks(actor)]


@endpoint("POST webhooks/", Role.ADMIN, status=201)
def create_webhook(actor: Actor, body: NewWebhook) -> NewWebhookJson:
    """Add a webhook. Only this answer holds its secret."""
    made = webhooks.create(actor, body.url, body.topics, body.agent)
    return {**webhook_json(made), "secret": made.secret}


@endpoint("PATCH webhooks/{webhook}/", Role.ADMIN)
def pause_webhook(actor: Actor, webhook: str, body: Paused) -> WebhookJson:
    """Pause or resume it."""
    return webhook_json(webhooks.set_paused(actor, webhook, body.paused))


@endpoint("DELETE webhooks/{webhook}/", Role.ADMIN)
def delete_webhook(actor: Actor, webhook: str) -> list[WebhookJson]:
    """Delete it and its log. It answers with those that remain."""
    webhooks.delete(actor, webhook)
    return get_webhooks(actor)


@endpoint("POST webhooks/{webhook}/test/", Role.ADMIN, status=202)
def test_webhook(actor: Actor, webhook: str) -> DeliveryJson:
    """Queue a delivery of the type webhook.test."""
    return delivery_json(webhooks.send_test(actor, webhook))


@endpoint("GET webhooks/{webhook}/deliveries/", Role.ADMIN)
def get_deliveries(actor: Actor, webhook: str, query: Paging) -> Page[DeliveryJson]:
    """Its deliveries of the last 30 days, newest first, each with its tries."""
    found = list(webhooks.deliveries(actor, webhook, query.position)[: query.limit + 1])
    return page_of(found, query.limit, delivery_json, lambda delivery: delivery.pk)


@endpoint("POST webhooks/{webhook}/deliveries/{delivery}/retry/", Role.ADMIN, status=202)
def retry_delivery(actor: Actor, webhook: str, delivery: str) -> DeliveryJson:
    """Send it again, under the same id."""
    return delivery_json(webhooks.send_again(actor, webhook, delivery))
