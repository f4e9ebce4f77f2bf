"""The gateway's spending limits. A request is refused once one is reached, so those in flight can go past it."""

from datetime import UTC, date, datetime
from decimal import Decimal, InvalidOperation

from django.db import connections

from access import audit
from access.actors import Actor
from access.errors import BadInput, Refusal
from access.models import Role, Workspace
from access.transactions import write_transaction
from runs.gateway import grouping
from runs.gateway.models import GatewayDay, GatewayLimit
from runs.gateway.requests import parsed, read_request
from runs.money.prices import price_for

_PLACES = 12
_MOST_USD = 1_000_000


class OverLimit(Refusal):
    pass


def amount(text: str, what: str) -> Decimal | None:
    try:
        if not (text := text.strip().removeprefix("$")):
            return None
        if 0 <= (value := Decimal(text)) <= _MOST_USD and value == round(value, 6):
            return value
    except InvalidOperation:
        pass
    raise BadInput(f"{what} is an amount in dollars such as 7.50, up to {_MOST_USD:,}, with six decimals at most.")


def limits_of(workspace: Workspace) -> tuple[Decimal | None, Decimal | None]:
    """For a day in UTC, and for each run."""
    with connections["default"].cursor() as cursor:
        cursor.execute("SELECT daily_usd, run_usd FROM runs_gatewaylimit WHERE workspace_id = %s", [workspace.pk])
        row = cursor.fetchone() or ("", "")
    return (Decimal(row[0]) if row[0] else None), (Decimal(row[1]) if row[1] else None)


def set_limits(actor: Actor, daily_usd: str, run_usd: str) -> None:
    """An empty one is no limit."""
    actor.require(Role.ADMIN, "set the gateway's limits")
    given = {"daily_usd": amount(daily_usd, "The daily limit"), "run_usd": amount(run_usd, "The limit for a run")}
    texts = {name: "" if value is None else f"{round(value, 6).normalize():f}" for name, value in given.items()}
    with write_transaction():
        GatewayLimit.objects.update_or_create(workspace=actor.workspace, defaults=texts)
        daily, each = (f"${text}" if text else "no limit" for text in texts.values())
        audit.record(actor, "gateway_limit.changed", f"{daily} a day, {each} a run")


def days(actor: Actor, most: int = 30) -> list[tuple[date, int, Decimal]]:
    """The latest, each with its requests and their cost."""
    actor.require(Role.ADMIN, "see the gateway's spending")
    rows = GatewayDay.objects.filter(workspace=actor.workspace).order_by("-day")[:most]
    return [(row.day, row.requests, _dollars(row.picodollars)) for row in rows]


def _dollars(picodollars: int) -> Decimal:
    return Decimal(f"{Decimal(picodollars).scaleb(-_PLACES).normalize():f}")


def add(workspace: Workspace, day: date, cost: Decimal) -> None:
    with connections["default"].cursor() as cursor:
        cursor.execute(
            "INSERT INTO runs_gatewayday (workspace_id, day, requests, picodollars) VALUES (%s, %s, 1, %s)"
            " ON CONFLICT (workspace_id, day) DO UPDATE SET requests = runs_gatewayday.requests + 1,"
            " picodollars = runs_gatewayday.picodollars + excluded.picodollars",
            [workspace.pk, day.isoformat(), int(min(cost, Decimal(_MOST_USD)).scaleb(_PLACES))],
        )


def require_room(actor: Actor, name: str, body: bytes, daily: Decimal | None, for_run: Decimal | None) -> None:
    now = datetime.now(UTC)
    if price_for(actor.workspace, model := str(parsed(body).get("model")), now) is None:
        raise OverLimit(f"A spending limit is set, and cannot be kept for {model!r:.80}, which has no price here.")
    if daily is not None:
        today = GatewayDay.objects.filter(workspace=actor.workspace, day=now.date()).first()
        if (spent := _dollars(today.picodollars if today else 0)) >= daily:
            raise OverLimit(f"The gateway has spent ${spent:f} today (UTC), and its daily limit is ${daily:f}.")
    if for_run is not None:
        asked = None if name else read_request(actor.workspace, actor.id, body)
        run = grouping.unnamed_run(actor, asked) if asked else grouping.named_run(actor, name)
        if (spent := (run.cost_usd if run else None) or Decimal(0)) >= for_run:
            raise OverLimit(
                f"{f'Run {run.uid}' if run else 'This run'} has cost ${spent:f}, and its limit is ${for_run:f}."
            )
