"""Why a request paid the fresh price for tokens that an earlier one had sent."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from access.errors import NotFound
from compaction.cache import HIT_GRAIN
from compaction.identifiers import message_text
from compaction.messages import Message, Reader, character_start, read_json, render, total_tokens
from evidence.reading import Texts
from runs.models import Run
from runs.record import events as e
from runs.record.prompts import Prompt
from runs.record.reading import decoded, event_at, stored
from runs.views.excerpts import visible

Cause = Literal["compaction", "instructions", "tools", "settings", "rewritten", "idle", "unexplained"]
CAUSES: dict[Cause, str] = {
    "compaction": "Compaction",
    "instructions": "Changed instructions",
    "tools": "Changed tools",
    "settings": "Changed model or thinking",
    "rewritten": "Rewritten history",
    "idle": "Idle time",
    "unexplained": "The provider",
}
# No provider is known to drop a prefix sooner.
IDLE_MS = 5 * 60_000
# DeepSeek renders these ahead of everything else, or keeps a cache for each value.
_CACHED_BY = ("model", "reasoning_effort", "thinking", "user_id", "tool_choice", "response_format")
_MARGIN_BYTES = 40


@dataclass(frozen=True)
class Miss:
    cause: Cause
    tokens: int
    idle_ms: int = 0


@dataclass(frozen=True)
class Request:
    """A prompt's list only grows, so its first `length` messages are the request's for good."""

    run: Run
    reply: e.Event
    epoch: e.EpochStarted | None
    prompt: Sequence[Message]
    length: int

    @classmethod
    def answered_by(cls, run: Run, reply: e.Event, texts: Texts) -> "Request":
        assert isinstance(reply.payload, e.ModelReplied)
        prompt = Prompt.load(run, texts, reply.payload.epoch, reply.seq - 1)
        return cls(run, reply, prompt.epoch, prompt.messages, len(prompt.messages))

    @property
    def messages(self) -> Sequence[Message]:
        return self.prompt[: self.length]

    @property
    def instructions(self) -> list[Message]:
        return [message for message in self.messages if message.kind == "instructions"]

    @property
    def opening_tokens(self) -> int:
        """Our estimate of its tools and instructions, which other runs of its agent send too."""
        overhead = self.epoch.tokens - total_tokens(self.epoch.messages) if self.epoch else 0
        return overhead + total_tokens(self.instructions)

    def settings(self, read: Reader) -> dict[str, Any]:
        return (self.epoch and self.epoch.settings and read_json(self.epoch.settings, read, dict[str, Any])) or {}

    def is_readable(self, read: Reader) -> bool:
        """Of its instructions and settings. The mark of what is erased or withheld would pass for a difference."""
        refs = [*(ref for message in self.instructions for ref in message.refs()), self.epoch and self.epoch.settings]
        return all(read(ref, 0, 1) is not None for ref in refs if isinstance(ref, str) and ref)

    def parts(self, read: Reader) -> dict[Cause, bytes]:
        """What comes before the history, in the order in which DeepSeek renders it."""
        settings = self.settings(read)
        return {
            "settings": msgspec.json.encode({name: settings[name] for name in _CACHED_BY if name in settings}),
            "instructions": "\n".join(render(message.parts, read) for message in self.instructions).encode(),
            "tools": msgspec.json.encode(settings.get("tools") or []),
        }


def is_worth_a_cause(lost_tokens: int) -> bool:
    """A hit is rounded down to a whole block, so a little is always lost."""
    return lost_tokens >= HIT_GRAIN


def cause_of_rewrite(old: Request, new: Request, epochs: Sequence[e.EpochStarted], read: Reader) -> Cause:
    """`epochs` began between the two requests."""
    if any(epoch.cause == "cold" for epoch in epochs):
        return "idle"
    shrank = any(epoch.is_compaction and _shrinks(epoch) for epoch in epochs)
    differs = old.instructions != new.instructions or (old.epoch and old.epoch.settings) != epochs[-1].settings
    if differs and old.is_readable(read) and new.is_readable(read):
        before, after = old.parts(read), new.parts(read)
        # A compaction also moves new rules to the end of the instructions.
        if shrank and after["instructions"].startswith(before["instructions"]):
            after["instructions"] = before["instructions"]
        if changed := next((part for part in before if before[part] != after[part]), None):
            return changed
    return "compaction" if shrank else "instructions" if epochs[-1].cause == "instructions" else "rewritten"


def _shrinks(epoch: e.EpochStarted) -> bool:
    return any(fate.tokens_after < fate.tokens_before and fate.kind != "instructions" for fate in epoch.fates)


def cause_of_opening(earlier: Request, new: Request, read: Reader) -> Cause | None:
    """For a run's first request. Instructions that differ by more than half are another program's, and no miss."""
    if not (earlier.is_readable(read) and new.is_readable(read)):
        return None
    before, after = earlier.parts(read), new.parts(read)
    old_text, new_text = before["instructions"], after["instructions"]
    shared = _shared_bytes(old_text, new_text) + _shared_bytes(old_text[::-1], new_text[::-1])
    if not new_text or shared * 2 < len(new_text):
        return None
    return next((part for part in before if before[part] != after[part]), None)


def _shared_bytes(one: bytes, other: bytes) -> int:
    return bisect_left(range(1, min(len(one), len(other)) + 1), True, key=lambda end: one[:end] != other[:end])


def opening_before(run: Run, texts: Texts) -> Request | None:
    """The first request of the agent's run before this one. An evaluation and a file share no cache with it."""
    if run.ancestry or run.evaluation or (run.status == "imported" and run.through != "gateway"):
        return None
    alike = Run.objects.filter(
        workspace=run.workspace_id, agent_name=run.agent_name, subtask=run.subtask, through=run.through, steps__gt=0
    )
    earlier = (
        alike.filter(pk__lt=run.pk, stand_in=run.stand_in, evaluation="")
        .select_related("workspace")
        .order_by("-pk")
        .first()
    )
    replies = decoded(stored(earlier, e.ModelReplied).filter(step=1)) if earlier else []
    return Request.answered_by(earlier, replies[0], texts) if earlier and replies else None


