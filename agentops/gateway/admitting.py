"""Whether a request may pass. The gateway's own refusals have OpenAI's form, and the type `agentops_error`."""

from dataclasses import dataclass
from decimal import Decimal

from django.conf import settings

from access.actors import Actor
from access.errors import BadInput, Denied, Refusal
from access.models import Role
from agentops.api import limiting
from agentops.api.views import bearer
from agentops.presenting import encode
from runs.engine.endpoints import Endpoint, find_endpoint
from runs.money import gateway_limits
from runs.money.amounts import amount
from runs.money.terms import terms_of

MAX_NAME_CHARACTERS = 200


class Turned(Refusal):
    def __init__(self, status: int, code: str, message: str, retry_after: int = 0) -> None:
        super().__init__(message)
        self.status = status
        self.body = encode({"error": {"message": message, "type": "agentops_error", "param": None, "code": code}})
        self.headers = [(b"retry-after", b"%d" % retry_after)] if retry_after else []


def turned(refusal: Refusal) -> Turned:
    if isinstance(refusal, Turned):
        return refusal
    if isinstance(refusal, gateway_limits.OverLimit):
        # Not 429, which clients would only retry.
        return Turned(402, "spending_limit", str(refusal))
    return (
        Turned(403, "denied", str(refusal)) if isinstance(refusal, Denied) else Turned(400, "bad_input", str(refusal))
    )


@dataclass(frozen=True)
class Admitted:
    actor: Actor
    endpoint: Endpoint
    run_name: str
    daily_usd: Decimal | None
    run_usd: Decimal | None

    @property
    def has_limits(self) -> bool:
        return (self.daily_usd, self.run_usd) != (None, None) or terms_of(self.actor.workspace).has_budget


def admit(headers: dict[str, str]) -> Admitted:
    try:
        actor = bearer(headers.get("authorization", ""))
    except Denied as refusal:
        raise Turned(401, "invalid_api_key", str(refusal)) from None
    actor.require_scope("gateway")
    actor.require(Role.OPERATOR, "use the gateway")
    if seconds := limiting.seconds_to_wait(actor):
        raise Turned(429, "rate_limited", f"This token has made too many requests. Try again in {seconds} s.", seconds)
    name = headers.get("x-agentops-run", "").encode("latin-1").decode(errors="replace").strip()
    if len(name) > MAX_NAME_CHARACTERS:
        raise BadInput(f"X-AgentOps-Run has at most {MAX_NAME_CHARACTERS} characters.")
    try:
        endpoint = find_endpoint(settings.AGENTOPS_GATEWAY_ENDPOINT)
    except BadInput as error:
        raise Turned(503, "no_endpoint", f"The server has nowhere to forward to: {error}") from None
    daily, for_runs = gateway_limits.limits_of(actor.workspace)
    asked = amount(headers.get("x-agentops-limit-usd", ""), "X-AgentOps-Limit-USD")
    return Admitted(actor, endpoint, name, daily, min((it for it in (for_runs, asked) if it is not None), default=None))


def require_room(admitted: Admitted, body: bytes) -> None:
    gateway_limits.require_room(admitted.actor, admitted.run_name, body, admitted.daily_usd, admitted.run_usd)
