"""What a model's answer means: a reply that can be recorded, or a fault with its cause."""

import re
from dataclasses import dataclass, field
from typing import Any, Protocol

from compaction.prices import Usage, read_usage
from compaction.wire import Reply, make_reply

STAND_IN_FINGERPRINT = "agentops-stand-in"
# Far past the longest reply that a model may write; it stops a broken server from filling memory.
MAX_REPLY_CHARACTERS = 16_000_000
_OVERFLOW = re.compile(r"maximum context length|input token exceed|context_length_exceeded", re.IGNORECASE)
_CAUSES = {401: "bad_key", 402: "no_balance", 403: "bad_key", 408: "provider_error", 409: "provider_error"}
_LEAKED_MARKUP = re.compile(r"<[|｜]{1,2}\s?DSML\s?[|｜]{1,2}")


@dataclass
class Completion:
    """A reply as it arrives, chunk by chunk."""

    model: str = ""
    stand_in: bool = False
    usage: Usage | None = None
    finish: str | None = None
    latency_ms: int = 0
    _content: list[str] = field(default_factory=list)
    _reasoning: list[str] = field(default_factory=list)
    _calls: dict[Any, tuple[str, str, list[str]]] = field(default_factory=dict)
    _characters: int = 0

    def add(self, chunk: Any) -> None:
        """Takes a stream's chunk, or a whole response from a server that does not stream."""
        try:
            self.model = str(chunk.get("model") or self.model)
            self.stand_in |= chunk.get("system_fingerprint") == STAND_IN_FINGERPRINT
            self.usage = read_usage(chunk.get("usage")) or self.usage
            for choice in (chunk.get("choices") or [])[:1]:
                self.finish = choice.get("finish_reason") or self.finish
                self._add_delta(choice.get("delta") or choice.get("message") or {})
        except (AttributeError, TypeError, KeyError):
            raise Fault("bad_response", "The answer is not in the Chat Completions format.", self) from None

    def _add_delta(self, delta: Any) -> None:
        self._extend(self._content, delta.get("content"))
        self._extend(self._reasoning, delta.get("reasoning_content") or delta.get("reasoning"))
        for position, part in enumerate(delta.get("tool_calls") or []):
            function = part.get("function") or {}
            index = part["index"] if part.get("index") is not None else part.get("id") or position
            call_id, name, arguments = self._calls.get(index, ("", "", []))
            self._calls[index] = (
                call_id or str(part.get("id") or ""),
                name or str(function.get("name") or ""),
                arguments,
            )
            self._extend(arguments, function.get("arguments"))

    def _extend(self, pieces: list[str], piece: object) -> None:
        if piece is None:
            return
        if not isinstance(piece, str):
            raise TypeError
        self._characters += len(piece)
        if self._characters > MAX_REPLY_CHARACTERS:
            raise Fault("bad_response", f"The reply ran past {MAX_REPLY_CHARACTERS:,} characters.")
        pieces.append(piece)

    def reply(self) -> Reply:
        """A request with a missing or repeated id is refused, so such calls get an id of their own."""
        calls, seen = [], set()
        for position, (call_id, name, arguments) in enumerate(list(self._calls.values())):
            call_id = call_id or f"call_{position}"
            while call_id in seen:
                call_id = f"{call_id}_{position}{REPEATED_ID}"
            seen.add(call_id)
            calls.append((call_id, name, "".join(arguments)))
        return make_reply("".join(self._content), "".join(self._reasoning), calls)

    def check(self) -> None:
        """Raises for each failure that arrives as HTTP 200. Nothing of such a reply is ever run."""
        content = "".join(self._content)
        match self.finish:
            case None:
                raise Fault("broken_stream", "The answer ended before the reply was finished.", self)
            case "length":
                raise Fault("output_limit", "The reply reached the output limit and was cut off.", self)
            case "content_filter":
                raise Fault("moderation", "The provider's content filter stopped the reply.", self)
            case "insufficient_system_resource" | "aborted" | "error":
                raise Fault("provider_error", f"The provider gave up on the reply ({self.finish}).", self)
        if not self._calls and _LEAKED_MARKUP.search(content):
            raise Fault("leaked_markup", "The reply holds a tool call as markup in its text.", self)
        if not self._calls and not content.strip():
            raise Fault("empty_reply", "The reply has neither text nor a tool call.", self)


REPEATED_ID = "_repeated"


@dataclass
class Fault(Exception):
    cause: str
    message: str
    partial: Completion | None = None
    http_status: int | None = None
    retry_after_seconds: float | None = None


class ChatModel(Protocol):
    def complete(self, body: bytes, deadline_seconds: float) -> Completion:
        """Returns a whole, checked reply, or raises Fault."""


def refusal_of(status: int | None, error: Any, completion: Completion) -> Fault:
    """`status` is None for an error that came inside an HTTP 200."""
    said = str(error.get("message") or error) if isinstance(error, dict) else str(error or "no reason given")
    if _OVERFLOW.search(said):
        cause = "context_overflow"
    elif "Content Exists Risk" in said:
        cause = "moderation"
    elif "Insufficient Balance" in said:
        cause = "no_balance"
    elif status == 429:
        cause = "rate_limited"
    elif status is None or status >= 500:
        cause = "provider_error"
    else:
        cause = _CAUSES.get(status, "request_refused")
    return Fault(cause, f"The endpoint answered HTTP {status or '200 with an error'}: {said}", completion, status)