@dataclass(frozen=True)
class Difference:
    # `settings`, `instructions`, `tools`, or a message such as `message 4`.
    part: str
    # From 0, within that part.
    byte: int
    # The end of what the two requests share, and how each goes on.
    shared: str
    was: str
    now: str
    earlier_run: str
    earlier_step: int

    @property
    def words(self) -> str:
        return f"{self.part}, byte {self.byte:,}: after “{self.shared}”, “{self.was}” became “{self.now}”"


def first_difference(run: Run, seq: int) -> Difference | None:
    """Between the request answered at that event and the one before. None if it only added, or cannot be read."""
    texts, reply = Texts(run.workspace), event_at(run, seq)
    if not isinstance(reply.payload, e.ModelReplied):
        raise NotFound(f"Event {seq} of run {run.uid} is not a reply.")
    new = Request.answered_by(run, reply, texts)
    if replies := decoded(stored(run, e.ModelReplied).filter(step=reply.step - 1)):
        old = Request.answered_by(run, replies[0], texts)
    elif (opening := opening_before(run, texts)) is None:
        return None
    else:
        old = opening
    if not (old.is_readable(texts) and new.is_readable(texts)):
        return None
    before, after = old.parts(texts), new.parts(texts)
    pairs: list[tuple[str, bytes, bytes]] = [(part, before[part], after[part]) for part in before]
    for number, (one, other) in enumerate(zip(old.messages, new.messages, strict=False), 1):
        if one != other and old.run == run:
            if any(texts(ref, 0, 1) is None for ref in (*one.refs(), *other.refs())):
                break
            pairs.append((f"message {number}", message_text(one, texts).encode(), message_text(other, texts).encode()))
            if pairs[-1][1] != pairs[-1][2]:
                break
    return next((_difference(*pair, old) for pair in pairs if pair[1] != pair[2]), None)


def _difference(part: str, was: bytes, now: bytes, old: Request) -> Difference:
    byte = _shared_bytes(was, now)
    cut = min(character_start(was, byte), character_start(now, byte))

    def shown(content: bytes, start: int, end: int) -> str:
        return visible(content[character_start(content, max(start, 0)) : character_start(content, end)])

    before, after = (shown(side, cut, cut + _MARGIN_BYTES) for side in (was, now))
    return Difference(part, byte, shown(was, cut - _MARGIN_BYTES, cut), before, after, old.run.uid, old.reply.step)
