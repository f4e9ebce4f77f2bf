"""OpenAI-style message lists: bare, inside an object, or one message a line."""

import re
from collections.abc import Callable
from itertools import islice
from typing import Any

from access.errors import BadInput
from runs.ingest.decoding import Document
from runs.ingest.fields import Fields, UnknownFormat, dig, model_name
from runs.ingest.formats.chat_fields import checked_role, read_calls, read_content, read_reasoning, read_result_content
from runs.ingest.formats.figures import reported_usage
from runs.ingest.formats.message_search import Found, find_messages
from runs.ingest.limits import MAX_MESSAGES, check_count
from runs.ingest.notes import Notes
from runs.ingest.pairing import Turns
from runs.ingest.transcript import Reply, Said, Transcript

FORMAT = "openai-chat"
DESCRIPTION = "OpenAI-style message lists"
# Where look-alike formats keep a message's text or calls. Reading around them would lose both unseen.
FOREIGN_FIELDS = ("parts", "toolCalls", "toolInvocations", "toolCallId", "functionCall", "tool_call", "tool_call_ids")
FAILURE = re.compile(r"Error:|(?:<exception>.*?</exception>\s*)?<returncode>-?[1-9]\d*</returncode>")


def read(document: Document, notes: Notes) -> list[Transcript]:
    return read_list(document, notes, FORMAT, add_message)


def read_list(
    document: Document, notes: Notes, format_name: str, add: Callable[[Turns, Fields, Notes], None]
) -> list[Transcript]:
    """Finds the conversation, and leaves each message to `add`."""
    found = _find_conversation(document, notes)
    if found is None:
        return []
    messages = found.value if isinstance(found.value, list) else [found.value]
    check_count(len(messages), "messages")
    turns = Turns(notes)
    if system := _beside(found, "system"):
        _add_outer_system_prompt(turns, system, messages, notes)
    for number, (line, value) in enumerate((Document(messages) if found.keys else document).numbered(), 1):
        add(turns, Fields.of(value, f"message {number}{f' (line {line})' if line else ''}"), notes)
    usage = reported_usage(_beside(found, "usage"), "field usage", notes)
    return [turns.transcript(format_name, model_name(_beside(found, "model")), usage)]


def _find_conversation(document: Document, notes: Notes) -> Found | None:
    lists: list[Found] = []
    strays: list[Found] = []
    for found in islice(find_messages(document.value), MAX_MESSAGES):
        if not found.keys:
            return found
        (lists if isinstance(found.value, list) else strays).append(found)
    # Messages scattered over records are the events of some other format, even if a record also holds a list.
    if not lists or (len(strays) > len(lists) and lists[0].has_sibling_records):
        return None
    for other in lists[1:]:
        if other.has_sibling_records or other.value != lists[0].value:
            first, second = (_describe(found, document) for found in (lists[0], other))
            raise BadInput(f"it holds several conversations ({first} and {second}). Put each in a file of its own.")
    if lists[0].has_sibling_records:
        return None
    for stray in strays:
        notes.add(f"field {stray.path}", "a message outside the message list was left out")
    return lists[0]


def _describe(found: Found, document: Document) -> str:
    record = found.keys[0]
    return f"on line {document.lines[record]}" if document.lines and isinstance(record, int) else f"at {found.path}"


def _beside(found: Found, key: str) -> Any:
    return next((value for parent in reversed(found.parents) if (value := dig(parent, key))), None)


def _add_outer_system_prompt(turns: Turns, system: object, messages: list[Any], notes: Notes) -> None:
    if isinstance(system, str | list) and dig(messages[0], "role") not in ("system", "developer"):
        turns.add_said(Said("system", read_content(Fields({"content": system}, "the system prompt"), notes)))


def add_message(turns: Turns, message: Fields, notes: Notes) -> None:
    role = checked_role(message)
    _check_fields(message, role)
    if role == "assistant":
        usage = reported_usage(message.get("usage"), message.at("usage"), notes)
        content, model = read_content(message, notes), model_name(message.get("model"))
        turns.add_reply(Reply(content, read_reasoning(message), read_calls(message), usage, model))
    elif role in ("tool", "function"):
        text = read_result_content(message, notes)
        failed = message.get("is_error") is True or message.get("status") == "error" or bool(FAILURE.match(text))
        call_id, name = message.identifier("tool_call_id"), message.text("name")
        turns.add_result(text, message.place, call_id=call_id, name=name, failed=failed)
    else:
        turns.add_said(Said("user" if role == "user" else "system", read_content(message, notes)))


def _check_fields(message: Fields, role: str) -> None:
    for key in FOREIGN_FIELDS:
        if message.get(key):
            raise UnknownFormat(f"{message.at(key)}: this field belongs to another format's messages.")
    if message.get("action") and "thought" in message.values:
        raise UnknownFormat(f"{message.at('action')}: SWE-agent's history is read only from its own .traj file.")
    if role != "assistant" and "content" not in message.values:
        raise BadInput(f"{message.at('content')}: missing from a {role} message.")
    if role != "assistant" and (message.get("tool_calls") or message.get("function_call")):
        raise BadInput(f"{message.at('role')}: a {role} message holds tool calls, which only the assistant makes.")
