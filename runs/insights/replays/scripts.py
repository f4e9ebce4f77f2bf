"""A run's record as a script to replay."""

from collections.abc import Collection, Iterator
from datetime import datetime
from functools import cache, partial
from typing import Any

from msgspec.structs import replace

from compaction.conversation import Json
from compaction.messages import MESSAGE_TOKENS, Message, Span, read_json, render
from compaction.policies import load_policy
from compaction.policy import Moment, Options, Output, Policy, Summary, SummaryRequest, Task
from compaction.prices import Price
from compaction.replay import PlainScript
from compaction.replay.script import Asked, Beat, Due, Head, Opened, Returned, Ruled, Said, Script, Sent, Summarised
from compaction.tokens import TokenCounter
from compaction.wire import overhead_tokens, read_reply
from compaction.wording import Wording
from evidence.models import Evidence
from evidence.reading import Texts
from runs.agents.definition import Definition
from runs.agents.effective import definition_for
from runs.engine.counting import token_counter
from runs.engine.opening import request_settings
from runs.engine.results import shown_of
from runs.engine.stepping import CUT_OFF_NOTICE
from runs.models import Run
from runs.money.prices import price_for
from runs.record import events as e
from runs.record.fold import apply
from runs.record.ledger import CONSEQUENTIAL
from runs.record.prompts import Prompt, message_of
from runs.record.reading import events_between, load_state, stored
from runs.record.state import State, decode_state, encode_state
from runs.record.task import PastTask


def script_of(run: Run, effects: Collection[str] = ()) -> tuple[Script, Options | None]:
    """`effects` names those of an imported run's tools that must not be called twice. Its record does not say."""
    events, texts = list(events_between(run, 0, run.head_seq)), Texts(run.workspace)
    texts.preload(event.evidence for event in events if event.evidence and not isinstance(event.payload, e.SourceFile))
    if run.status != "imported":
        script = RecordedScript(run, events, texts)
        return script, script.definition.context
    settings = next(
        (event.evidence for event in reversed(events) if isinstance(event.payload, e.RequestSettings)), None
    )
    tools = ((settings and read_json(settings, texts, dict[str, Any])) or {}).get("tools")
    messages = [_as_json(message, event.payload, texts) for event in events for message in _whole_messages(event)]
    declared = dict.fromkeys(effects, "once")
    return PlainScript(messages, declared, token_counter(), tools if isinstance(tools, list) else None), None


def _whole_messages(event: e.Event) -> Iterator[Message]:
    if isinstance(payload := event.payload, e.EpochStarted) and payload.cause == "start":
        yield from payload.messages
    elif (message := message_of(event)) and not _is_policys(payload):
        if isinstance(payload, e.ToolResult) and not _is_withheld(payload):
            message = replace(message, parts=(event.span(payload.size),))
        yield message


def _is_withheld(result: e.ToolResult) -> bool:
    return not result.trimmed and result.shown is not None and not any(isinstance(p, Span) for p in result.shown)


def _is_policys(payload: e.Payload) -> bool:
    """Whether the run's policy brought the event about."""
    if isinstance(payload, e.MessageAdded):
        return payload.kind == "notice" and not payload.delivered and payload.parts != (CUT_OFF_NOTICE,)
    return isinstance(payload, e.SummaryMade) or (isinstance(payload, e.EpochStarted) and payload.is_compaction)


