"""`Idempotency-Key`: a write that is sent again gets its first answer, and does nothing more."""

import re
from collections.abc import Callable

from django.http import HttpResponse

from access.actors import Actor
from access.errors import BadInput
from access.transactions import write_transaction
from agentops.api.errors import problem
from runs.clock import HOUR_MS, now_ms
from runs.models import KeptAnswer

KEPT_MS = 24 * HOUR_MS
# A first try that has not answered by then has died with its process.
_PATIENCE_MS = 300_000


def checked_key(actor: Actor, header: str) -> str:
    """Each token has keys of its own."""
    if not re.fullmatch("[ -~]{1,255}", header):
        raise BadInput("An Idempotency-Key has 1 to 255 printable ASCII characters.")
    return actor.workspace.digest(f"{actor.token} {header}".encode()).hex()


def once(actor: Actor, key: str, asked: str, answer: Callable[[], HttpResponse]) -> HttpResponse:
    """`asked` is a digest of the request. A refusal changes nothing, so it is not kept and the key stays free."""
    now, mine = now_ms(), KeptAnswer.objects.filter(key=key)
    with write_transaction():
        KeptAnswer.objects.filter(at_ms__lt=now - KEPT_MS).delete()
        first = {"workspace": actor.workspace, "request": asked, "at_ms": now}
        kept, is_new = KeptAnswer.objects.get_or_create(key=key, defaults=first)
        is_new = is_new or bool(mine.filter(request=asked, status=0, at_ms__lt=now - _PATIENCE_MS).update(at_ms=now))
    if kept.request != asked:
        return problem(422, "This Idempotency-Key was used for another request. Give each request its own.")
    if kept.status:
        return HttpResponse(kept.body, "application/json", kept.status, headers={"Idempotent-Replayed": "true"})
    if not is_new:
        return problem(409, "The first request with this Idempotency-Key has not ended yet.", Retry_After="1")
    try:
        response = answer()
    except Exception:
        with write_transaction():
            mine.delete()
        raise
    with write_transaction():
        mine.update(status=response.status_code, body=response.content.decode())
    return response
