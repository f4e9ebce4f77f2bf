"""The gateway's limits. The gateway itself is under /v1/."""

from decimal import Decimal

from access.actors import Actor
from access.models import Role
from agentops.api.endpoints import endpoint
from agentops.api.shapes import Input
from agentops.presenting.gateway import GatewayJson, gateway_json
from runs.money import gateway_limits


class SpendingLimits(Input):
    daily_usd: Decimal | None
    run_usd: Decimal | None


@endpoint("GET gateway/", Role.ADMIN)
def get_gateway(actor: Actor) -> GatewayJson:
    """The gateway's spending limits, and its last 30 days."""
    return gateway_json(actor)


@endpoint("PUT gateway/", Role.ADMIN)
def set_gateway_limits(actor: Actor, body: SpendingLimits) -> GatewayJson:
    """Set both limits; null is none."""
    gateway_limits.set_limits(actor, *("" if limit is None else str(limit) for limit in (body.daily_usd, body.run_usd)))
    return gateway_json(actor)
