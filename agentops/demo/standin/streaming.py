"""A reply as server-sent events."""

import json
from collections.abc import Iterator

from agentops.demo.standin.answers import Json
from agentops.demo.standin.replies import Reply

DONE = b"data: [DONE]\n\n"
# Far coarser than a real stream, because the client's work grows with the number of chunks.
CHUNK_CHARACTERS = 96


def event(payload: Json) -> bytes:
    return f"data: {json.dumps(payload)}\n\n".encode()


def delta_events(reply: Reply, size: int = CHUNK_CHARACTERS) -> list[bytes]:
    return [event(_chunk(reply, delta)) for delta in _deltas(reply, size)]


def closing_events(reply: Reply, *, usage_apart: bool = False) -> list[bytes]:
    finish = _chunk(reply, {"content": ""}, reply.finish)
    if usage_apart:
        return [event(finish), event(finish | {"choices": [], "usage": reply.usage}), DONE]
    return [event(finish | ({"usage": reply.usage} if reply.usage else {})), DONE]


def _chunk(reply: Reply, delta: Json, finish: str | None = None) -> Json:
    choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}
    return reply.envelope("chat.completion.chunk", [choice])


def _deltas(reply: Reply, size: int) -> Iterator[Json]:
    if reply.reasoning is None:
        yield {"role": "assistant", "content": ""}
    else:
        yield {"role": "assistant", "content": None, "reasoning_content": ""}
        yield from ({"content": None, "reasoning_content": part} for part in _split(reply.reasoning, size))
    yield from ({"content": part} for part in _split(reply.content, size))
    for index, call in enumerate(reply.calls):
        named = {"name": call.function.name, "arguments": ""}
        yield {"tool_calls": [{"index": index, "id": call.id, "type": "function", "function": named}]}
        for part in _split(call.function.arguments, size):
            yield {"tool_calls": [{"index": index, "function": {"arguments": part}}]}


def _split(text: str, size: int) -> list[str]:
    """At least two parts where there can be, so that a client has to join them."""
    size = max(1, min(size, (len(text) + 1) // 2))
    return [text[start : start + size] for start in range(0, len(text), size)]
