"""What one request to a model cost, whether our agent made it or the gateway's client."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from access.models import Workspace
from compaction.prices import Usage
from runs.engine.completions import Completion, Fault
from runs.money.prices import price_for
from runs.record.events import as_name


def bill_of(
    workspace: Workspace,
    completion: Completion,
    fault: Fault | None,
    model: str,
    sent_at: datetime,
    prompt: Usage,
    count: Callable[[str], int],
) -> dict[str, Any]:
    """The fields of a ModelCall event. `prompt` is our estimate, used only if a reply comes without usage."""
    usage = completion.usage
    received = completion.reply() if usage is None else None
    # A reply that broke off is billed like any other, though its usage never came.
    estimated = received is not None and (fault is None or not received.is_empty)
    if received and estimated:
        usage = Usage(prompt.input_tokens, prompt.cached_tokens, received.tokens(count))
    price = price_for(workspace, completion.model, sent_at) or price_for(workspace, model, sent_at)
    return {
        "model": as_name(completion.model or model),
        "usage": usage,
        "cost_usd": price.cost(usage) if price and usage else None,
        "price": price if usage else None,
        "estimated": estimated,
        "latency_ms": completion.latency_ms,
        "stand_in": completion.stand_in,
    }
