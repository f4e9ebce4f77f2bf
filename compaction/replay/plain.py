"""A script from a plain list of Chat Completions messages.

A tool message with a true `failed` key is an error. An assistant message may have the `usage` of its request.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial

from msgspec.structs import replace

from compaction.conversation import ORPHAN, Conversation, Json
from compaction.memory import KEEPING_TOOLS, LOOKUPS, READING_TOOLS
from compaction.messages import MESSAGE_TOKENS, Message, Span, render
from compaction.policy import Moment, Output, Policy
from compaction.prices import Price, read_usage
from compaction.replay.script import Asked, Beat, Due, Head, Opened, Returned, Said, Sent
from compaction.tokens import TokenCounter, estimate
from compaction.wire import Call, overhead_tokens, read_reply

USUAL_BUDGET = 64_000


class PlainScript:
    summary_price: Price | None = None

    def __init__(
        self,
        messages: Sequence[Json],
        effects: Mapping[str, str] | None = None,
        count: TokenCounter = estimate,
        tools: Sequence[Json] | None = None,
    ) -> None:
        """A transcript seldom has its tools' definitions. All policies are then spared them alike, but for ours."""
        self.count: TokenCounter = cache(count)
        self._messages, self._effects = messages, effects or {}
        names = sorted({call["function"]["name"] for message in messages for call in message.get("tool_calls") or ()})
        self._tools = [{"name": name} for name in names] if tools is None else tools
        self._whole = Conversation("full")

    def read(self, ref: str, start: int = 0, end: int | None = None) -> bytes | None:
        return self._whole.read(ref, start, end)

    def beats(self, budget: int | None) -> Iterator[Beat]:
        """A conversation that keeps everything plays the record's part."""
        budget = budget or USUAL_BUDGET
        whole = self._whole = Conversation("full", budget, effects=self._effects, count=self.count)
        told, calls = 0, tuple[Call, ...]()
        yield Opened(self._head)
        for given in self._messages:
            sent = None
            if given["role"] == "assistant":
                whole.close_calls()
                yield from (self._beat(message, calls) for message in whole.messages[told:])
                told = len(whole.messages)
                yield Due(told, lambda _: whole.task, Moment(), budget)
                if usage := read_usage(given.get("usage")):
                    sent = Sent(Head(None, 0), whole.messages, told, usage, is_exact=False)
            whole.append(given, failed=bool(given.get("failed")))
            for message in whole.messages[told:]:
                if message.kind == "reply":
                    calls = read_reply(message.ref or "", self.read).tool_calls
                yield Asked(message, sent=sent) if message.kind == "reply" else self._beat(message, calls)
            told = len(whole.messages)

    def _head(self, policy: Policy) -> Head:
        ours = [*READING_TOOLS, *KEEPING_TOOLS] if policy.offers_memory else []
        return Head(policy.offers_memory, overhead_tokens([*self._tools, *ours], self.count))

    def _beat(self, message: Message, calls: Sequence[Call]) -> Beat:
        if message.parts[:1] == (ORPHAN,):
            return Returned(message, partial(self._shown, message, 1))
        if message.kind != "result":
            return Said(message)
        is_effect = not message.failed and self._effects.get(message.tool) in ("once", "idempotent")
        arguments = calls[message.call or 0].function.arguments
        return Returned(message, partial(self._shown, message, len(calls)), arguments, is_effect)

    def _shown(self, message: Message, siblings: int, policy: Policy, budget: int) -> Message:
        *preface, whole = message.parts
        if not isinstance(whole, Span) or message.tool in LOOKUPS:
            return message
        if (
            trimmed := policy.admit(Output(whole.ref, self.read(whole.ref) or b"", budget, siblings), self.count)
        ) is None:
            return message
        parts = (*preface, *trimmed)
        return replace(message, parts=parts, tokens=MESSAGE_TOKENS + self.count(render(parts, self.read)))
