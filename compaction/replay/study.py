"""What all replays of one run share: sizes, recorded summaries, and what each step needed."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from compaction.identifiers import argument_text, identifiers, message_text
from compaction.memory import LOOKUPS, Bytes, Pager, Source
from compaction.messages import Message
from compaction.replay.pieces import Piece, Pieces
from compaction.replay.script import Asked, Opened, Returned, Said, Script, Sent, Summarised
from compaction.tokens import TokenCounter
from compaction.wire import shown_reply

_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class Step:
    # The identifiers that it used, and that first came in a result or a person's message.
    needs: list[str]
    only_looks_up: bool
    # How many texts the run had heard by then, and the fingerprint of the request that the record has.
    heard: int
    request: int | None
    cached_tokens: int


class Study:
    def __init__(self, script: Script, measure: TokenCounter | None = None) -> None:
        """`measure` is the provider's tokenizer. A policy itself only has the estimate, corrected by its counts."""
        self.script, self.measure = script, measure
        self._made: dict[str, bytes] = {}
        self.pieces = Pieces(self.read, measure)
        self.steps: dict[int, Step] = {}
        self.summaries: dict[int, Summarised] = {}
        # What the provider had cached before the run's first request.
        self.warm_tokens: int | None = None
        self._heard: list[tuple[Message, str]] = []
        self._places: dict[str, list[int]] = {}
        self._told: dict[str, bool] = {}
        self._sent = Fingerprint(self.pieces)
        for beat in script.beats(None):
            match beat:
                case Opened() if not self._heard:
                    for message in beat.messages:
                        self._hear(message)
                case Said() | Returned():
                    self._hear(beat.message)
                case Summarised(sent=sent):
                    self.pieces.learn(sent)
                    self.summaries[self._fingerprint(sent)] = beat
                case Asked():
                    self._study(beat)

    def read(self, ref: str, start: int = 0, end: int | None = None) -> bytes | None:
        return self._made[ref][start:end] if ref in self._made else self.script.read(ref, start, end)

    def keep(self, ref: str, text: str) -> None:
        """For a text that only a replay has."""
        self._made[ref] = text.encode()

    def _fingerprint(self, sent: Sent) -> int:
        return self._sent.of(self.pieces.of_head(sent.head), sent.prompt, sent.length)

    def _study(self, asked: Asked) -> None:
        reply = shown_reply(asked.reply, self.read)
        own = [call for call in reply.tool_calls if call.function.name not in LOOKUPS]
        used = "\n".join(map(argument_text, own)) if reply.tool_calls else reply.content
        if sent := asked.sent:
            self.pieces.learn(sent)
            if self.warm_tokens is None and sent.is_exact:
                self.warm_tokens = sent.usage.cached_tokens if sent.usage else 0
        needs = [name for name in identifiers(used) if not name.startswith("ev_") and self._was_told(name)]
        looks_up = bool(reply.tool_calls) and not own
        request = self._fingerprint(sent) if sent and sent.is_exact else None
        cached = sent.usage.cached_tokens if sent and sent.usage else 0
        self.steps[asked.reply.step] = Step(needs, looks_up, len(self._heard), request, cached)
        self._hear(asked.reply)

    def _hear(self, message: Message) -> None:
        if message.tool not in LOOKUPS:
            text = message_text(message, self.read)
            for word in set(_WORD.findall(text)):
                self._places.setdefault(word, []).append(len(self._heard))
            self._heard.append((message, text))

    def _holders(self, words: str, before: int) -> list[int]:
        """The texts that may hold them: those with the rarest of their words."""
        places = min((self._places.get(word, []) for word in _WORD.findall(words)), key=len, default=[])
        return places[: bisect_left(places, before)]

    def _was_told(self, name: str) -> bool:
        if name not in self._told:
            heard = (self._heard[place] for place in self._holders(name, len(self._heard)))
            first = next((message for message, text in heard if name in text), None)
            self._told[name] = first is not None and first.kind in ("result", "user")
        return self._told[name]

    def search(self, words: str, step: int, pager: Pager) -> str:
        """What the agent's own `search` would answer before that step."""
        query = " ".join(sorted(_WORD.findall(words), key=len)[-5:]) if " " in words or '"' in words else words
        return pager.search(query, self._sources(words, self.steps[step].heard)).decode(errors="replace")

    def _sources(self, words: str, before: int) -> Iterator[tuple[str, str, Source]]:
        """Results first, as they are the sources."""
        heard = [self._heard[place][0] for place in reversed(self._holders(words, before))]
        for message in sorted(heard, key=lambda message: message.kind != "result"):
            if message.ref:
                label = f"step {message.step} {message.tool or message.kind}"
                yield label, message.ref, Bytes(self.read(message.ref) or b"")


class Fingerprint:
    """Of a request. It reads only what a prompt has gained since it was last asked about."""

    def __init__(self, pieces: Pieces) -> None:
        self._pieces = pieces
        self._last: tuple[object, int, int] = (None, 0, 0)

    def of(self, head: Piece, prompt: Sequence[Message], length: int) -> int:
        same, start, value = self._last
        if same is not prompt or start > length:
            start, value = 0, head.key
        for message in prompt[start:length]:
            value = hash((value, self._pieces.of(message).key))
        self._last = (prompt, length, value)
        return value
