"""A brain's answer as a Chat Completions reply, cut to the output limit."""

import hashlib
import json
import time
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import msgspec

from agentops.demo.standin.answers import Answer, Json
from agentops.demo.standin.prompt import assistant_piece
from agentops.demo.standin.request import Assistant, Invocation, Request, ToolCall

FINGERPRINT = "agentops-stand-in"


@dataclass(frozen=True)
class Reply:
    id: str
    model: str
    reasoning: str | None  # None when thinking is off.
    content: str
    calls: list[ToolCall]
    finish: str | None
    usage: Json | None = None
    created: int = field(default_factory=lambda: int(time.time()))

    def as_piece(self) -> str:
        message = Assistant(self.content, self.reasoning, self.calls)
        return assistant_piece(message, with_reasoning=self.reasoning is not None)

    def envelope(self, kind: str, choices: list[Json]) -> Json:
        return {
            "id": self.id,
            "object": kind,
            "created": self.created,
            "model": self.model,
            "system_fingerprint": FINGERPRINT,
            "choices": choices,
        }

    def as_completion(self) -> Json:
        message: Json = {"role": "assistant", "content": self.content}
        if self.reasoning is not None:
            message["reasoning_content"] = self.reasoning
        if self.calls:
            message["tool_calls"] = msgspec.to_builtins(self.calls)
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": self.finish}
        return self.envelope("chat.completion", [choice]) | ({"usage": self.usage} if self.usage else {})


def reply_to(request: Request, answer: Answer, *, model: str, prompt_digest: bytes) -> Reply:
    """Ids follow from the prompt, so a repeated request gets the same ones, streamed or not."""
    stem = hashlib.sha256(prompt_digest).hexdigest()
    calls = [
        ToolCall(
            f"call_{position:02}_{stem[:24]}" if call.id is None else call.id,
            "function",
            Invocation(
                call.name,
                call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments, ensure_ascii=False),
            ),
        )
        for position, call in enumerate(answer.calls)
    ]
    finish = answer.finish or ("tool_calls" if calls else "stop")
    return Reply(stem[32:], model, answer.reasoning if request.thinks else None, answer.content, calls, finish)


def cut_to_limit(reply: Reply, max_tokens: int, count_tokens: Callable[[str], int]) -> Reply:
    lengths = range(1, len(reply.as_piece()))
    kept = bisect_right(lengths, max_tokens, key=lambda length: count_tokens(_head(reply, length).as_piece()))
    return replace(_head(reply, kept), finish="length")


def _head(reply: Reply, characters: int) -> Reply:
    """What had been written after so many characters: reasoning first, then content, then calls."""
    reasoning = reply.reasoning and reply.reasoning[:characters]
    characters -= len(reasoning or "")
    content = reply.content[:characters]
    characters -= len(content)
    calls = []
    for call in reply.calls:
        if characters > 0:
            arguments = call.function.arguments[:characters]
            calls.append(ToolCall(call.id, call.type, Invocation(call.function.name, arguments)))
            characters -= len(arguments)
    return replace(reply, reasoning=reasoning, content=content, calls=calls)


def usage(*, prompt: int, cached: int, completion: int, reasoning: int | None) -> Json:
    details = {} if reasoning is None else {"completion_tokens_details": {"reasoning_tokens": reasoning}}
    return {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": prompt + completion,
        "prompt_tokens_details": {"cached_tokens": cached},
        **details,
        "prompt_cache_hit_tokens": cached,
        "prompt_cache_miss_tokens": prompt - cached,
    }
