"""LangChain messages, alone or in a LangGraph thread's state: flat, as `{type, data}`, or in constructor form."""

from dataclasses import replace
from typing import Any

from runs.ingest.decoding import Document
from runs.ingest.fields import Fields, dig, model_name
from runs.ingest.formats.chat_fields import read_calls, read_content, read_reasoning, read_result_content
from runs.ingest.formats.figures import counted, reported_usage
from runs.ingest.notes import Notes
from runs.ingest.pairing import Turns
from runs.ingest.transcript import Reply, Said, Transcript

FORMAT = "langchain"
# Blocks that repeat what `tool_calls` holds.
CALL_BLOCKS = ("tool_use", "tool_call", "function_call", "invalid_tool_call")


def read(document: Document, notes: Notes) -> list[Transcript]:
    # A thread's history is a list of its states, newest first.
    state = document.head[0] if document.head else None
    holders = (dig(state, "values"), dig(state, "channel_values"), state)
    listed = next((found for holder in holders if isinstance(found := dig(holder, "messages"), list)), None)
    messages = document if listed is None else Document(listed)
    if not any(_unwrapped(one)[0] in ("human", "ai") for one in messages.head):
        return []
    if listed is not None and len(document.head) > 1:
        notes.add("record 2", "only the first of the file's states was read")
    turns = Turns(notes)
    for record in messages.records():
        kind, values = _unwrapped(record.values)
        _add_message(turns, kind, Fields.of(values, record.place), notes)
    return [turns.transcript(FORMAT)]


def _unwrapped(message: object) -> tuple[str, Any]:
    kind, path = dig(message, "type"), dig(message, "id")
    if kind == "constructor" and isinstance(path, list) and path:
        kind, message = path[-1], dig(message, "kwargs")
    elif isinstance(dig(message, "data"), dict):
        message = dig(message, "data")
    return str(kind).lower().removesuffix("chunk").removesuffix("message"), message


def _add_message(turns: Turns, kind: str, message: Fields, notes: Notes) -> None:
    if kind == "ai":
        turns.add_reply(_reply(message, notes))
    elif kind in ("tool", "function"):
        text, call_id = read_result_content(message, notes), message.identifier("tool_call_id")
        failed = message.get("status") == "error"
        turns.add_result(text, message.place, call_id=call_id, name=message.text("name"), failed=failed)
    elif kind in ("human", "system"):
        turns.add_said(Said("user" if kind == "human" else "system", read_content(message, notes)))
    else:
        notes.add_unknown(message.place, kind)


def _reply(message: Fields, notes: Notes) -> Reply:
    content, extra, about = message.get("content"), message.inner("additional_kwargs"), message.get("response_metadata")
    if isinstance(content, list):
        content = [block for block in content if dig(block, "type") not in CALL_BLOCKS]
    invalid = [{**call.values, "name": call.text("name")} for call in message.each("invalid_tool_calls")]
    flat = replace(message, values={"content": content, "tool_calls": message.items("tool_calls") + invalid})
    counts = message.get("usage_metadata")
    usage = counted(
        dig(counts, "input_tokens"),
        dig(counts, "output_tokens"),
        dig(counts, "input_token_details", "cache_read"),
        dig(counts, "output_token_details", "reasoning"),
    ) or reported_usage(dig(about, "token_usage"), message.at("response_metadata"), notes)
    return Reply(
        read_content(flat, notes),
        read_reasoning(extra) or read_reasoning(flat),
        read_calls(flat) or read_calls(extra),
        usage,
        model_name(dig(about, "model_name") or dig(about, "model")),
    )
