"""Tries an endpoint the way a run uses it, at the cost of about three small requests."""

import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
import openai

from access.errors import BadInput
from runs.engine.client import RemoteModel, client_for
from runs.engine.completions import Completion, Fault
from runs.engine.endpoints import Endpoint, find_endpoint
from runs.engine.requests import ADVICE

DEADLINE_SECONDS = 120
# DeepSeek's cache takes a few seconds to be ready.
CACHE_WAIT_SECONDS = 4
_TOOL = {
    "type": "function",
    "function": {
        "name": "get_code",
        "description": "Returns today's code.",
        "parameters": {"type": "object", "properties": {}},
    },
}
_CHECK_OF_CAUSE = {"unreachable": "connection", "bad_key": "key", "no_balance": "balance"}


@dataclass(frozen=True)
class Finding:
    check: str
    verdict: Literal["ok", "warning", "failed"]
    detail: str


def diagnose(endpoint_name: str, model: str) -> Iterator[Finding]:
    """Stops at the first failure, as the later checks would only repeat it."""
    try:
        endpoint = find_endpoint(endpoint_name)
    except BadInput as error:
        yield Finding("settings", "failed", str(error))
        return
    yield Finding("settings", "ok", f"The endpoint is {endpoint.address}.")
    # Long enough to be cached, and new each time, so that a hit can only come from this conversation.
    instructions = f"Check {secrets.token_hex(8)}. " + "You are being tested; do exactly as you are asked. " * 60
    messages: list[Any] = [
        {"role": "system", "content": instructions},
        {"role": "user", "content": "Call the get_code tool, then tell me the code."},
    ]
    check = "model"
    try:
        first = _ask(endpoint, model, messages)
        yield Finding("key", "ok", "The endpoint accepted it.")
        label = " (stand-in model)" if first.stand_in else ""
        yield Finding("model", "ok", f"{first.model or model}{label} answered in {first.latency_ms:,} ms.")
        check = "tool call"
        reply = first.reply()
        if not reply.tool_calls:
            yield Finding(check, "failed", "The model was asked to call a tool and answered in text.")
            return
        messages += [reply, *({"role": "tool", "tool_call_id": c.id, "content": "4711"} for c in reply.tool_calls)]
        second = _ask(endpoint, model, messages)
        yield Finding(check, "ok", "The model called a tool and accepted its result.")
        if reply.reasoning_content:
            yield Finding("thinking", "ok", "Reasoning came with the call, and was accepted back.")
        else:
            yield Finding("thinking", "warning", "No reasoning came with the call.")
        check = "cache"
        if second.usage and not second.usage.cached_tokens:
            time.sleep(CACHE_WAIT_SECONDS)
            second = _ask(endpoint, model, messages)
        yield _cache_finding(second)
    except Fault as fault:
        detail = f"{fault.message.rstrip('. ')}. {ADVICE.get(fault.cause, '')}"
        if fault.cause == "request_refused" and check == "model":
            detail += _models_on_offer(endpoint)
        yield Finding(_CHECK_OF_CAUSE.get(fault.cause, check), "failed", detail.strip())


def _ask(endpoint: Endpoint, model: str, messages: list[Any]) -> Completion:
    body = {
        "model": model,
        "stream": True,
        "stream_options": {"include_usage": True},
        "reasoning_effort": "low",
        "max_tokens": 4000,
        "tools": [_TOOL],
        "messages": messages,
    }
    return RemoteModel(endpoint).complete(msgspec.json.encode(body), DEADLINE_SECONDS)


def _cache_finding(completion: Completion) -> Finding:
    usage = completion.usage
    if usage is None:
        return Finding("cache", "warning", "The endpoint reports no usage, so tokens and cost will be estimates.")
    if not usage.cached_tokens:
        return Finding("cache", "warning", "A repeated prefix got no cache hit, so long runs will cost far more.")
    return Finding("cache", "ok", f"{usage.cached_tokens:,} of {usage.input_tokens:,} input tokens were cached.")


def _models_on_offer(endpoint: Endpoint) -> str:
    try:
        return f"It offers: {', '.join(model.id for model in client_for(endpoint).models.list(timeout=10).data[:20])}."
    except (openai.APIError, AttributeError, TypeError, ValueError):
        return "It lists no models either: check the path in DEEPSEEK_BASE_URL, which for some servers ends in /v1."
