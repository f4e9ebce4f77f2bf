"""Sending what the outbox holds, at least once, signed as standardwebhooks.com describes."""

import base64
import hmac
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2

from access.errors import BadInput
from access.transactions import give_back_connection, write_transaction
from runs.clock import now_ms
from runs.finding import DAY_MS
from runs.notifying.addresses import Address, allowed_addresses, checked_url
from runs.notifying.models import Delivery, Webhook
from runs.notifying.webhooks import SECRET_PREFIX

# Before each further try: a little over three days in all.
WAITS_SECONDS = (5, 60, 300, 1800, 7200, 5 * 3600, 10 * 3600, 14 * 3600, 20 * 3600, 24 * 3600)
TIMEOUT_SECONDS = 15.0
KEPT_DAYS = 30
_AT_ONCE = 20
_TRIES_LOGGED = 20
# If its sender dies, another takes it up after this long.
_CLAIM_MS = 60_000
_GONE = 410


def deliver_due() -> int:
    """One batch, side by side. Returns how many it tried."""
    now = now_ms()
    waiting = Delivery.objects.filter(due_ms__lte=now, webhook__paused=False).select_related("webhook")
    if not (due := list(waiting.order_by("due_ms")[:_AT_ONCE])):
        return 0
    with write_transaction():
        mine = [
            one for one in due if Delivery.objects.filter(pk=one.pk, due_ms=one.due_ms).update(due_ms=now + _CLAIM_MS)
        ]
        Delivery.objects.filter(created_ms__lt=now - KEPT_DAYS * DAY_MS, due_ms=None).delete()
    give_back_connection()
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        for delivery, outcome in zip(mine, threads.map(_send_in_time, mine), strict=True):
            _note(delivery, outcome)
    return len(mine)


def signature(secret: str, delivery_id: str, timestamp: int, body: bytes) -> str:
    key = base64.b64decode(secret.removeprefix(SECRET_PREFIX))
    return "v1," + base64.b64encode(hmac.digest(key, f"{delivery_id}.{timestamp}.".encode() + body, "sha256")).decode()


def _send_in_time(delivery: Delivery) -> int | str:
    """The status, or the fault in words. The client's own timeout is for each read, which a trickle defeats."""
    outcome: list[int | str] = []
    sender = threading.Thread(target=lambda: outcome.append(_send(delivery)), name="webhook", daemon=True)
    sender.start()
    sender.join(TIMEOUT_SECONDS)
    return outcome[0] if outcome else f"No answer came within {TIMEOUT_SECONDS:g} seconds."


def _send(delivery: Delivery) -> int | str:
    try:
        url = checked_url(delivery.webhook.url)
        *others, last = allowed_addresses(url)
        for address in others:
            try:
                return _post(delivery, url, address)
            except httpx2.ConnectError:
                continue
        return _post(delivery, url, last)
    except BadInput as refusal:
        return str(refusal)
    except httpx2.HTTPError as error:
        return f"{type(error).__name__}: {error}"[:200].encode("ascii", "replace").decode().replace("\0", "")


def _post(delivery: Delivery, url: httpx2.URL, address: Address) -> int:
    body, timestamp = delivery.body.encode(), int(time.time())
    headers = {
        "Host": url.netloc.decode(),
        "Content-Type": "application/json",
        "User-Agent": "AgentOps",
        "webhook-id": delivery.uid,
        "webhook-timestamp": str(timestamp),
        "webhook-signature": signature(delivery.webhook.secret, delivery.uid, timestamp, body),
    }
    target, name = url.copy_with(host=str(address)), {"sni_hostname": url.raw_host.decode()}
    # No proxy and no redirect, as either could lead past the check of the address. The answer's body is never read.
    with (
        httpx2.Client(trust_env=False, timeout=TIMEOUT_SECONDS) as client,
        client.stream("POST", target, content=body, headers=headers, extensions=name) as response,
    ):
        return response.status_code


def _note(delivery: Delivery, outcome: int | str) -> None:
    now, delivered = now_ms(), isinstance(outcome, int) and 200 <= outcome < 300
    waits = WAITS_SECONDS[len(delivery.tries) :]
    due_ms = None if delivered or outcome == _GONE or not waits else now + 1000 * waits[0]
    tries = [*delivery.tries, [now, outcome]][-_TRIES_LOGGED:]
    with write_transaction():
        Delivery.objects.filter(pk=delivery.pk).update(
            tries=tries, delivered=delivered or delivery.delivered, due_ms=due_ms
        )
        if outcome == _GONE:
            Webhook.objects.filter(pk=delivery.webhook_id).update(paused=True)
