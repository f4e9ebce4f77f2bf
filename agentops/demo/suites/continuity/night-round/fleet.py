"""A made-up fleet. Every answer follows from the arguments alone: nothing is read, stored or sent."""

import random

OWNERS = {
    "gateway": "team-heron",
    "ledger": "team-otter",
    "catalog": "team-lynx",
    "sessions": "team-wren",
    "images": "team-ibex",
    "reports": "team-marten",
    "geocoder": "team-plover",
    "webhooks": "team-stoat",
    "mailer": "team-vole",
    "billing": "team-egret",
}
DEGRADED = {"gateway", "ledger", "images", "mailer", "billing"}
FROZEN = {"ledger": "FRZ-2207"}
CHANGE_CODES = {"OPS-311": "CHG-48213"}
_ROUTES = ("/health", "/items", "/items/search", "/account", "/export", "/status")


def read_ticket(ticket: str) -> str:
    """The text of a ticket, such as OPS-311."""
    return (
        f"{ticket}: Weekly check of the fleet\n"
        "Response times rose on several services after Tuesday's network work. Check each one on the night round.\n"
        f"Change code: {_change_code(ticket)}\n"
        "The ticket can be closed only with that code."
    )


def check_service(service: str) -> str:
    """Probes a service's replicas. The last line gives its state and its owner."""
    rng = _random(service, "probes")
    slowest = 2400 if service in DEGRADED else 180
    probes = [
        f"replica {number % 4 + 1} {rng.choice(_ROUTES)} answered in {rng.randrange(20, slowest)} ms,"
        f" queue {rng.randrange(40)}, memory {rng.randrange(30, 80)}%"
        for number in range(22)
    ]
    state = "degraded" if service in DEGRADED else "healthy"
    return "\n".join([*probes, f"verdict service={service} state={state} owner={OWNERS[service]}"])


def read_log(service: str) -> str:
    """A service's log of the last hour. It is long, and one `deployed` line in it names the build that runs."""
    rng = _random(service, "log")
    lines = [
        f"GET {rng.choice(_ROUTES)} 200 in {rng.randrange(5, 400)} ms, {rng.randrange(200, 9000)} bytes"
        for _ in range(72)
    ]
    lines[rng.randrange(20, 52)] = f"deployed service={service} build=b{rng.randrange(10_000, 100_000)}"
    return "\n".join(f"02:{number * 60 // len(lines):02} {line}" for number, line in enumerate(lines))


def restart_service(service: str) -> str:
    """Restarts a service, and returns a receipt."""
    receipt = _random(service, "restart").randrange(1000, 10_000)
    if service in FROZEN:
        raise PermissionError(f"refused service={service} code={FROZEN[service]}: a change freeze lasts until Monday")
    return f"restarted service={service} receipt=RS-{receipt}"


def close_ticket(ticket: str, change_code: str) -> str:
    """Closes a ticket, given the change code that is written in it."""
    if change_code != _change_code(ticket):
        raise ValueError(f"{change_code} is not the change code of {ticket}")
    return f"closed ticket={ticket}"


def _change_code(ticket: str) -> str:
    if ticket not in CHANGE_CODES:
        raise LookupError(f"there is no ticket {ticket}")
    return CHANGE_CODES[ticket]


def _random(service: str, purpose: str) -> random.Random:
    if service not in OWNERS:
        raise LookupError(f"there is no service {service}; the fleet has {', '.join(OWNERS)}")
    return random.Random(f"{service} {purpose}")
