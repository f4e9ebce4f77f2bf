"""The fields of a Chat Completions message, which several formats embed."""

import re

from access.errors import BadInput
from runs.ingest.fields import Fields, UnknownFormat, as_json, dig, quoted
from runs.ingest.formats.message_search import ROLES, role_of
from runs.ingest.limits import check_count
from runs.ingest.notes import Notes
from runs.ingest.transcript import Call

TEXT_PARTS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
REASONING_PARTS = ("thinking", "reasoning", "redacted_thinking")
MEDIA_PARTS = {
    **dict.fromkeys(("image_url", "image", "input_image"), "[image]"),
    **dict.fromkeys(("input_audio", "audio", "audio_url"), "[audio]"),
    **dict.fromkeys(("video_url", "video"), "[video]"),
    **dict.fromkeys(("file", "input_file", "document"), "[file]"),
}
# Other APIs put calls and results among the parts. A placeholder for those would hide what the agent did.
TOOL_PART = re.compile("tool|function|call", re.IGNORECASE)


def checked_role(message: Fields) -> str:
    role = role_of(message.values)
    if role not in ROLES:
        found = quoted(message.text("role")) if message.text("role") else "none"
        raise UnknownFormat(f"{message.at('role')}: expected one of {', '.join(ROLES)}; found {found}.")
    return role


def read_content(message: Fields, notes: Notes) -> str:
    pieces = [_part_text(part, notes) for part in _parts(message)]
    if audio := message.get("audio"):
        spoken = dig(audio, "transcript")
        pieces += [_placeholder("[audio]", message.at("audio"), notes), spoken if isinstance(spoken, str) else ""]
    refusal = message.text("refusal")
    return "\n".join(filter(None, ["".join(pieces), "" if refusal in pieces else refusal]))


def read_result_content(message: Fields, notes: Notes) -> str:
    """Loggers often keep what a tool returned as JSON, not as the text that was sent."""
    content = message.get("content")
    if isinstance(content, str | None) or any(map(_is_known_part, content if isinstance(content, list) else [content])):
        return read_content(message, notes)
    return as_json(content)


def read_reasoning(message: Fields) -> str:
    for value in (message.get("reasoning_content"), message.get("reasoning"), message.get("thinking")):
        if text := _reasoning_text(value):
            return text
    inline = [part.values for part in _parts(message) if part.get("type") in REASONING_PARTS]
    return _reasoning_text(inline or message.get("thinking_blocks") or message.get("reasoning_details"))


def read_calls(message: Fields) -> tuple[Call, ...]:
    listed = message.items("tool_calls")
    check_count(len(listed), "tool calls")
    if not listed and (legacy := message.get("function_call")):
        return (_call("", message.child("function_call", legacy)),)
    calls = []
    for index, value in enumerate(listed):
        call = message.child(f"tool_calls[{index}]", value)
        key = next((key for key in ("function", "custom") if call.get(key) is not None), None)
        calls.append(_call(call.identifier("id"), call.child(key, call.get(key)) if key else call))
    return tuple(calls)


def _call(call_id: str, function: Fields) -> Call:
    if function.get("name") is None:
        raise BadInput(f"{function.at('name')}: the tool's name is missing.")
    arguments: object = next(
        (value for key in ("arguments", "input", "args") if (value := function.get(key)) is not None), {}
    )
    return Call(call_id, function.text("name"), arguments if isinstance(arguments, str) else as_json(arguments))


def _parts(message: Fields) -> list[Fields]:
    content = message.get("content")
    if content is None:
        return []
    if not isinstance(content, str | list | dict):
        raise message.wrong_kind("content", "text, null or a list of parts")
    parts = content if isinstance(content, list) else [content]
    check_count(len(parts), "parts in a message")
    return [
        message.child(f"content[{index}]", {"type": "text", "text": part} if isinstance(part, str) else part)
        for index, part in enumerate(parts)
    ]


def _is_known_part(value: object) -> bool:
    kind = dig(value, "type")
    if not isinstance(kind, str):
        return False
    if kind in TEXT_PARTS:
        return isinstance(dig(value, TEXT_PARTS[kind]), str)
    return kind in MEDIA_PARTS and any(dig(value, key) for key in (kind, "image_url", "source", "data"))


def _part_text(part: Fields, notes: Notes) -> str:
    kind = part.text("type") or ("text" if "text" in part.values else "")
    if kind in TEXT_PARTS:
        return part.text(TEXT_PARTS[kind])
    if kind in REASONING_PARTS:
        return ""
    if not kind:
        raise UnknownFormat(f"{part.at('type')}: the part has no type.")
    if TOOL_PART.search(kind):
        raise UnknownFormat(f"{part.at('type')}: {quoted(kind)} parts belong to another API's messages.")
    return _placeholder(MEDIA_PARTS.get(kind, "[attachment]"), part.at("type"), notes)


def _placeholder(placeholder: str, place: str, notes: Notes) -> str:
    notes.add(place, f"content that is not text is shown as {placeholder}; the original file holds it")
    return placeholder


def _reasoning_text(value: object) -> str:
    if isinstance(value, list):
        return "\n".join(filter(None, map(_reasoning_text, value)))
    if isinstance(value, dict):
        return _reasoning_text([value.get(key) for key in ("thinking", "reasoning", "text", "content", "summary")])
    return value if isinstance(value, str) else ""
