"""The gateway's limits and spending."""

from datetime import date
from decimal import Decimal
from typing import TypedDict

from access.actors import Actor
from runs.money import gateway_limits


class Day(TypedDict):
    day: date
    requests: int
    cost_usd: Decimal


class GatewayJson(TypedDict):
    daily_usd: Decimal | None
    run_usd: Decimal | None
    days: list[Day]


def gateway_json(actor: Actor) -> GatewayJson:
    days = [Day(day=day, requests=requests, cost_usd=cost) for day, requests, cost in gateway_limits.days(actor)]
    daily, each = gateway_limits.limits_of(actor.workspace)
    return {"daily_usd": daily, "run_usd": each, "days": days}
