"""An admin's changes to a workspace's budgets."""

import re
from decimal import Decimal

from msgspec.structs import replace

from access import audit
from access.actors import Actor
from access.errors import BadInput
from access.models import Role
from runs.clock import now, now_ms
from runs.money import charging, counting
from runs.money.amounts import amount, exact
from runs.money.terms import Terms, changing, store, terms_of

# Events older than this are taken to be committed, and are read before the write lock is taken.
_SETTLED_MS = 60_000


def set_budget(
    actor: Actor, *, day_usd: str | None = None, month_usd: str | None = None, warn_percent: str | None = None
) -> None:
    """An empty amount is no budget; what is None stays as it is. The first budget counts the month so far."""
    actor.require(Role.ADMIN, "set budgets")
    workspace, given = actor.workspace, dict[str, Decimal | int | None]()
    if day_usd is not None:
        given["day_usd"] = amount(day_usd, "The budget for a day")
    if month_usd is not None:
        given["month_usd"] = amount(month_usd, "The budget for a month")
    if warn_percent is not None:
        given["warn_percent"] = _percent(warn_percent)
    first = now().replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    earlier, read_to = list[counting.Spent](), int(first.timestamp()) * 1000
    if not (seen := terms_of(workspace)).has_budget and replace(seen, **given).has_budget:
        since, read_to = read_to, max(read_to, now_ms() - _SETTLED_MS)
        earlier = counting.recorded(workspace, since, read_to)
    with changing(actor, "set budgets") as old:
        if (new := replace(old, **given)) == old:
            return
        if new.has_budget and not old.has_budget:
            counting.start_from(workspace, [*earlier, *counting.recorded(workspace, read_to)])
        store(workspace, new)
        audit.record(actor, "budget.changed", words(new))
        charging.announce(workspace)


def words(terms: Terms) -> str:
    day, month = ("no budget for" if limit is None else exact(limit) for limit in (terms.day_usd, terms.month_usd))
    return f"{day} a day, {month} a month, with a warning at {terms.warn_percent}%"


def _percent(text: str) -> int:
    if not (found := re.fullmatch(r"([1-9][0-9]?|100) ?%?", text.strip())):
        raise BadInput("The warning comes at a whole percentage from 1 to 100, such as 80.")
    return int(found[1])
