"""An evaluation's spending limit. The most that a request can cost is set aside before it is sent."""

from datetime import timedelta
from decimal import Decimal

import msgspec
from django.db.models import F

from access.errors import BadInput
from access.models import Workspace
from access.transactions import write_transaction
from compaction.prices import Usage
from runs import clock
from runs.evaluating.models import Evaluation
from runs.money.amounts import picodollars
from runs.money.prices import price_for

# DeepSeek's `max_tokens` for a request that names none, by its thinking effort.
_DEFAULT_OUTPUT = {None: 8192, "low": 65_536, "high": 65_536, "max": 131_072}


class Unpriced(BadInput):
    pass


class _Request(msgspec.Struct):
    model: str
    max_tokens: int | None = None
    reasoning_effort: str | None = None


def worst_cost(workspace: Workspace, body: bytes) -> Decimal:
    """A token for each byte, none of them cached, and the longest reply that is allowed."""
    request, now = msgspec.json.decode(body, type=_Request), clock.now()
    usage = Usage(len(body), 0, request.max_tokens or _DEFAULT_OUTPUT[request.reasoning_effort])
    # A dearer hour may begin before the request has left.
    prices = [price_for(workspace, request.model, moment) for moment in (now, now + timedelta(minutes=1))]
    if None in prices:
        raise Unpriced(f"{request.model} has no price here, so a spending limit cannot be kept. Give it one first.")
    return max(price.cost(usage) for price in prices if price)


def reserve(evaluation: Evaluation, usd: Decimal) -> bool:
    amount = picodollars(usd)
    with write_transaction():
        room = Evaluation.objects.filter(pk=evaluation.pk, limit__gte=F("spent") + F("reserved") + amount)
        return amount <= evaluation.limit and room.update(reserved=F("reserved") + amount) == 1


def settle(evaluation: Evaluation, reserved_usd: Decimal, cost_usd: Decimal) -> None:
    """Call inside the commit of the request's bill."""
    Evaluation.objects.filter(pk=evaluation.pk).update(
        reserved=F("reserved") - picodollars(reserved_usd), spent=F("spent") + picodollars(cost_usd)
    )
