"""The rules that a well-formed request can still break, with DeepSeek's texts."""

import json
import re
from functools import lru_cache

from agentops.demo.standin.refusals import Refusal
from agentops.demo.standin.request import Assistant, Function, Message, Request, Tool, ToolResult, User, text_of

MODELS = ("deepseek-flash", "deepseek-v4-pro")
MODEL_ALIASES = {"deepseek-v4-flash": "deepseek-flash"}
MAX_OUTPUT_TOKENS = 393_216
# The documented limits, which are lower than those of DeepSeek's published validator.
MAX_TOOLS = 128
MAX_NAME_LENGTH = 64

_UNANSWERED = (
    "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'"
)


def validate(request: Request) -> None:
    _check_settings(request)
    _check_tools(request)
    _check_messages(request.messages)
    _check_reasoning(request)
    if request.wants_json and not any("json" in text_of(message).lower() for message in request.messages):
        raise Refusal(
            "Prompt must contain the word 'json' in some form to use 'response_format' of type 'json_object'."
        )


def _check_settings(request: Request) -> None:
    if request.model not in (*MODELS, *MODEL_ALIASES):
        raise Refusal(f"The supported API model names are {', '.join(MODELS)}, but you passed {request.model}.")
    for name, value, low, high in (
        ("max_tokens", request.max_tokens, 1, MAX_OUTPUT_TOKENS),
        ("temperature", request.temperature, 0, 2),
        ("frequency_penalty", request.frequency_penalty, -2, 2),
        ("presence_penalty", request.presence_penalty, -2, 2),
    ):
        if value is not None and not low <= value <= high:
            raise Refusal(f"Invalid {name} value, the valid range of {name} is [{low}, {high}]")
    if request.top_p is not None and not 0 < request.top_p <= 1:
        raise Refusal("Invalid top_p value, the valid range of top_p is (0, 1.0]")
    if request.n not in (None, 1):
        raise Refusal("Invalid n value (currently only n = 1 is supported)")
    if isinstance(request.stop, list) and len(request.stop) > 16:
        raise Refusal(f"Stop string array too long: {len(request.stop)}")
    if request.stream_options is not None and not request.stream:
        raise Refusal("stream_options should be set along with stream = true")
    if not re.fullmatch(r"[a-zA-Z0-9_-]{0,512}", request.user_id or ""):
        raise Refusal("Invalid 'user_id': expected at most 512 characters of [a-zA-Z0-9_-].")


def _check_tools(request: Request) -> None:
    if not request.tools:
        return
    names = [tool.function.name for tool in request.tools]
    if len(names) > MAX_TOOLS:
        raise Refusal(
            f"Invalid 'tools': array too long. Expected an array with maximum length {MAX_TOOLS}, "
            f"but got an array with length {len(names)} instead."
        )
    for index, tool in enumerate(request.tools):
        if fault := _name_fault(tool.function.name):
            raise Refusal(f"Invalid 'tools[{index}].function.name': {fault}")
        if fault := _parameters_fault(tool.function):
            raise Refusal(f"Invalid schema for function '{tool.function.name}': {fault}")
    if len(set(names)) < len(names):
        raise Refusal("Tool names must be unique.")
    choice = request.tool_choice
    if isinstance(choice, Tool) and choice.function.name not in names:
        raise Refusal(
            f"Invalid value for 'tool_call': no function named '{choice.function.name}' "
            "was specified in the 'tools' parameter."
        )
    if request.thinks and choice not in (None, "none", "auto"):
        raise Refusal("Thinking mode does not support this tool_choice")


def _name_fault(name: str) -> str | None:
    if not name:
        return "empty string. Expected a string with minimum length 1, but got an empty string instead."
    if len(name) > MAX_NAME_LENGTH:
        return (
            f"string too long. Expected a string with maximum length {MAX_NAME_LENGTH}, "
            f"but got a string with length {len(name)} instead."
        )
    if not re.fullmatch(r"[a-zA-Z0-9_-]+", name):
        return "string does not match pattern. Expected a string that matches the pattern '^[a-zA-Z0-9_-]+$'."
    return None


def _parameters_fault(function: Function) -> str | None:
    if function.parameters is None:
        return None
    if (kind := function.parameters.get("type")) != "object":
        return f"schema must be a JSON Schema of 'type: \"object\"', got 'type: {json.dumps(kind)}'."
    return _schema_fault(json.dumps(function.parameters))


@lru_cache(maxsize=512)
def _schema_fault(schema: str) -> str | None:
    import jsonschema  # Slow to import, and only requests with tools need it.

    try:
        jsonschema.Draft202012Validator.check_schema(json.loads(schema))
    except jsonschema.SchemaError as error:
        return error.message
    return None


def _check_messages(messages: list[Message]) -> None:
    if not messages:
        raise Refusal("Empty input messages")
    answered: dict[str, bool] = {}  # The latest assistant message's calls.
    waiting = 0
    for index, message in enumerate(messages):
        if isinstance(message, ToolResult):
            if not waiting:
                raise Refusal("Messages with role 'tool' must be a response to a preceding message with 'tool_calls'")
            if message.tool_call_id not in answered:
                raise Refusal(
                    f"{_UNANSWERED}, The following tool_call_ids did not have response messages: {message.tool_call_id}"
                )
            if answered[message.tool_call_id]:
                raise _duplicate(message.tool_call_id, index)
            answered[message.tool_call_id] = True
            waiting -= 1
        elif waiting:
            break
        elif isinstance(message, Assistant):
            answered = dict.fromkeys(_call_ids(message, index), False)
            waiting = len(answered)
    if waiting:
        raise Refusal(f"{_UNANSWERED}. (insufficient tool messages following tool_calls message)")


def _call_ids(message: Assistant, index: int) -> set[str]:
    if message.tool_calls == []:
        raise Refusal(
            f"Invalid 'messages[{index}].tool_calls': empty array. "
            "Expected an array with minimum length 1, but got an empty array instead."
        )
    if message.tool_calls is None and message.content is None:
        raise Refusal("Invalid assistant message: content or tool_calls must be set")
    ids: set[str] = set()
    for call in message.tool_calls or ():
        if call.id in ids:
            raise _duplicate(call.id, index)
        ids.add(call.id)
    return ids


def _duplicate(call_id: str, index: int) -> Refusal:
    return Refusal(f"Duplicate value for 'tool_call_id' of {call_id} in message[{index}]")


def _check_reasoning(request: Request) -> None:
    """DeepSeek's validator looks only past the last user message. With tools its docs ask for more, and so do we."""
    if not request.thinks:
        return
    for message in reversed(request.messages):
        if isinstance(message, User) and not request.tools:
            return
        if isinstance(message, Assistant) and message.reasoning_content is None:
            raise Refusal("The `reasoning_content` in the thinking mode must be passed back to the API.")