def _as_json(message: Message, payload: e.Payload, texts: Texts) -> Json:
    if message.kind == "reply":
        reply = read_reply(message.ref or "", texts)
        usage = payload.usage if isinstance(payload, e.ModelReplied) and not payload.estimated else None
        functions = ({"name": c.function.name, "arguments": c.function.arguments} for c in reply.tool_calls)
        calls = [{"id": str(place), "function": function} for place, function in enumerate(functions)]
        return {
            "role": "assistant",
            "content": reply.content,
            "reasoning_content": reply.reasoning_content,
            "tool_calls": calls,
            "usage": usage and {"prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens},
        }
    role = {"instructions": "system", "result": "tool"}.get(message.kind, "user")
    return {
        "role": role,
        "content": render(message.parts, texts),
        "tool_call_id": message.call,
        "failed": message.failed,
    }


class RecordedScript:
    """Of a run that our engine drove. A fork starts from the prompt that it was given."""

    def __init__(self, run: Run, events: list[e.Event], texts: Texts) -> None:
        self.count: TokenCounter = cache(token_counter())
        self.read = self._texts = texts
        self._run, self._state, self._prompt = run, State(), Prompt(run, texts)
        others = Evidence.objects.filter(ref__in=stored(run, e.ToolResult).values("evidence_ref"))
        self._media_types = dict(others.values_list("ref", "media_type"))
        self.definition = definition_for(run, load_state(run))
        self.summary_price = self._summary_price(run.created_at)
        self._head = Head(None, 0)
        self._rules: set[str] = set()
        self._arguments: dict[int | None, str] = {}
        self._price: Price | None = None
        self._back_to: int | None = None
        # Whether the policy has something new to consider, and whether that is a person's request.
        self._is_due = self._is_forced = False
        self._beats: list[Beat] = []
        for event in events:
            if event.seq > run.inherited_seq:
                self._beats += self._beats_of(event)
            else:
                self._beats += (Said(message, in_prompt=False) for message in _whole_messages(event))
            apply(self._state, event)
            self._prompt.follow(event)

    def beats(self, budget: int | None) -> Iterator[Beat]:
        return iter(self._beats)

    def _summary_price(self, moment: datetime) -> Price | None:
        model = self.definition.context.summary_model
        return price_for(self._run.workspace, model, moment) if model and model != self.definition.model else None

    def _beats_of(self, event: e.Event) -> Iterator[Beat]:
        payload, message = event.payload, message_of(event)
        if isinstance(payload, e.ModelReplied):
            self._price = payload.price or self._price
        if self._is_due and (_is_policys(payload) or isinstance(payload, e.ModelCall)):
            yield from self._due()
        match payload:
            case e.ModelReplied() if message:
                yield Asked(message, payload.price, self._sent(self._prompt.messages, payload))
                calls = read_reply(event.evidence or "", self._texts).tool_calls
                self._arguments = {place: call.function.arguments for place, call in enumerate(calls)}
            case e.SummaryMade():
                yield self._summarised(event, payload)
            case e.CallStarted():
                self._arguments[payload.call] = render([event.span(payload.size)], self._texts)
            case e.ToolResult() if message:
                yield self._returned(event, payload, message)
            case e.MessageAdded() if message and not _is_policys(payload):
                yield Said(message)
            case e.FindingRejected(size=size) | e.Answered(size=size) | e.ApprovalDecided(approved=False, size=size):
                yield Ruled(render([event.span(size)], self._texts))
            case e.RolledBack():
                self._back_to = payload.to
            case e.EpochStarted() if not payload.is_compaction:
                yield self._opened(event, payload)
        self._is_forced |= isinstance(payload, e.CompactionRequested)
        changes = isinstance(payload, e.EpochStarted | e.CompactionRequested | e.RunResumed) or bool(message)
        self._is_due |= changes and not _is_policys(payload)

    def _due(self) -> Iterator[Beat]:
        state = self._state
        rules = {render([rule], self._texts) for rule in state.rules}
        yield from (Ruled(text, text in rules) for text in sorted(rules ^ self._rules))
        idle_seconds = (state.at_ms - state.replied_ms) / 1000 if state.replied_ms else 0
        moment = Moment(0, self._price, state.phase_ended, idle_seconds, self._is_forced)
        yield Due(state.seq, partial(self._task, encode_state(state)), moment, state.budget, tuple(state.corrections))
        self._rules, self._is_due, self._is_forced = rules, False, False

    def _task(self, state: bytes, budget: int) -> Task:
        return PastTask(self._run, decode_state(state), self._texts, Wording(self._texts, self.count, budget))

    def _sent(self, messages: list[Message], call: e.ModelCall) -> Sent:
        return Sent(self._head, messages, len(messages), None if call.estimated else call.usage)

    def _summarised(self, event: e.Event, made: e.SummaryMade) -> Summarised:
        request = SummaryRequest(made.prefix, made.ask, made.first_step, made.last_step, made.carried)
        summary = Summary(event.span(made.size), made.first_step, made.last_step, made.unsupported)
        sent = self._sent(request.messages(self._prompt.messages), made)
        return Summarised(sent, None if made.failure else summary, made.price)

    def _opened(self, event: e.Event, epoch: e.EpochStarted) -> Opened:
        run, state, before, back_to = self._run, self._state, self._prompt.messages, self._back_to
        if back_to is not None:
            before = Prompt.load(run, self._texts, load_state(run, back_to).epoch, back_to).messages
        self.definition, self._back_to = definition_for(run, state), None
        self._head = Head(self._texts(epoch.settings), state.overhead_tokens)
        head = partial(self._head_for, self._head, self.definition)
        return Opened(head, epoch.messages, epoch.summaries, tuple(before), back_to, event.seq)

    def _head_for(self, recorded: Head, definition: Definition, policy: Policy) -> Head:
        if policy.offers_memory == load_policy(definition.context.policy).offers_memory:
            return recorded
        context = replace(definition.context, policy="structured" if policy.offers_memory else "full")
        tools = request_settings(replace(definition, context=context)).get("tools", ())
        return Head((recorded.key, policy.offers_memory), overhead_tokens(tools, self.count))

    def _returned(self, event: e.Event, result: e.ToolResult, recorded: Message) -> Returned:
        (whole,) = _whole_messages(event)
        tool = self.definition.tools.get(result.tool)
        is_effect = bool(tool and tool.effect in CONSEQUENTIAL and result.outcome == "ok" and not result.earlier)
        shown = partial(self._shown, self.definition, result, recorded, self._state.reply_calls)
        return Returned(whole, shown, self._arguments.get(result.call, ""), is_effect)

    def _shown(
        self,
        definition: Definition,
        result: e.ToolResult,
        recorded: Message,
        siblings: int,
        policy: Policy,
        budget: int,
    ) -> Message:
        ref = recorded.ref or ""
        if _is_withheld(result) or (content := self._texts(ref, 0, result.size)) is None:
            return recorded
        output = Output(ref, content, budget, siblings, self._media_types[ref])
        preface = render(recorded.parts[:1], self._texts)[: result.preface] if result.preface else ""
        parts = shown_of(definition, policy, result, output, preface, self.count)[0] or (Span(ref, 0, result.size),)
        if parts == recorded.parts:
            return recorded
        return replace(recorded, parts=parts, tokens=MESSAGE_TOKENS + self.count(render(parts, self._texts)))
