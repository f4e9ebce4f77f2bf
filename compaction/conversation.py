"""A policy at work on a plain list of Chat Completions messages, in memory, with no Django and no record.

conversation = Conversation("structured", budget=16_000, summarise=ask_a_model)
conversation.extend(messages)
prompt = conversation.prompt()
"""

import base64
import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from compaction.epochs import rules_text
from compaction.memory import LOOKUPS, MOST_ENTRIES, Bytes, Pager, Source, Unanswerable
from compaction.messages import MESSAGE_TOKENS, Kind, Message, Parts, Span, joined, render
from compaction.plain_task import PlainTask
from compaction.policies import load_policy
from compaction.policy import TOPICS, Context, Epoch, Moment, Options, Output, Plan, Policy, Summary, SummaryRequest
from compaction.prices import Price
from compaction.rules import RULES_TOKENS, require_room_for
from compaction.structured import page_allowance
from compaction.summaries import checked
from compaction.tokens import TokenCounter, estimate
from compaction.window import Window
from compaction.wire import Call, MessageEncoder, encodable, make_reply, overhead_tokens
from compaction.wording import Wording

log = logging.getLogger(__name__)
Json = dict[str, Any]
ORPHAN = "[A result without its call]\n"
# Gets the messages of a summary request, and returns the model's text. It may fail, or return nothing.
Summariser = Callable[[list[Json]], str | None]


