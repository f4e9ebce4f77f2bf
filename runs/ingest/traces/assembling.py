"""From spans to transcripts: a pure function, to which the order of spans and their repeats make no difference."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import dropwhile

from runs.ingest.limits import MAX_GENERATIONS, MAX_MESSAGES, MAX_RUNS, check_count
from runs.ingest.notes import Notes
from runs.ingest.pairing import Turns
from runs.ingest.traces.conventions import (
    Message,
    inputs_of,
    kind_of,
    model_of,
    output_of,
    tool_run,
    unknown_kind,
    usage_of,
)
from runs.ingest.traces.spans import Span
from runs.ingest.transcript import Compacted, Reply, Said, Transcript

FORMAT = "otlp"
REPLY_ROLES = ("assistant", "model", "ai")


def transcripts_of(spans: Iterable[Span], notes: Notes | None = None) -> list[Transcript]:
    """One for each trace with a model call, oldest first, named by the trace's id. Warnings go to `notes`."""
    traces: dict[str, dict[str, Span]] = defaultdict(dict)
    # Of a repeated span, the fullest copy counts.
    for span in sorted(spans, key=lambda span: (span.start_ns, span.end_ns, span.span_id, len(span.attributes))):
        traces[span.trace_id][span.span_id] = span
    wanted = {name: trace for name, trace in traces.items() if "model" in map(kind_of, trace.values())}
    check_count(len(wanted), "runs", MAX_RUNS)
    notes = notes or Notes()
    return [replace(_transcript(trace, notes), name=name) for name, trace in wanted.items()]


def _transcript(trace: dict[str, Span], notes: Notes) -> Transcript:
    above = _enclosing(trace)
    wrapping = Counter(outer.span_id for key, (_, outer) in above.items() if outer and kind_of(trace[key]) == "model")
    # By the span of the sub-agent; the main agent's key is empty.
    threads: dict[str, _Thread] = defaultdict(lambda: _Thread(notes))
    parents: dict[str, str] = {}
    for span in trace.values():
        agents, outer = above[span.span_id]
        kind = kind_of(span)
        if unknown := unknown_kind(span):
            notes.add_unknown(f"span {span.span_id!a:.40}", unknown)
        # A framework's span around the client's repeats its usage, so only the innermost is a step.
        if kind not in ("model", "tool") or span.span_id in wrapping:
            continue
        line = ["", *agents[1:]]
        parents.update(zip(line[1:], line, strict=False))
        if kind == "tool":
            threads[line[-1]].add_tool_run(span)
        elif outer and wrapping[outer.span_id] == 1 and not output_of(span):
            threads[line[-1]].add_model_call(replace(span, attributes={**outer.attributes, **span.attributes}))
        else:
            threads[line[-1]].add_model_call(span)
    check_count(len(parents), "runs", MAX_RUNS)
    has_usage = any(thread.has_usage for thread in threads.values())
    totals = [usage for span in trace.values() if not has_usage and (usage := usage_of(span))]
    total = max(totals, key=lambda usage: usage.input_tokens, default=None)
    made = {"": threads[""].turns.transcript(FORMAT, usage=total)}
    for key, parent in parents.items():
        name = str(trace[key].first("gen_ai.agent.name", "agent.name") or trace[key].name)
        made[key] = replace(threads[key].turns.transcript(FORMAT), name=name)
        made[parent].children.append(made[key])
    return made[""]


def _enclosing(trace: dict[str, Span]) -> dict[str, tuple[tuple[str, ...], Span | None]]:
    """For each span, the agents that it lies in, outermost first, and the nearest model call around it."""
    children: dict[str, list[Span]] = defaultdict(list)
    for span in trace.values():
        children[span.parent_id].append(span)
    # Spans whose parents form a loop are never reached, and count as roots.
    above: dict[str, tuple[tuple[str, ...], Span | None]] = dict.fromkeys(trace, ((), None))
    waiting = [span for span in trace.values() if span.parent_id not in trace]
    while waiting:
        span = waiting.pop()
        (agents, outer), kind = above[span.span_id], kind_of(span)
        if kind == "agent" and span.span_id:
            agents = (*agents, span.span_id)[:MAX_GENERATIONS]
        for child in children[span.span_id]:
            above[child.span_id] = agents, span if kind == "model" else None if kind else outer
            waiting.append(child)
    return above


class _Thread:
    """Each call resends the conversation, so only what is new in it is added."""

    def __init__(self, notes: Notes) -> None:
        self._notes, self.turns = notes, Turns(notes)
        self._sent: list[Message] = []
        self.has_usage = False
        # Whether the latest reply was recorded; None before the first.
        self._reply_known: bool | None = None

    def add_model_call(self, span: Span) -> None:
        place, output, usage = f"span {span.span_id!a:.40}", output_of(span), usage_of(span)
        if inputs := inputs_of(span):
            self._add_inputs(inputs, place)
        if output is None and span.failed:
            self._notes.add(place, "a model call failed, and is no step")
            return
        if output is None:
            self._notes.add(place, "the span does not hold the model's reply; turn on the capture of content")
        self._reply_known, self.has_usage = output is not None, self.has_usage or bool(usage)
        output = output or Message("assistant")
        self.turns.add_reply(Reply(output.text, output.reasoning, output.calls, usage, model_of(span)))

    def add_tool_run(self, span: Span) -> None:
        call, result = tool_run(span)
        if self._reply_known is False and not self.turns.awaits(call.id, call.name):
            self.turns.extend_reply(Reply("", calls=(call,)))
        if result is not None and self.turns.awaits(call.id, call.name):
            place = f"span {span.span_id!a:.40}"
            self.turns.add_result(result, place, call_id=call.id, name=call.name, failed=span.failed)
        elif result is not None:
            self.turns.add_observation(result, failed=span.failed)

    def _add_inputs(self, inputs: list[Message], place: str) -> None:
        extends = inputs[: len(self._sent)] == self._sent
        latest = max((index for index, message in enumerate(inputs) if message.role in REPLY_ROLES), default=-1)
        for message in inputs[latest + 1 :]:
            if message.role == "tool" and self.turns.awaits(message.call_id):
                self.turns.add_result(message.text, place, call_id=message.call_id)
        fresh = inputs[len(self._sent) :] if extends else inputs
        if not extends:
            self.turns.add_compaction(Compacted(dropped=(0, MAX_MESSAGES)))
        elif self._sent and fresh and fresh[0].role in REPLY_ROLES:
            # The latest reply and its results, which are there already.
            fresh = list(dropwhile(lambda message: message.role == "tool", fresh[1:]))
        for message in fresh:
            self.turns.add_said(_said(message), may_be_goal=message.role in ("user", "human"))
        self._sent = inputs


def _said(message: Message) -> Said:
    """Replies and results from before the trace were part of a prompt, but are not its steps."""
    if message.role in REPLY_ROLES:
        calls = (f"{call.name}({call.arguments})" for call in message.calls)
        return Said("user", "\n".join(filter(None, ["[Earlier reply]", message.text, *calls])))
    if message.role == "tool":
        return Said("user", f"[Earlier result]\n{message.text}")
    return Said("system" if message.role in ("system", "developer") else "user", message.text)
