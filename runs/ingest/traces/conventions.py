"""What a span says, by OpenTelemetry's GenAI conventions, old and new, or by OpenInference's."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from compaction.prices import Usage
from runs.ingest.fields import as_written, dig, model_name
from runs.ingest.formats.figures import counted
from runs.ingest.traces.spans import Span
from runs.ingest.transcript import Call

Kind = Literal["model", "tool", "agent", ""]
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("llm", "chat", "text_completion", "completion", "generate_content"), "model"),
    **dict.fromkeys(("tool", "execute_tool"), "tool"),
    **dict.fromkeys(("agent", "invoke_agent"), "agent"),
    **dict.fromkeys(("chain", "retriever", "reranker", "embedding", "guardrail", "evaluator", "prompt", "unknown"), ""),
    **dict.fromkeys(("embeddings", "retrieval", "create_agent", "invoke_workflow"), ""),
}


@dataclass(frozen=True)
class Message:
    role: str
    text: str = ""
    reasoning: str = ""
    calls: tuple[Call, ...] = ()
    # For a tool's result.
    call_id: str = ""


def kind_of(span: Span) -> Kind:
    if named := _named_kind(span):
        # OpenInference takes each turn of a LangGraph node that is named `agent` for an agent.
        is_node = named == "agent" and dig(_parsed(span.first("metadata")), "langgraph_node") == span.name == "agent"
        return "" if is_node else _KINDS.get(named, "")
    return "model" if span.first("gen_ai.request.model") else ""


def unknown_kind(span: Span) -> str:
    return "" if (named := _named_kind(span)) in _KINDS else named


def _named_kind(span: Span) -> str:
    return str(span.first("openinference.span.kind", "gen_ai.operation.name", "llm.request.type") or "").strip().lower()


def model_of(span: Span) -> str | None:
    return model_name(span.first("gen_ai.response.model", "llm.model_name", "gen_ai.request.model"))


def usage_of(span: Span) -> Usage | None:
    new, other = "gen_ai.usage.", "llm.token_count."
    return counted(
        span.first(f"{new}input_tokens", f"{new}prompt_tokens", f"{other}prompt"),
        span.first(f"{new}output_tokens", f"{new}completion_tokens", f"{other}completion"),
        span.first(
            f"{new}cache_read.input_tokens", f"{new}cache_read_input_tokens", f"{other}prompt_details.cache_read"
        ),
        span.first(f"{new}reasoning.output_tokens", f"{other}completion_details.reasoning"),
    )


class ModelCall(NamedTuple):
    span: Span
    inputs: list[Message]
    # None if it was not recorded.
    output: Message | None
    usage: Usage | None


class ToolRun(NamedTuple):
    span: Span
    call: Call
    # None if it was not recorded.
    result: str | None
    failed: bool


def tool_run(span: Span) -> ToolRun:
    result, wrapped = span.first("gen_ai.tool.call.result", "output.value"), {}
    # LangChain's instrumentations record its whole message.
    whole = _parsed(result)
    for message in (dig(whole, "data"), dig(whole, "kwargs"), whole):
        if dig(message, "tool_call_id") and "content" in message:
            result, wrapped = message["content"], message
    call = _call(
        span.first("gen_ai.tool.call.id", "tool_call.id", "tool.id") or wrapped.get("tool_call_id"),
        span.first("gen_ai.tool.name", "tool.name") or span.name,
        span.first("gen_ai.tool.call.arguments", "input.value"),
    )
    result = error_of(span) if result is None else result
    return ToolRun(
        span, call, None if result is None else as_written(result), span.failed or wrapped.get("status") == "error"
    )


def error_of(span: Span) -> str | None:
    said = next((about.get("exception.message") for name, about in span.events if name == "exception"), None)
    return None if (said := said or span.first("error.type")) is None else as_written(said)


def same_arguments(asked: Call, ran: Call) -> bool:
    """A tool's span may give a lone argument without its name."""
    given, taken = _parsed(asked.arguments), _parsed(ran.arguments)
    return bool(given == taken or (isinstance(given, dict) and list(map(str, given.values())) == [taken]))


def inputs_of(span: Span) -> list[Message]:
    instructions = _parsed(span.first("gen_ai.system_instructions"))
    system = _messages({"role": "system", "parts": instructions}, "") if instructions else ()
    events = [
        {"role": name.split(".")[1], **about}
        for name, about in span.events
        if name.startswith("gen_ai.") and name.endswith(".message")
    ]
    found = _recorded(span, "gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt") or events
    return [*system, *(message for one in found for message in _messages(one, "user"))]


def output_of(span: Span) -> Message | None:
    """Of several choices, the first."""
    choices = [_parsed(about.get("message")) or about for name, about in span.events if name == "gen_ai.choice"]
    found = _recorded(span, "gen_ai.output.messages", "llm.output_messages", "gen_ai.completion") or choices
    messages = _messages(found[0], "assistant") if found else ()
    return next((message for message in messages if message.role != "tool"), None)


def _recorded(span: Span, *keys: str) -> list[Any]:
    for holder in (span.attributes, *(about for _, about in span.events)):
        for key in keys:
            if found := _listed(holder, key):
                return found
    return []


def _listed(values: Mapping[str, Any], key: str) -> list[Any]:
    """A list that is given whole, as JSON, or flattened into `key.0.field`."""
    if whole := _parsed(values.get(key)):
        return list(whole) if isinstance(whole, list | tuple) else [whole]
    items: dict[int, dict[str, Any]] = defaultdict(dict)
    for name, value in values.items():
        if name.startswith(f"{key}."):
            index, _, rest = name[len(key) + 1 :].partition(".")
            if index.isdecimal() and len(index) < 10:
                for wrapper in ("message.", "message_content.", "tool_call."):
                    rest = rest.removeprefix(wrapper)
                items[int(index)][rest] = value
    return [items[index] for index in sorted(items)]


def _parsed(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _messages(value: Any, role: str) -> Iterator[Message]:
    values = value if isinstance(value, dict) else {"content": value}
    role = str(values.get("role") or role).lower()
    content = values.get("content")
    parts = _listed(values, "parts") or _listed(values, "contents") or (content if isinstance(content, list) else [])
    texts = [] if parts or content is None else [as_written(content)]
    reasoning, answered = [], False
    calls = [
        _call(dig(call, "id"), _function(call, "name"), _function(call, "arguments"))
        for call in _listed(values, "tool_calls")
    ]
    for part in parts:
        kind, text = dig(part, "type"), part if isinstance(part, str) else dig(part, "content") or dig(part, "text")
        if kind == "tool_call":
            calls.append(_call(part.get("id"), part.get("name"), part.get("arguments")))
        elif kind == "tool_call_response":
            answered, result = True, part.get("response", part.get("result", ""))
            yield Message("tool", as_written(result), call_id=str(part.get("id") or ""))
        elif kind in ("reasoning", "thinking"):
            reasoning.append(as_written(text or ""))
        elif kind in ("text", None):
            texts.append(as_written(text or ""))
        else:
            texts.append("[image]" if "image" in (kind, part.get("modality")) else "[attachment]")
    if texts or calls or not answered:
        call_id = str(values.get("tool_call_id") or values.get("id") or "") if role == "tool" else ""
        yield Message(role, "".join(texts), "\n".join(reasoning), tuple(calls), call_id)


def _function(call: object, field: str) -> Any:
    return dig(call, f"function.{field}") or dig(call, "function", field) or dig(call, field)


def _call(call_id: object, name: object, arguments: object) -> Call:
    return Call(str(call_id or ""), str(name or ""), as_written(arguments or {}))