class Conversation(Window):
    def __init__(
        self,
        policy: str | Policy = "structured",
        budget: int = 64_000,
        *,
        summarise: Summariser | None = None,
        tools: Sequence[Json] = (),
        effects: Mapping[str, str] | None = None,
        options: Options | None = None,
        price: Price | None = None,
        rules_tokens: int = RULES_TOKENS,
        count: TokenCounter = estimate,
    ) -> None:
        """`tools` are the request's, for their size. `effects` gives a tool's effect by name; the default is `read`."""
        chosen = load_policy(policy, options) if isinstance(policy, str) else policy
        super().__init__(chosen, budget, overhead_tokens(tools, count), count)
        self.epochs: list[tuple[Plan, Epoch]] = []
        self.task = PlainTask(Wording(self.read, count, budget), effects or {})
        self._summarise, self._price, self._rules_tokens = summarise, price, rules_tokens
        self._evidence: dict[str, bytes] = {}
        self._past: list[Message] = []
        self._summaries: list[Summary] = []
        self._calls: Sequence[Call] = ()
        self._unanswered: list[int] = []
        self._held: list[tuple[Kind, Parts, str]] = []
        # The current epoch's messages as JSON; each is written out once.
        self._sent: list[Json] = []
        self._encoder = MessageEncoder(self.read)
        self._step = 0

    def read(self, ref: str, start: int = 0, end: int | None = None) -> bytes | None:
        return self._evidence[ref][start:end]

    def extend(self, messages: Iterable[Json]) -> None:
        for message in messages:
            self.append(message)

    def append(self, message: Json, *, failed: bool = False) -> None:
        """The first user message is the goal. `failed` says that a tool's result is an error."""
        role, text = message.get("role"), _text_of(message.get("content"))
        if role == "tool":
            self._append_result(str(message.get("tool_call_id")), text, failed)
        elif role == "assistant":
            self._append_reply(message, text)
        elif role == "user":
            self._append_user(self._store(text))
        elif role in ("system", "developer"):
            span = self._store(text)
            if self.messages:
                self._say("instructions", (span,), span.ref)
            else:
                self.task.set_instructions(span)
                self._open(span.ref)
        else:
            raise ValueError(f"A message has the role {role!r}; it must be system, user, assistant or tool.")

    def add_rule(self, text: str) -> None:
        """Raises ValueError if the rules would outgrow their slot."""
        require_room_for(
            [*(render([rule], self.read) for rule in self.task.rules()), text], self._rules_tokens, self.count
        )
        self.task.add_rule(span := self._store(text))
        if self.messages:
            self._say("notice", ("[New rule] ", span), span.ref)

    def replace_goal(self, text: str) -> None:
        self.task.set_goal(span := self._store(text))
        self._say("notice", ("[New goal] This supersedes the earlier goal, which is cancelled.\n", span), span.ref)

    def pin(self, ref: str) -> None:
        self.task.pin(Span(ref, 0, len(self._evidence[ref])))

    def measured(self, input_tokens: int) -> None:
        """Give the provider's count for the latest prompt, before appending its reply."""
        self.gauge.measure(input_tokens)

    def prompt(self, *, compact: bool = False, phase_ended: bool = False, idle_seconds: float = 0) -> list[Json]:
        """The messages of the next request, compacted if that is due. Raises OverBudget when nothing fits."""
        self.close_calls()
        self.tend(self.task, Moment(0, self._price, phase_ended, idle_seconds, compact), self._step)
        self._sent += [msgspec.json.decode(self._encoder.encode(m)) for m in self.messages[len(self._sent) :]]
        return list(self._sent)

    def answer(self, name: str, arguments: Json) -> str:
        """Answers a call of one of `memory.READING_TOOLS`."""
        pager = Pager(page_allowance(self.estimated_budget, len(self._calls)), self.count)
        try:
            skip = max(int(arguments.get("skip") or 0), 0)
            if name == "search":
                page = pager.search(str(arguments.get("query", "")), self._sources(), skip)
            elif name == "read_ledger":
                page = pager.listing(topic := str(arguments.get("topic")), self._entries(topic, skip), skip)
            elif (ref := str(arguments.get("ref"))) in self._evidence:
                page = pager.read_evidence(ref, Bytes(self._evidence[ref]), arguments)
            else:
                raise Unanswerable("There is no such reference.")
        except (Unanswerable, ValueError, TypeError, AttributeError) as error:
            # Nothing has checked these arguments against their schema.
            return f"Error: {error}"
        return page.decode(errors="replace")

    def _store(self, content: str | bytes) -> Span:
        content = content.encode(errors="surrogatepass") if isinstance(content, str) else content
        ref = made_up_ref(b"%d" % len(self._evidence))
        self._evidence[ref] = content
        return Span(ref, 0, len(content))

    def _open(self, ref: str | None = None) -> None:
        if not self.messages and (parts := joined([*self.task.instructions(), *rules_text(self.task.rules())])):
            self._add("instructions", parts, ref)

    def _append_user(self, span: Span) -> None:
        self._open()
        if self.task.goal():
            self._say("user", (span,), span.ref)
        else:
            self.task.set_goal(span)
            self._say("goal", (span,), span.ref)

    def _say(self, kind: Kind, parts: Parts, ref: str) -> None:
        """Nothing may come between a call and its result, so this waits for any that are open."""
        self._held.append((kind, parts, ref))
        if not self._unanswered:
            self.close_calls()

    def close_calls(self) -> None:
        """Answers each open call with a note that it has no result."""
        while self._unanswered:
            self._add("result", ("[No result]",), None, call=self._unanswered.pop(0))
        while self._held:
            kind, parts, ref = self._held.pop(0)
            message = self._add(kind, parts, ref)
            if kind == "user":
                self.task.said(message, Span(ref, 0, len(self._evidence[ref])))

    def _append_reply(self, message: Json, text: str) -> None:
        self._open()
        self.close_calls()
        calls = [
            (str(call.get("id") or f"call_{n}"), call["function"]["name"], _text_of(call["function"].get("arguments")))
            for n, call in enumerate(message.get("tool_calls") or ())
        ]
        reply = make_reply(text, message.get("reasoning_content") or "", calls)
        self._step += 1
        self._calls, self._unanswered = reply.tool_calls, list(range(len(calls)))
        self._push(Message("reply", reply.tokens(self.count), ref=self._store(reply.encode()).ref))

    def _append_result(self, call_id: str, text: str, failed: bool) -> None:
        span = self._store(text)
        position = next((n for n in self._unanswered if self._calls[n].id == call_id), None)
        if position is None:
            shown = self.policy.admit(Output(span.ref, self._evidence[span.ref], self.budget), self.count) or (span,)
            self._say("notice", (ORPHAN, *shown), span.ref)
            return
        self._unanswered.remove(position)
        output = Output(span.ref, self._evidence[span.ref], self.estimated_budget, len(self._calls))
        asked = self._calls[position].function
        # A look-up's page is already cut to size, and trimming it again would hide what was asked for.
        shown = (None if asked.name in LOOKUPS else self.policy.admit(output, self.count)) or (span,)
        message = self._add("result", shown, span.ref, call=position, tool=asked.name, failed=failed)
        self.task.called(message, asked.arguments, self._store(asked.arguments), span)
        if not self._unanswered:
            self.close_calls()

    def _add(self, kind: Kind, parts: Parts, ref: str | None, **fields: Any) -> Message:
        return self._push(
            Message(kind, MESSAGE_TOKENS + self.count(render(parts, self.read)), parts, ref=ref, **fields)
        )

    def _push(self, message: Message) -> Message:
        self._past.append(message := self.push(replace(message, step=self._step)))
        return message

    def summarise(self, context: Context, request: SummaryRequest) -> Summary | None:
        if not (text := self._summary_text(request)):
            return None
        self._summaries.append(checked(context, request, self._store(text).ref, text))
        return self._summaries[-1]

    def compacted(self, old: Sequence[Message], plan: Plan, epoch: Epoch) -> None:
        self.epochs.append((plan, epoch))
        self._sent = []

    def _summary_text(self, request: SummaryRequest) -> str:
        try:
            text = self._summarise and self._summarise(self._as_json(request.messages(self.messages)))
        except Exception as error:
            log.warning("The summariser failed, so references stand in for its summary: %r", error)
            return ""
        return encodable(text or "").strip()

    def _as_json(self, messages: Iterable[Message]) -> list[Json]:
        encoder = MessageEncoder(self.read)
        return [msgspec.json.decode(encoder.encode(message)) for message in messages]

    def _sources(self) -> Iterator[tuple[str, str, Source]]:
        # Results first, as they are the sources.
        for message in sorted(self._past, key=lambda message: (message.kind != "result", -message.seq)):
            if (
                message.ref
                and message.tool not in LOOKUPS
                and not (message.kind == "reply" and message.step == self._step)
            ):
                yield (
                    f"step {message.step} {message.tool or message.kind}",
                    message.ref,
                    Bytes(self._evidence[message.ref]),
                )

    def _entries(self, topic: str, skip: int) -> Iterator[str]:
        if topic in TOPICS:
            return (render(fact.parts, self.read) for fact in self.task.facts(topic, MOST_ENTRIES + 1, skip).entries)
        if topic == "summaries":
            return (f"steps {s.first_step} to {s.last_step}: {s.span.ref}" for s in self._summaries[::-1][skip:])
        if topic != "steps":
            raise Unanswerable(f"The topics are steps, summaries, {', '.join(TOPICS)}.")
        return (f"step {m.step} {m.tool or m.kind}: {m.ref}" for m in [m for m in self._past[::-1] if m.ref][skip:])


def made_up_ref(seed: bytes) -> str:
    """As long as a real reference, and the same in every replay."""
    return "ev_" + base64.b32encode(hashlib.sha256(seed).digest())[:12].decode().lower()


def _text_of(content: object) -> str:
    if isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content):
        if odd := next((part["type"] for part in content if part["type"] != "text"), None):
            raise ValueError(f"A message has a part of type {odd!r}; only text can be compacted.")
        return "".join(part["text"] for part in content)
    return content if isinstance(content, str) else "" if content is None else json.dumps(content)
