"""When compacting pays.

Carrying an old token costs a cache hit at each request, which is small and never ends. A rewrite costs the fresh price
of what is kept, plus a summary, once. The cheapest rhythm is to rewrite when the first has added up to the second.
"""

from decimal import Decimal

from compaction.epochs import FIXED, history
from compaction.policy import Context
from compaction.prices import Price

# DeepSeek drops a prefix after "hours to days" unused.
COLD_SECONDS = 24 * 3600
# Only the ratios between the three prices matter here; these are DeepSeek's, for a model that has no price.
USUAL_PRICE = Price(Decimal(1), Decimal(50), Decimal(200))


def carried_over_rewrite(context: Context, rewritten_tokens: float, summary_tokens: int) -> float:
    """What this epoch has paid to carry its history, over what a rewrite would cost now."""
    price = context.moment.price or USUAL_PRICE
    requests = rereads = 0
    for message in reversed(history(context.messages)):
        if message.seq <= context.moment.epoch:
            break
        rereads += message.tokens * requests
        requests += message.kind == "reply"
    whole = context.overhead + sum(message.tokens for message in context.messages)
    asking = whole * float(price.hit) + summary_tokens * float(price.output)
    return rereads * float(price.hit) / max(rewritten_tokens * float(price.miss - price.hit) + asking, 1e-9)


def rewritable_tokens(context: Context) -> int:
    return sum(message.tokens for message in context.messages if message.kind not in FIXED)


def is_cold(context: Context) -> bool:
    """The next request pays the fresh price for all of the prompt anyway, so a rewrite is free."""
    return context.moment.idle_seconds >= COLD_SECONDS
