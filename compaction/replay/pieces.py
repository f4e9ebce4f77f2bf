"""Messages as the provider's cache sees them, and their sizes, learned from recorded usage where there is any."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from compaction.identifiers import argument_text
from compaction.messages import Message, Reader, render
from compaction.replay.script import Head, Sent
from compaction.tokens import TokenCounter
from compaction.wire import shown_reply

# In DeepSeek's rendering: the markers around a message, and around a call with one argument.
_MESSAGE_MARKUP = 6
_CALL_MARKUP = 36
# Outside these, of measured over estimated tokens, a count takes in something that the text lacks, or leaves it out.
_LEAST_RATIO, _MOST_RATIO = 0.4, 1.4
_ROLES = {"instructions": "system", "result": "tool"}


@dataclass(slots=True, eq=False)
class Piece:
    # Equal for messages that the cache cannot tell apart. It does not see call ids.
    key: int
    # All that the model reads in it.
    text: str
    estimate: int
    measured: int | None = None


# What opens a reply also ends each request, so a request is no prefix of one that goes on with another role.
MARKER = Piece(-1, "", 2, 2)


class Pieces:
    def __init__(self, read: Reader, measure: TokenCounter | None) -> None:
        """`measure` is the provider's tokenizer, if it is at hand."""
        self._read, self._measure = read, measure
        self._keys: dict[Hashable, int] = {}
        self._by_form: dict[Hashable, Piece] = {}
        self._by_text: dict[Hashable, Piece] = {}
        self._measured = self._estimated = 1
        # Of the latest request that was learned from.
        self._last: tuple[Sent, int] | None = None

    def of(self, message: Message) -> Piece:
        form = (message.kind, message.ref, message.shortened, message.parts)
        if (piece := self._by_form.get(form)) is None:
            piece = self._by_form[form] = self._made(message)
        return piece

    def of_head(self, head: Head) -> Piece:
        return self._by_text.setdefault(head, Piece(self._key(head.key), "", head.tokens))

    def sequence(self, messages: Iterable[Message]) -> list[Piece]:
        return [piece for m in messages for piece in ((MARKER, self.of(m)) if m.kind == "reply" else (self.of(m),))]

    def request(self, head: Piece, messages: Sequence[Message]) -> list[Piece]:
        """DeepSeek renders the tools after the instructions."""
        first = int(bool(messages) and messages[0].kind == "instructions")
        return [*self.sequence(messages[:first]), head, *self.sequence(messages[first:])]

    def tokens(self, piece: Piece) -> int:
        return round(piece.estimate * self._measured / self._estimated) if piece.measured is None else piece.measured

    def _key(self, identity: Hashable) -> int:
        return self._keys.setdefault(identity, len(self._keys))

    def _made(self, message: Message) -> Piece:
        names, read = list[str](), list[str]()
        if message.kind == "reply":
            reply = shown_reply(message, self._read)
            names = [call.function.name for call in reply.tool_calls]
            texts = [reply.reasoning_content, reply.content, *(call.function.arguments for call in reply.tool_calls)]
            read = [argument_text(call) for call in reply.tool_calls]
        else:
            texts = [render(message.parts, self._read)]
        key = self._key((message.kind == "reply" or _ROLES.get(message.kind), *names, *texts))
        # Each occurrence has its own size, so that what is learned of one request adds up to that request.
        if (piece := self._by_text.get((key, message.ref))) is None:
            marker = MARKER.estimate * (message.kind == "reply")
            piece = self._by_text[key, message.ref] = Piece(key, "\n".join([*texts, *read]), message.tokens - marker)
            if self._measure:
                piece.measured = _MESSAGE_MARKUP - marker + _CALL_MARKUP * len(names) + sum(map(self._measure, texts))
        return piece

    def learn(self, sent: Sent) -> None:
        """The provider's count of a request, less the pieces whose sizes are known, is shared among the others."""
        if sent.usage is None:
            return
        pieces, known, reply_tokens = self._news(sent)
        self._last = sent, sent.usage.output_tokens
        if not (known or sent.is_exact):
            return
        unknown = list(dict.fromkeys(piece for piece in pieces if piece.measured is None))
        left = sent.usage.input_tokens - known - sum(piece.measured or 0 for piece in pieces)
        if not (sent.is_exact or _LEAST_RATIO < left / (sum(piece.estimate for piece in unknown) or 1) < _MOST_RATIO):
            return
        # The reply before took as many tokens as the provider billed for writing it.
        is_sent_back = bool(unknown) and unknown[0] is pieces[0] and reply_tokens < _MOST_RATIO * pieces[0].estimate
        if 0 < reply_tokens < left and len(unknown) > 1 and is_sent_back:
            unknown.pop(0).measured, left = reply_tokens, left - reply_tokens
        estimated = sum(piece.estimate for piece in pieces if piece.measured is None)
        if left > 0 and estimated:
            self._measured, self._estimated = self._measured + left, self._estimated + estimated
            for piece in sorted(unknown, key=pieces.count, reverse=True):
                piece.measured = round(left * piece.estimate / estimated)
                left, estimated = (
                    left - piece.measured * pieces.count(piece),
                    estimated - piece.estimate * pieces.count(piece),
                )

    def _news(self, sent: Sent) -> tuple[Sequence[Piece], int, int]:
        """The pieces that the last request lacked, the tokens of those that it had, and those of its reply."""
        if self._last and (last := self._last[0]).prompt is sent.prompt and last.usage and last.length < sent.length:
            return (
                [*self.sequence(sent.prompt[last.length : sent.length])[1:], MARKER],
                last.usage.input_tokens,
                self._last[1],
            )
        return [*self.request(self.of_head(sent.head), sent.prompt[: sent.length]), MARKER], 0, 0
