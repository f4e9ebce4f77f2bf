"""Webhooks and their deliveries."""

from datetime import datetime
from typing import Literal, TypedDict

from runs.clock import as_datetime
from runs.notifying.models import Delivery, Webhook


class WebhookJson(TypedDict):
    id: str
    url: str
    topics: list[str]
    agent: str | None
    paused: bool


class NewWebhookJson(WebhookJson):
    secret: str


class Try(TypedDict):
    at: datetime
    status: int | None
    fault: str | None


class DeliveryJson(TypedDict):
    id: str
    topic: str
    run: str | None
    at: datetime
    state: Literal["delivered", "pending", "failed"]
    next_at: datetime | None
    tries: list[Try]


def webhook_json(it: Webhook) -> WebhookJson:
    return {"id": it.uid, "url": it.url, "topics": it.topics, "agent": it.agent or None, "paused": it.paused}


def delivery_json(it: Delivery) -> DeliveryJson:
    return {
        "id": it.uid,
        "topic": it.topic,
        "run": it.run_uid or None,
        "at": as_datetime(it.created_ms),
        "state": "pending" if it.due_ms else "delivered" if it.delivered else "failed",
        "next_at": as_datetime(it.due_ms) if it.due_ms else None,
        "tries": [
            Try(at=as_datetime(at), status=None, fault=end)
            if isinstance(end, str)
            else Try(at=as_datetime(at), status=end, fault=None)
            for at, end in it.tries
        ],
    }
