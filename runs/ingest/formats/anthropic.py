"""Anthropic's Messages API, where calls and results are blocks of a message's content."""

from dataclasses import replace
from itertools import islice

from runs.ingest.decoding import Document
from runs.ingest.fields import Fields, as_written, dig, model_name
from runs.ingest.formats.chat_fields import checked_role, read_content, read_reasoning, read_result_content
from runs.ingest.formats.figures import anthropic_usage
from runs.ingest.formats.message_search import find_messages
from runs.ingest.formats.openai_chat import read_list
from runs.ingest.notes import Notes
from runs.ingest.pairing import Turns
from runs.ingest.transcript import Call, Reply, Said, Transcript

FORMAT = "anthropic"


def read(document: Document, notes: Notes) -> list[Transcript]:
    lists = (found for found in islice(find_messages(document.value), 100) if isinstance(found.value, list))
    if (found := next(lists, None)) is None:
        return []
    messages = (Document(found.value) if found.keys else document).numbered()
    return read_list(document, notes, FORMAT, add_message) if any(_is_own(one) for _, one in messages) else []


def add_message(turns: Turns, message: Fields, notes: Notes) -> None:
    role = checked_role(message)
    if role == "assistant":
        turns.add_reply(read_reply(message, notes))
    add_results(turns, message, notes)
    rest = _without_tools(message)
    if role != "assistant" and rest.get("content") != []:
        turns.add_said(Said("system" if role == "system" else "user", read_content(rest, notes)))


def read_reply(message: Fields, notes: Notes) -> Reply:
    calls = tuple(
        Call(block.identifier("id"), block.text("name"), as_written(block.get("input") or {}))
        for block in _blocks(message, "tool_use")
    )
    rest, usage = _without_tools(message), anthropic_usage(message.get("usage"))
    return Reply(read_content(rest, notes), read_reasoning(rest), calls, usage, model_name(message.get("model")))


def add_results(turns: Turns, message: Fields, notes: Notes) -> None:
    """Those of the provider's own tools, such as web search, come within the reply."""
    for block in _blocks(message, "tool_result"):
        text = "" if block.get("content") == [] else read_result_content(block, notes)
        turns.add_result(
            text, message.place, call_id=block.identifier("tool_use_id"), failed=bool(block.get("is_error"))
        )


def _is_own(message: object) -> bool:
    content = dig(message, "content")
    if dig(message, "usage", "input_tokens") is not None and not dig(message, "usage", "prompt_tokens"):
        return bool(dig(message, "type") == "message")
    return isinstance(content, list) and any(map(_is_tool_block, content))


def _is_tool_block(block: object, ending: str | tuple[str, ...] = ("tool_use", "tool_result")) -> bool:
    return isinstance(kind := dig(block, "type"), str) and kind.endswith(ending)


def _blocks(message: Fields, ending: str) -> list[Fields]:
    content = message.get("content")
    numbered = enumerate(content) if isinstance(content, list) else ()
    return [message.child(f"content[{index}]", block) for index, block in numbered if _is_tool_block(block, ending)]


def _without_tools(message: Fields) -> Fields:
    if not isinstance(content := message.get("content"), list):
        return message
    return replace(message, values={"content": [block for block in content if not _is_tool_block(block)]})
