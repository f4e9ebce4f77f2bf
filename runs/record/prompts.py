"""The prompt that a run's events add up to. The live engine and the rebuild of a past request share this code."""

from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from compaction.messages import Message, read_json
from compaction.policy import SummaryRequest
from compaction.wire import MessageEncoder, body_opening, request_body
from evidence.reading import Texts
from runs.models import Run
from runs.record import events as e
from runs.record.reading import events_between, reply_at

# The summariser's reasoning counts against this too.
SUMMARY_OUTPUT_TOKENS = 8000
_PART_OF_KIND = {
    "instructions": "instructions",
    "goal": "instructions",
    "earlier": "carried",
    "state": "carried",
    "reply": "replies",
    "result": "results",
    "user": "messages",
    "notice": "messages",
}


def message_of(event: e.Event) -> Message | None:
    """What the event appends to the prompt, if anything."""
    seq, ref, step = event.seq, event.evidence, event.step
    match event.payload:
        case e.ModelReplied(tokens=tokens):
            return Message("reply", tokens, (), seq, ref, step)
        case e.MessageAdded() as added:
            return Message(added.kind, added.tokens, added.parts, seq, ref or added.ref, step)
        case e.ToolResult() as result if (result.call or 0) >= 0:
            parts = (event.span(result.size),) if result.shown is None else result.shown
            failed = result.outcome != "ok"
            return Message("result", result.tokens, parts, seq, ref, step, result.call, result.tool, failed)
    return None


class Prompt:
    """Follows events. Each message is encoded and hashed once, however many requests carry it."""

    def __init__(self, run: Run, texts: Texts) -> None:
        self._run = run
        self._texts = texts
        self._restart(None)
        self.began_ms = 0

    @classmethod
    def load(cls, run: Run, texts: Texts, epoch: int, through: int) -> "Prompt":
        prompt = cls(run, texts)
        for event in events_between(run, max(epoch - 1, 0), through):
            prompt.follow(event)
        return prompt

    def _restart(self, epoch: e.EpochStarted | None) -> None:
        self.epoch = epoch
        self.messages: list[Message] = list(epoch.messages) if epoch else []
        self._encoded: list[bytes] = []
        self._encoder = MessageEncoder(self._texts)
        self._settings = b""
        self._hasher = self._run.workspace.hasher()

    def follow(self, event: e.Event) -> None:
        if isinstance(event.payload, e.EpochStarted):
            self._restart(event.payload)
            self.began_ms = event.at_ms
        elif message := message_of(event):
            self.messages.append(message)

    def preload(self, messages: Iterable[Message]) -> None:
        self._texts.preload(ref for message in messages for ref in message.refs())

    def encoded(self) -> list[bytes]:
        fresh = self.messages[len(self._encoded) :]
        self.preload(fresh)
        if not self._settings:
            whole = self.epoch and self.epoch.settings and read_json(self.epoch.settings, self._texts, msgspec.Raw)
            self._settings = bytes(whole) if whole else msgspec.json.encode({"model": self._run.model})
            self._hasher.update(body_opening(self._settings))
        for message in fresh:
            encoded = self._encoder.encode(message)
            self._hasher.update(b"," + encoded if self._encoded else encoded)
            self._encoded.append(encoded)
        return self._encoded

    def sizes(self, overhead: int) -> tuple[int, ...]:
        """Estimated tokens, in the order of `PROMPT_PARTS`."""
        sizes = dict.fromkeys(e.PROMPT_PARTS, 0) | {"tools": overhead}
        for message in self.messages:
            sizes[_PART_OF_KIND[message.kind]] += message.tokens
        return tuple(sizes.values())

    def request(self) -> tuple[bytes, str]:
        """The body, and its keyed digest."""
        messages = self.encoded()
        hasher = self._hasher.copy()
        hasher.update(b"]}")
        return request_body(self._settings, messages), hasher.hexdigest()

    def summary_request(self, request: SummaryRequest, model: str) -> tuple[bytes, str]:
        """Tools and thinking stay as they are: changing either would forfeit the cached prefix."""
        encode = MessageEncoder(self._texts).encode
        messages = [*self.encoded()[: request.prefix], *map(encode, [*request.carried, request.ask])]
        settings = msgspec.json.decode(self._settings) | {"model": model, "max_tokens": SUMMARY_OUTPUT_TOKENS}
        body = request_body(msgspec.json.encode(settings), messages)
        return body, self._run.workspace.digest(body).hex()


@dataclass(frozen=True)
class PastRequest:
    body: bytes
    messages: list[Message]
    # Whether the body has the digest taken when it was sent; None for an imported run, which has none.
    exact: bool | None


def request_answered_by(run: Run, event: e.Event) -> PastRequest:
    """`event` is a reply or a summary."""
    answer = event.payload
    assert isinstance(answer, e.ModelReplied | e.SummaryMade)
    prompt = Prompt.load(run, Texts(run.workspace), answer.epoch, event.seq - 1)
    if isinstance(answer, e.SummaryMade):
        request = SummaryRequest(answer.prefix, answer.ask, answer.first_step, answer.last_step, answer.carried)
        (body, digest), messages = (
            prompt.summary_request(request, answer.asked_model),
            request.messages(prompt.messages),
        )
    else:
        (body, digest), messages = prompt.request(), prompt.messages
    # A bundle's digests were keyed by another workspace.
    comparable = answer.request and run.status != "imported"
    return PastRequest(body, messages, digest == answer.request if comparable else None)


def request_at_step(run: Run, step: int) -> PastRequest:
    return request_answered_by(run, reply_at(run, step))
