"""What every contender does: an agent reads a service's log, one page a step, and then answers."""

import json
import random
from pathlib import Path
from typing import Any

Message = dict[str, Any]

PAGE_BYTES = 4096
INSTRUCTIONS = "You investigate incidents. Read the log page by page, and report what went wrong."
GOAL = "Find out why checkout was slow last night."
TOOL = "read_log"

_SERVICES = ("checkout", "billing", "inventory", "gateway", "search", "accounts", "shipping", "mailer")
_RESOURCES = ("orders", "invoices", "carts", "customers", "refunds", "parcels", "prices", "coupons")
_REMARKS = (
    "request completed",
    "cache miss, reading from the primary",
    "upstream was slow to answer",
    "retrying after a reset connection",
    "waited for a row lock",
    "token refreshed",
    "payload failed validation",
    "queued for later delivery",
)


def write_log(path: Path, pages: int) -> None:
    rng = random.Random(0)
    path.write_text("".join(make_page(rng, number) for number in range(pages)))


def read_pages(path: Path, pages: int) -> list[str]:
    with path.open() as log:
        return [log.read(PAGE_BYTES) for _ in range(pages)]


def make_page(rng: random.Random, number: int) -> str:
    """The random ids keep it from compressing better than real tool output does."""
    text = ""
    while len(text) < PAGE_BYTES:
        moment = f"{number // 3600 % 24:02}:{number // 60 % 60:02}:{number % 60:02}.{rng.randrange(1000):03}"
        text += (
            f"2026-07-14T{moment}Z {rng.choice(('INFO', 'INFO', 'INFO', 'WARN', 'ERROR'))}"
            f" {rng.choice(_SERVICES)}-{rng.getrandbits(16):04x} trace={rng.getrandbits(128):032x}"
            f" {rng.choice(('GET', 'POST', 'PUT'))} /v2/{rng.choice(_RESOURCES)}/{rng.randrange(10**7)}"
            f" status={rng.choice((200, 200, 200, 201, 404, 409, 503))} ms={rng.expovariate(1 / 80):.1f}"
            f" {rng.choice(_REMARKS)}\n"
        )
    return text[: PAGE_BYTES - 1] + "\n"


def opening() -> list[Message]:
    return [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": GOAL}]


def reply(pages_read: int, pages: int) -> Message:
    if pages_read == pages:
        return {"role": "assistant", "content": "Checkout waited for row locks.", "reasoning_content": "That was all."}
    function = {"name": TOOL, "arguments": json.dumps({"page": pages_read})}
    return {
        "role": "assistant",
        "content": f"Reading page {pages_read}.",
        "reasoning_content": f"Nothing so far explains the delay, so page {pages_read} comes next.",
        "tool_calls": [{"id": f"call_{pages_read:08}", "type": "function", "function": function}],
    }


def result(asking: Message, pages: list[str]) -> Message:
    (call,) = asking["tool_calls"]
    page = json.loads(call["function"]["arguments"])["page"]
    return {"role": "tool", "tool_call_id": call["id"], "content": pages[page]}


def summary(pages_read: int) -> str:
    """About the 250 words that the default policy asks for."""
    rng = random.Random(pages_read)
    return " ".join(
        f"On page {rng.randrange(pages_read)}, {rng.choice(_SERVICES)} logged '{rng.choice(_REMARKS)}'"
        f" for /v2/{rng.choice(_RESOURCES)}/{rng.randrange(10**7)}."
        for _ in range(22)
    )
