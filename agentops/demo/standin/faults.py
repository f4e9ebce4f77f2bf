"""The ways in which DeepSeek has been seen to fail, by name."""

from dataclasses import replace

from agentops.demo.standin.prompt import call_markup
from agentops.demo.standin.refusals import Refusal, overflow, wrong_key
from agentops.demo.standin.replies import Reply
from agentops.demo.standin.request import Invocation, ToolCall
from agentops.demo.standin.responses import EVENT_STREAM, JSON, Response, json_response, refused
from agentops.demo.standin.streaming import CHUNK_CHARACTERS, closing_events, delta_events, event

_CROWDED = "Your current concurrency is 40, which exceeds your concurrency limit of 39 based on your remaining balance."
_BUSY = "Service is too busy. We advise users to temporarily switch to alternative LLM API service providers."
_NOT_STARTED = Refusal(
    "We were unable to start processing your request within the 900-second timeout limit. Please try again later.",
    200,
    "service_unavailable_error",
)
_BROKEN = Refusal("Internal Server Error", 500, "internal_error")
_REFUSALS = {
    "402": Refusal("Insufficient Balance", 402, "unknown_error"),
    "429": Refusal(_CROWDED, 429, "rate_limit_error"),
    "429-retry-after": Refusal(_CROWDED, 429, "rate_limit_error", retry_after=1),
    "500": _BROKEN,
    "503": Refusal(_BUSY, 503, "service_unavailable_error"),
    "moderation": Refusal("Content Exists Risk"),
    "error-body": _NOT_STARTED,
}
# The reply is whole, in a form that a client must accept.
HARMLESS = ("no-usage", "separate-usage-chunk")
# The reply breaks off, so its usage never arrives.
UNFINISHED = ("error-event", "no-finish", "cut-mid-call")
FAULTS = (
    *("401", "overflow", *_REFUSALS),
    *("blank-body", "keep-alive", "silence"),
    *("insufficient-resource", "leaked-markup", "reasoning-only"),
    *UNFINISHED,
    *HARMLESS,
)


def instead_of_reply(fault: str | None, *, stream: bool, key: str, window: int, max_tokens: int) -> Response | None:
    """The response for a fault that strikes before the model runs."""
    content_type = EVENT_STREAM if stream else JSON
    match fault:
        case "401":
            return refused(wrong_key(key))
        case "overflow":
            return refused(overflow(window, window, max_tokens))
        case "blank-body":
            return Response([b"\n\n"], content_type)
        case "keep-alive":
            return Response([b": keep-alive\n\n" if stream else b"\n"], content_type, ending="keep-alive")
        case "silence":
            return Response([], status=0, ending="silence")
    return refused(_REFUSALS[fault]) if fault in _REFUSALS else None


def spoil(fault: str | None, reply: Reply) -> Reply:
    """The reply as a fault in the model itself leaves it."""
    match fault:
        case "insufficient-resource":
            half = reply.content[: len(reply.content) // 2]
            return replace(reply, content=half, calls=[], finish="insufficient_system_resource")
        case "leaked-markup":
            calls = [call.function for call in reply.calls] or [Invocation("search", "{}")]
            return replace(reply, content=reply.content + call_markup(calls), calls=[], finish="stop")
        case "reasoning-only":
            return replace(reply, reasoning=reply.reasoning or "Let me think.", content="", calls=[], finish="stop")
    return reply


def as_stream(fault: str | None, reply: Reply) -> Response:
    if fault == "cut-mid-call":
        return Response(delta_events(_first_half(reply)), EVENT_STREAM, ending="dropped")
    if fault == "error-event":
        return Response([*delta_events(_first_half(reply)), event(_BROKEN.body)], EVENT_STREAM)
    # Five characters are fewer than any marker has, so no chunk holds a whole one.
    events = delta_events(reply, 5 if fault == "leaked-markup" else CHUNK_CHARACTERS)
    if fault != "no-finish":
        events += closing_events(reply, usage_apart=fault == "separate-usage-chunk")
    return Response(events, EVENT_STREAM)


def as_body(fault: str | None, reply: Reply) -> Response:
    """Without a stream, each stream fault takes its nearest form."""
    if fault == "error-event":
        return json_response(_BROKEN.body)
    whole = json_response((replace(reply, finish=None) if fault == "no-finish" else reply).as_completion())
    if fault == "cut-mid-call":
        return Response([whole.parts[0][: len(whole.parts[0]) // 2]], ending="dropped")
    return whole


def _first_half(reply: Reply) -> Reply:
    if not reply.calls:
        return replace(reply, content=reply.content[: len(reply.content) // 2])
    *whole, last = reply.calls
    arguments = last.function.arguments
    half = ToolCall(last.id, last.type, Invocation(last.function.name, arguments[: len(arguments) // 2]))
    return replace(reply, calls=[*whole, half])
