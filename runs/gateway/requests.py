"""A client's request as the record needs it. Whatever cannot be read here is still forwarded."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import msgspec

from access.models import Workspace
from compaction.wire import Reply, encodable, make_reply

_canonical = msgspec.json.Encoder(order="sorted").encode
# How the reply comes back says nothing of what was asked.
_TRANSPORT = ("messages", "stream", "stream_options")
_INSTRUCTING = ("system", "developer")


@dataclass(frozen=True, slots=True)
class Said:
    """One message. Clients send a reply back without its reasoning, or with its JSON spaced anew; its digest stays."""

    role: str
    text: str
    digest: bytes
    raw: dict[str, Any]
    # Whether it has an image or another part that is not text.
    has_more: bool = False

    @property
    def key(self) -> int:
        return int.from_bytes(self.digest[:8], signed=True)

    @property
    def call_id(self) -> str:
        return str(self.raw.get("tool_call_id") or "")

    @property
    def reply(self) -> Reply:
        return make_reply(self.text, _text(self.raw.get("reasoning_content"))[0], _calls(self.raw))


@dataclass(frozen=True)
class Asked:
    model: str
    # The request without its messages, as JSON.
    settings: bytes
    messages: list[Said]
    # For each length of the list, from 0, the digest of that much of it.
    histories: list[bytes]

    def history_with(self, reply: Said) -> bytes:
        return _chained(self.histories[-1], reply.digest)

    @property
    def opening(self) -> str:
        """The digest of the instructions that it begins with."""
        return self.histories[sum(1 for _ in takewhile(lambda one: one.role in _INSTRUCTING, self.messages))].hex()

    def talk(self, length: int, *more: Said) -> str:
        """Of that much of the list without its instructions, which some clients stamp with the time."""
        said = (one.digest for one in (*self.messages[:length], *more) if one.role not in _INSTRUCTING)
        return hashlib.blake2b(b"".join(said), digest_size=16).hexdigest()


def read_request(workspace: Workspace, owner: str, body: bytes) -> Asked | None:
    """None unless it has a list of messages."""
    whole = parsed(body)
    if not (isinstance(raw := whole.get("messages"), list) and raw and all(isinstance(one, dict) for one in raw)):
        return None
    keyed = _keyed(workspace, owner)
    messages, histories = [_said(keyed, one) for one in raw], [b""]
    for message in messages:
        histories.append(_chained(histories[-1], message.digest))
    settings = encoded({name: value for name, value in whole.items() if name not in _TRANSPORT})
    return Asked(str(whole.get("model") or ""), settings, messages, histories)


def parsed(body: bytes) -> dict[str, Any]:
    for decode in (msgspec.json.decode, json.loads):
        # The second takes what the first refuses, such as half of an emoji.
        with suppress(ValueError, RecursionError):
            return whole if isinstance(whole := decode(body), dict) else {}
    return {}


def said_of(workspace: Workspace, owner: str, reply: Reply) -> Said:
    return _said(_keyed(workspace, owner), msgspec.json.decode(reply.encode()))


def _keyed(workspace: Workspace, owner: str) -> "hashlib.blake2b":
    keyed = workspace.hasher()
    keyed.update(f"message of {owner}".encode())
    return keyed


def _chained(history: bytes, digest: bytes) -> bytes:
    return hashlib.blake2b(history + digest, digest_size=16).digest()


def _said(keyed: "hashlib.blake2b", raw: dict[str, Any]) -> Said:
    role, (text, more) = str(raw.get("role")), _text(raw.get("content"))
    calls = [(call_id, name, _arguments(text)) for call_id, name, text in _calls(raw)] if "tool_calls" in raw else []
    hasher = keyed.copy()
    hasher.update(encoded([role, text.strip(), calls, raw.get("tool_call_id"), more]))
    return Said(role, text, hasher.digest(), raw, bool(more))


def encoded(value: object) -> bytes:
    try:
        return _canonical(value)
    except (UnicodeError, OverflowError):
        return encodable(json.dumps(value, ensure_ascii=False, sort_keys=True)).encode()


def _text(content: object) -> tuple[str, list[object]]:
    """With the parts that are not text, each of which leaves a word in its place."""
    if content is None or isinstance(content, str):
        return content or "", []
    texts, more = [], []
    for part in content if isinstance(content, list) else [content]:
        if isinstance(text := part.get("text") if isinstance(part, dict) else part, str):
            texts.append(text)
        else:
            more.append(part)
            texts.append(f"[{str(part.get('type', 'part'))[:40] if isinstance(part, dict) else 'part'}]")
    return "".join(texts), more


def _calls(raw: dict[str, Any]) -> Iterable[tuple[str, str, str]]:
    for call in calls if isinstance(calls := raw.get("tool_calls"), list) else ():
        if isinstance(call, dict) and isinstance(function := call.get("function"), dict):
            arguments = function.get("arguments") or ""
            text = arguments if isinstance(arguments, str) else encoded(arguments).decode()
            yield str(call.get("id") or ""), str(function.get("name") or ""), text


def _arguments(text: str) -> object:
    try:
        return msgspec.json.decode(text or "{}")
    except (ValueError, RecursionError):
        return text
