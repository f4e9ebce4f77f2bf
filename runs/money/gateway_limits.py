"""What the gateway may spend. A request is refused once a limit is reached, so those in flight can go past it."""

from datetime import date
from decimal import Decimal

from msgspec.structs import replace

from access import audit
from access.actors import Actor
from access.errors import Refusal
from access.models import Role, Workspace
from runs.clock import now
from runs.gateway import grouping
from runs.gateway.requests import parsed, read_request
from runs.money import budgets
from runs.money.amounts import amount
from runs.money.counting import GATEWAY, Tally, spent_since, total
from runs.money.models import SpentDay
from runs.money.prices import price_for
from runs.money.terms import changing, store, terms_of


class OverLimit(Refusal):
    pass


def limits_of(workspace: Workspace) -> tuple[Decimal | None, Decimal | None]:
    """For a day in UTC, and for each run."""
    terms = terms_of(workspace)
    return terms.gateway_day_usd, terms.gateway_run_usd


def set_limits(actor: Actor, daily_usd: str, run_usd: str) -> None:
    """An empty one is no limit."""
    with changing(actor, "set the gateway's limits") as terms:
        limits = amount(daily_usd, "The daily limit"), amount(run_usd, "The limit for a run")
        store(actor.workspace, replace(terms, gateway_day_usd=limits[0], gateway_run_usd=limits[1]))
        daily, each = ("no limit" if limit is None else f"${limit:f}" for limit in limits)
        audit.record(actor, "gateway_limit.changed", f"{daily} a day, {each} a run")


def days(actor: Actor, most: int = 30) -> list[tuple[date, int, Decimal]]:
    """The latest, each with its requests and their cost."""
    actor.require(Role.ADMIN, "see the gateway's spending")
    found: dict[date, Tally] = {}
    # A day has a second row if the stand-in model answered too.
    for row in SpentDay.objects.filter(workspace=actor.workspace, source=GATEWAY).order_by("-day")[: 2 * most]:
        found[row.day] = found.get(row.day, Tally()) + Tally(row.requests, row.unpriced, row.picodollars)
    return [(day, tally.requests, tally.usd) for day, tally in found.items()][:most]


def spent_today(workspace: Workspace) -> Decimal:
    return total(row for row in spent_since(workspace, now().date()) if row.source == GATEWAY).usd


def require_room(actor: Actor, name: str, body: bytes, daily: Decimal | None, for_run: Decimal | None) -> None:
    if why := budgets.why_reached(actor.workspace):
        raise OverLimit(why)
    if daily is None and for_run is None:
        return
    if price_for(actor.workspace, model := str(parsed(body).get("model")), now()) is None:
        raise OverLimit(f"A spending limit is set, and cannot be kept for {model!r:.80}, which has no price here.")
    if daily is not None and (spent := spent_today(actor.workspace)) >= daily:
        raise OverLimit(f"The gateway has spent ${spent:f} today (UTC), and its daily limit is ${daily:f}.")
    if for_run is not None:
        asked = None if name else read_request(actor.workspace, actor.id, body)
        run = grouping.unnamed_run(actor, asked) if asked else grouping.named_run(actor, name)
        if (spent := (run.cost_usd if run else None) or Decimal(0)) >= for_run:
            raise OverLimit(
                f"{f'Run {run.uid}' if run else 'This run'} has cost ${spent:f}, and its limit is ${for_run:f}."
            )
