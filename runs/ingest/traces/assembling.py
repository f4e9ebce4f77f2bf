"""From spans to transcripts: a pure function, to which the order of spans and their repeats make no difference."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import dropwhile

from runs.ingest.limits import MAX_MESSAGES, MAX_RUNS, check_count
from runs.ingest.notes import Notes
from runs.ingest.pairing import Turns
from runs.ingest.traces.conventions import (
    Kind,
    Message,
    ModelCall,
    ToolRun,
    error_of,
    kind_of,
    model_of,
    same_arguments,
    unknown_kind,
    usage_of,
)
from runs.ingest.traces.spans import Span
from runs.ingest.traces.threads import Line, threaded
from runs.ingest.transcript import Call, Compacted, Faulted, Reply, Said, Transcript

FORMAT = "otlp"
NO_CONTENT = "the span does not hold the model's reply; have your instrumentation capture content in spans, not logs"
REPLY_ROLES = ("assistant", "model", "ai")


def transcripts_of(spans: Iterable[Span], notes: Notes | None = None) -> list[Transcript]:
    """One for each trace with a model call, oldest first, named by the trace's id. Warnings go to `notes`."""
    traces: dict[str, dict[str, Span]] = defaultdict(dict)
    # Of a repeated span, the fullest copy counts.
    for span in sorted(spans, key=lambda span: (span.start_ns, span.end_ns, span.span_id, len(span.attributes))):
        traces[span.trace_id][span.span_id] = span
    kinds = {name: {key: kind_of(span) for key, span in trace.items()} for name, trace in traces.items()}
    wanted = [name for name in traces if "model" in kinds[name].values()]
    check_count(len(wanted), "runs", MAX_RUNS)
    notes = notes or Notes()
    return [replace(_transcript(traces[name], kinds[name], notes), name=name) for name in wanted]


def _transcript(trace: dict[str, Span], kinds: dict[str, Kind], notes: Notes) -> Transcript:
    for span in trace.values():
        if unknown := unknown_kind(span):
            notes.add_unknown(_place(span), unknown)
    threads: dict[Line, _Thread] = defaultdict(lambda: _Thread(notes))
    for line, part in threaded(trace, kinds):
        if isinstance(part, ToolRun):
            threads[line].add_tool_run(part)
        else:
            threads[line].add_model_call(part)
    check_count(len(threads), "runs", MAX_RUNS)
    has_usage = any(thread.has_usage for thread in threads.values())
    totals = [usage for span in trace.values() if not has_usage and (usage := usage_of(span))]
    total = max(totals, key=lambda usage: usage.input_tokens, default=None)
    main = threads.pop((), _Thread(notes)).turns.transcript(FORMAT, usage=total)
    made: dict[Line, Transcript] = {(): main}
    for line in sorted(threads, key=len):
        name = str(trace[line[-1]].first("gen_ai.agent.name", "agent.name") or trace[line[-1]].name)
        parent = next(made[line[:size]] for size in reversed(range(len(line))) if line[:size] in made)
        made[line] = replace(threads[line].turns.transcript(FORMAT), name=name)
        parent.children.append(made[line])
    return main


def _place(span: Span) -> str:
    return f"span {span.span_id!a:.40}"


class _Thread:
    """Each call resends the conversation, so only what is new in it is added."""

    def __init__(self, notes: Notes) -> None:
        self._notes, self.turns = notes, Turns(notes)
        self._sent: list[Message] = []
        self._calls: tuple[Call, ...] = ()
        self.has_usage = False
        # Whether the latest reply was recorded; None before the first.
        self._reply_known: bool | None = None

    def add_model_call(self, step: ModelCall) -> None:
        span, inputs, output, usage = step
        if inputs:
            self._add_inputs(inputs, _place(span))
        self.has_usage |= bool(usage)
        if span.failed and not (output and (output.text or output.calls)):
            self.turns.add_fault(Faulted(error_of(span) or "The model call failed.", usage, model_of(span)))
            return
        if output is None:
            self._notes.add(_place(span), NO_CONTENT)
        self._reply_known, output = output is not None, output or Message("assistant")
        self._calls = output.calls
        self.turns.add_reply(Reply(output.text, output.reasoning, output.calls, usage, model_of(span)))

    def add_tool_run(self, ran: ToolRun) -> None:
        span, call, result, failed = ran
        if self._reply_known is False and not self.turns.awaits(call.id, call.name):
            self.turns.extend_reply(Reply("", calls=(call,)))
        alike = [] if call.id else [one for one in self._calls if one.name == call.name]
        if len(alike) > 1 and all(one.id for one in alike):
            # Calls of one tool may run in any order. If their arguments do not tell, the next request does.
            same = (one.id for one in alike if same_arguments(one, call) and self.turns.awaits(one.id))
            if not (call := replace(call, id=next(same, ""))).id:
                return
        if result is not None and self.turns.awaits(call.id, call.name):
            self.turns.add_result(result, _place(span), call_id=call.id, name=call.name, failed=failed)
        elif result is not None:
            self.turns.add_observation(result, failed=failed)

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
