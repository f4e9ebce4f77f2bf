"""Which conversation of a trace each model call and tool run is part of."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from runs.ingest.limits import MAX_GENERATIONS, MAX_RUNS
from runs.ingest.traces.conventions import (
    Kind,
    Message,
    ModelCall,
    ToolRun,
    inputs_of,
    output_of,
    tool_run,
    usage_of,
)
from runs.ingest.traces.spans import Span

# The spans at which its sub-agents began, outermost first. The main agent's is empty.
Line = tuple[str, ...]


@dataclass(frozen=True)
class _Place:
    line: Line = ()
    # Whether the line's agent has had its own span yet, so that a further one is another agent.
    in_agent: bool = False
    # The model call that it lies in.
    outer: Span | None = None


@dataclass
class _Chain:
    """Model calls of which each sends the history of the one before."""

    line: Line
    spans: list[Span] = field(default_factory=list)


def threaded(trace: dict[str, Span], kinds: dict[str, Kind]) -> Iterator[tuple[Line, ModelCall | ToolRun]]:
    """Each step and tool run, in the trace's order."""
    places = _places(trace, kinds)
    models = [span for key, span in trace.items() if kinds[key] == "model"]
    steps = {step.span.span_id: step for step in _without_twins(_innermost(models, places))}
    lines = _lines(list(steps.values()), places)
    callers: dict[str, Line] = {}
    for key, span in trace.items():
        if key in steps:
            reply = steps[key].output
            callers |= {call.id: lines[key] for call in (reply.calls if reply else ()) if call.id}
            yield lines[key], steps[key]
        elif kinds[key] == "tool":
            ran = tool_run(span)
            yield callers.get(ran.call.id, places[key].line), ran


def _places(trace: dict[str, Span], kinds: dict[str, Kind]) -> dict[str, _Place]:
    """A sub-agent is what runs inside a tool, or an agent's span inside another's."""
    children: dict[str, list[Span]] = defaultdict(list)
    for span in trace.values():
        children[span.parent_id].append(span)
    # Spans whose parents form a loop are never reached, and count as roots.
    places = dict.fromkeys(trace, _Place())
    waiting = [span for span in trace.values() if span.parent_id not in trace]
    while waiting:
        span = waiting.pop()
        inside, kind = places[span.span_id], kinds[span.span_id]
        if span.span_id and (kind == "tool" or (kind == "agent" and inside.in_agent)):
            inside = _Place((*inside.line, span.span_id)[: MAX_GENERATIONS - 1], kind == "agent")
        elif kind:
            inside = _Place(inside.line, inside.in_agent or kind == "agent", span if kind == "model" else None)
        for child in children[span.span_id]:
            places[child.span_id] = inside
            waiting.append(child)
    return places


def _innermost(models: list[Span], places: dict[str, _Place]) -> Iterator[ModelCall]:
    """A framework's span around the client's repeats its usage, but may be the one that has the content."""
    # Each call resends the conversation, so one copy of each message is kept.
    known: dict[Message, Message] = {}
    wrapping = Counter(outer.span_id for span in models if (outer := places[span.span_id].outer))
    for span in (span for span in models if span.span_id not in wrapping):
        outer, whole, output = places[span.span_id].outer, span, output_of(span)
        if outer and wrapping[outer.span_id] == 1 and not output:
            whole = replace(span, attributes={**outer.attributes, **span.attributes})
            output = output_of(whole)
        yield ModelCall(whole, [known.setdefault(one, one) for one in inputs_of(whole)], output, usage_of(whole))


def _without_twins(steps: Iterable[ModelCall]) -> Iterator[ModelCall]:
    """Two instrumentations may each record a call, with neither span the other's child. One lies within the other."""
    latest: dict[Hashable, Span] = {}
    for step in steps:
        span, reply, usage = step.span, step.output, step.usage
        same = reply and _gist(reply), usage and (usage.input_tokens, usage.output_tokens)
        first = latest.get(same) if any(same) else None
        if first is None or first.name == span.name or first.end_ns < span.end_ns:
            latest[same] = span
            yield step


def _lines(steps: list[ModelCall], places: dict[str, _Place]) -> dict[str, Line]:
    """A conversation that begins while another still goes on is a sub-agent. One that follows it is its compaction."""
    lines: dict[str, Line] = {}
    busy_until: dict[Line, int] = {}
    aside = 0
    for chain in _chains(steps, places):
        first, line = chain.spans[0], chain.line
        if first.start_ns < busy_until.get(line, 0) and (aside := aside + 1) < MAX_RUNS // 2:
            line = (*line, first.span_id)
        else:
            busy_until[line] = max(max(span.start_ns, span.end_ns) for span in chain.spans)
        lines |= dict.fromkeys((span.span_id for span in chain.spans), line)
    return lines


def _chains(steps: list[ModelCall], places: dict[str, _Place]) -> list[_Chain]:
    chains: list[_Chain] = []
    by_history: dict[int, _Chain] = {}
    for span, inputs, reply, _ in steps:
        line = places[span.span_id].line
        histories = [hash(line)]
        for message in inputs:
            histories.append(hash((histories[-1], _gist(message))))
        # Without its messages, a call carries on from the last such one.
        found = (by_history[one] for one in reversed(histories[1:] or histories) if one in by_history)
        if (chain := next(found, None)) is None:
            chains.append(chain := _Chain(line))
        chain.spans.append(span)
        if reply and len(histories) > 1:
            histories.append(hash((histories[-1], _gist(reply))))
        by_history[histories[-1]] = chain
    return chains


def _gist(message: Message) -> Hashable:
    """A reply is sent back with another name for its role, and its arguments spaced anew."""
    return message.text.strip(), tuple(call.id for call in message.calls), message.call_id
