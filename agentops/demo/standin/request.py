"""The shape of a Chat Completions request. Unknown fields are ignored, as DeepSeek ignores them."""

import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from agentops.demo.standin.answers import Json
from agentops.demo.standin.refusals import Refusal

Count = Annotated[int, Meta(ge=0, lt=2**32)]
_EFFORT_ALIASES = {"minimal": "low", "medium": "high", "xhigh": "high", "ultra": "max"}
_DEFAULT_MAX_TOKENS = {"none": 8192, "low": 65_536, "high": 65_536, "max": 131_072}


class TextPart(Struct):
    type: Literal["text"]
    text: str


class Invocation(Struct):
    name: str
    arguments: str


class ToolCall(Struct):
    id: str
    type: Literal["function"]
    function: Invocation


class System(Struct, tag_field="role", tag="system"):
    content: str | list[TextPart]


class User(Struct, tag_field="role", tag="user"):
    content: str | list[TextPart]


class Assistant(Struct, tag_field="role", tag="assistant"):
    content: str | list[TextPart] | None = None
    reasoning_content: str | None = None
    tool_calls: list[ToolCall] | None = None


class ToolResult(Struct, tag_field="role", tag="tool"):
    content: str | list[TextPart]
    tool_call_id: str


Message = System | User | Assistant | ToolResult


class Function(Struct):
    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None


class Tool(Struct):
    type: Literal["function"]
    function: Function


class Thinking(Struct):
    type: Literal["adaptive", "enabled", "disabled"]


class ResponseFormat(Struct):
    type: Literal["text", "json_object"]


class Request(Struct):
    model: str
    messages: list[Message]
    tools: list[Tool] | None = None
    tool_choice: Literal["none", "auto", "required"] | Tool | None = None
    thinking: Thinking | None = None
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "ultra", "max"] | None = None
    max_tokens: Count | None = None
    response_format: ResponseFormat | None = None
    stream: bool | None = None
    stream_options: dict[str, Any] | None = None
    stop: str | list[str] | None = None
    temperature: float | None = None
    top_p: float | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    n: Count | None = None
    user_id: str | None = None

    @property
    def effort(self) -> str:
        """`none`, `low`, `high` or `max`. The `thinking` switch outranks `reasoning_effort`."""
        asked: str = self.reasoning_effort or "high"
        if self.thinking and self.thinking.type == "disabled":
            return "none"
        if self.thinking and asked == "none":
            return "high"
        return _EFFORT_ALIASES.get(asked, asked)

    @property
    def thinks(self) -> bool:
        return self.effort != "none"

    @property
    def output_limit(self) -> int:
        return self.max_tokens or _DEFAULT_MAX_TOKENS[self.effort]

    @property
    def wants_json(self) -> bool:
        return self.response_format is not None and self.response_format.type == "json_object"


def text_of(message: Message) -> str:
    if isinstance(message.content, list):
        return "\n\n".join(part.text for part in message.content)
    return message.content or ""


def parse(body: bytes) -> tuple[Json, Request]:
    """The request as plain JSON and as a typed value."""
    try:
        # Unlike the standard library's parser, this one refuses lone surrogates and NaN.
        plain = msgspec.json.decode(body.decode())
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refusal(f"Failed to parse the request body as JSON: {error}") from None
    try:
        return plain, msgspec.convert(plain, Request)
    except msgspec.ValidationError as error:
        cause = re.sub(r"^Invalid (?:enum )?value '(.*?)'", r"unknown variant `\1`", str(error))
        raise Refusal(f"Failed to deserialize the JSON body into the target type: {cause}", 422) from None
