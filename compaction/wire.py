"""Messages as Chat Completions JSON.

Past requests are rebuilt by this code, so what it writes for a stored message must never change.
"""

import re
from collections.abc import Iterable, Sequence

import msgspec
from msgspec import Struct

from compaction.messages import CALL_TOKENS, MESSAGE_TOKENS, Message, Reader, erased_mark, read_json, render
from compaction.tokens import TokenCounter

_encode = msgspec.json.Encoder().encode
_SURROGATE = re.compile("[\ud800-\udfff]")


class Function(Struct, frozen=True):
    name: str
    arguments: str


class Call(Struct, frozen=True, tag="function"):
    id: str
    function: Function


class Reply(Struct, frozen=True, tag_field="role", tag="assistant", omit_defaults=True):
    """A model's reply as it is stored and sent back. DeepSeek wants `reasoning_content` even when empty."""

    content: str
    reasoning_content: str
    tool_calls: tuple[Call, ...] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.content or self.reasoning_content or self.tool_calls)

    def encode(self) -> bytes:
        return _encode(self)

    def tokens(self, count: TokenCounter) -> int:
        calls = sum(CALL_TOKENS + count(c.function.name) + argument_tokens(c, count) for c in self.tool_calls)
        return MESSAGE_TOKENS + count(self.content) + count(self.reasoning_content) + calls


def argument_tokens(call: Call, count: TokenCounter) -> int:
    # DeepSeek wraps each argument in markup of about this size.
    return count(call.function.arguments) + 16 * call.function.arguments.count('":')


def overhead_tokens(tools: Sequence[object], count: TokenCounter) -> int:
    """The size of a request with no messages. The framing is what DeepSeek's own renderer adds."""
    return 40 + (260 + count(msgspec.json.format(_encode(tools).decode(), indent=0)) if tools else 0)


def encodable(text: str) -> str:
    """Joins surrogate pairs that arrived apart and replaces lone halves, which UTF-8 cannot carry."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def make_reply(content: str, reasoning: str, calls: Iterable[tuple[str, str, str]]) -> Reply:
    """Each call is its id, its tool's name and its arguments."""
    made = tuple(Call(encodable(id_), Function(encodable(name), encodable(text))) for id_, name, text in calls)
    return Reply(encodable(content), encodable(reasoning), made)


def read_reply(ref: str, read: Reader) -> Reply:
    return read_json(ref, read, Reply) or Reply(erased_mark(ref, read), "")


def shown_reply(message: Message, read: Reader) -> Reply:
    assert message.ref is not None
    reply = read_reply(message.ref, read)
    if not message.shortened:
        return reply
    if message.shortened == "reasoning":
        return Reply(reply.content, "", reply.tool_calls)
    calls = tuple(Call(call.id, Function(call.function.name, "{}")) for call in reply.tool_calls)
    return Reply(reply.content if message.shortened == "arguments" else render(message.parts, read), "", calls)


class MessageEncoder:
    """Encodes a prompt's messages in order, giving each result the id of its call."""

    def __init__(self, read: Reader) -> None:
        self._read = read
        self._calls: Sequence[Call] = ()

    def encode(self, message: Message) -> bytes:
        if message.kind == "reply":
            reply = shown_reply(message, self._read)
            self._calls = reply.tool_calls
            return reply.encode()
        content = render(message.parts, self._read)
        if message.kind != "result":
            return _encode({"role": "system" if message.kind == "instructions" else "user", "content": content})
        # Only an imported or erased reply can lack the call.
        known = message.call is not None and message.call < len(self._calls)
        call_id = self._calls[message.call or 0].id if known else ""
        return _encode({"role": "tool", "tool_call_id": call_id, "content": content})


def body_opening(settings: bytes) -> bytes:
    """`settings` is a JSON object with everything of the request but its messages."""
    return settings[:-1] + b',"messages":['


def request_body(settings: bytes, messages: Iterable[bytes]) -> bytes:
    return b"".join((body_opening(settings), b",".join(messages), b"]}"))
