"""How a request differs from that of the step before, and so how much of it a prefix cache could serve."""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import accumulate

import msgspec

from compaction.messages import Message, character_start
from evidence.reading import Damaged
from runs.models import Run
from runs.record import events as e
from runs.record.prompts import PastRequest, request_answered_by
from runs.record.reading import event_at, reply_at
from runs.views.excerpts import visible
from runs.views.fates import MESSAGE_NAMES

_BEFORE_BYTES, _AFTER_BYTES = 120, 280
_MOST_GONE = 30
# Providers cache whole blocks, so a little less than was shared is no miss.
_MISS_SHARE = 0.8
_CAUSES = {
    "rollback": "A rollback",
    "fork": "The fork",
    "moved": "A move",
    "definition": "A corrected definition",
    "revision": "A new version of the deliverable",
    "mask": "Hiding older results",
}


class _Body(msgspec.Struct):
    messages: list[msgspec.Raw]


@dataclass(frozen=True)
class Break:
    # The first message that differs, from 1; 0 when the tools or settings do, which come before all.
    place: int
    name: str
    byte_in_message: int
    # The text up to that byte, and how each request goes on from it.
    same: str
    was: str
    now: str


@dataclass(frozen=True)
class Difference:
    before: e.Event
    # None when the request only grew.
    broke: Break | None
    # Empty when no new epoch lies between the two.
    cause: str
    shared_bytes: int
    total_bytes: int
    shared_messages: int
    shared_tokens: int
    added: int
    # The first of the messages that the step before had and this one lacks, each with its name; and how many do.
    gone: list[tuple[str, Message]]
    gone_count: int
    # The provider cached far less than the requests share.
    missed: bool
    idle_ms: int
    exact: bool


def rewriter(cause: str) -> str:
    return _CAUSES.get(cause, "A compaction")


def difference(run: Run, event: e.Event, request: PastRequest) -> Difference | None:
    """None for a first step, a summary, an imported run, and when the step before cannot be rebuilt."""
    reply = event.payload
    if not isinstance(reply, e.ModelReplied) or not reply.epoch or event.step < 2:
        return None
    before = reply_at(run, event.step - 1)
    assert isinstance(before.payload, e.ModelReplied)
    try:
        earlier = request_answered_by(run, before)
        old, new = _messages(earlier.body), _messages(request.body)
    except (Damaged, msgspec.DecodeError):
        return None
    grew = request.body.startswith(earlier.body[:-2])
    shared = len(earlier.body) - 2 if grew else _shared_length(earlier.body, request.body)
    # Each message is followed by one byte, and the last by two.
    opening = len(request.body) - sum(len(message) + 1 for message in new) - 1
    starts = list(accumulate((len(message) + 1 for message in new), initial=opening))
    whole = sum(start - 1 <= shared for start in starts[1:])
    tokens = _shared_tokens(before.payload, earlier, whole) if shared >= opening else 0
    epoch = event_at(run, reply.epoch).payload if reply.epoch > before.seq else None
    had, has = set(old), set(new)
    gone = [(_name(message), message) for message, sent in zip(earlier.messages, old, strict=True) if sent not in has]
    counted = None if reply.estimated else reply.usage
    return Difference(
        before=before,
        broke=None if grew else _break(earlier.body, request, shared, starts, whole),
        cause=rewriter(epoch.cause) if isinstance(epoch, e.EpochStarted) else "",
        shared_bytes=shared,
        total_bytes=len(request.body),
        shared_messages=whole,
        shared_tokens=tokens,
        added=sum(sent not in had for sent in new),
        gone=gone[:_MOST_GONE],
        gone_count=len(gone),
        missed=bool(grew and counted and counted.cached_tokens < tokens * _MISS_SHARE),
        idle_ms=max(event.at_ms - (reply.latency_ms or 0) - before.at_ms, 0),
        exact=bool(earlier.exact and request.exact),
    )


def _shared_length(old: bytes, new: bytes) -> int:
    return bisect_left(range(min(len(old), len(new))), True, key=lambda at: old[: at + 1] != new[: at + 1])


def _messages(body: bytes) -> list[bytes]:
    return [bytes(message) for message in msgspec.json.decode(body, type=_Body).messages]


def _shared_tokens(reply: e.ModelReplied, request: PastRequest, messages: int) -> int:
    """Our estimate of its tools and first messages, scaled to what the provider counted for all of it."""
    tools = reply.parts[0] if reply.parts else 0
    sizes = [message.tokens for message in request.messages]
    part, whole = tools + sum(sizes[:messages]), tools + sum(sizes)
    return round(part * reply.usage.input_tokens / whole) if reply.usage and whole else part


def _break(old: bytes, request: PastRequest, byte: int, starts: list[int], whole: int) -> Break:
    new, index = request.body, min(whole, len(request.messages) - 1)
    in_settings = byte < starts[0]
    start = 0 if in_settings else starts[index]
    at = character_start(new, byte)
    same = new[max(character_start(new, max(at - _BEFORE_BYTES, 0)), start) : at]
    was, now = (visible(body[at : character_start(body, at + _AFTER_BYTES)]) for body in (old, new))
    place, name = (0, "Tools and settings") if in_settings else (index + 1, _name(request.messages[index]))
    return Break(place, name, byte - start, visible(same), was, now)


def _name(message: Message) -> str:
    return message.tool or MESSAGE_NAMES[message.kind]
