"""A request as the text that is counted and cached, in the order and at about the size of DeepSeek's own."""

import json
import re

import msgspec

from agentops.demo.standin.request import Assistant, Invocation, Request, System, ToolResult, User, text_of

# DeepSeek adds fixed wording about the effort and about how to call tools. Only its size matters here.
_EFFORT_WORDING = " word" * 24
_TOOL_WORDING = " word" * 205
_TOKEN = re.compile(
    r"<｜[\w▁]+｜>|</?think>|｜DSML｜| ?[A-Z]?[a-z]{1,10}| ?[A-Z]{1,3}|[0-9]{1,3}| ?[!-/:-@\[-`{-~]{1,3}\n*"
    r"|\s{1,16}|[\u4e00-\u9fff]{1,2}|.",
    re.DOTALL,
)


def rough_tokens(text: str) -> int:
    """Splits text about where DeepSeek's tokenizer does, without its vocabulary."""
    return _TOKEN.subn("", text)[1]


def prompt_pieces(request: Request) -> list[str]:
    """A cached prefix can end only between two pieces."""
    messages = request.messages
    pieces = ["<｜System｜>" + (_EFFORT_WORDING if request.thinks else "")]
    if isinstance(messages[0], System):
        pieces.append(text_of(messages[0]))
        messages = messages[1:]
    if request.tools and request.tool_choice != "none":
        schemas = (json.dumps(msgspec.to_builtins(tool.function), ensure_ascii=False) for tool in request.tools)
        pieces.append("\n".join([_TOOL_WORDING, *schemas]))
    if request.wants_json:
        pieces.append("Reply with a JSON object.")
    opening = "<｜Assistant｜>" + ("<think>" if request.thinks else "</think>")
    for message in messages:
        match message:
            case Assistant():
                pieces += [opening, assistant_piece(message, with_reasoning=request.thinks and bool(request.tools))]
            case ToolResult():
                pieces.append(f"<｜User｜><tool_result>{text_of(message)}</tool_result>")
            case User():
                pieces.append(f"<｜User｜>{text_of(message)}")
            case System():
                pieces.append(f"<｜System｜>{text_of(message)}")
    return [*pieces, opening]


def assistant_piece(message: Assistant, *, with_reasoning: bool) -> str:
    text = text_of(message)
    if with_reasoning:
        text = f"{message.reasoning_content or ''}</think>{text}"
    if message.tool_calls:
        text += "\n\n" + call_markup([call.function for call in message.tool_calls])
    return text + "<｜end▁of▁sentence｜>"


def call_markup(calls: list[Invocation]) -> str:
    lines = ["<｜DSML｜ calls>"]
    for call in calls:
        lines.append(f'<｜DSML｜ invoke name="{call.name}">')
        for name, value in _arguments(call).items():
            is_text = isinstance(value, str)
            shown = value if is_text else json.dumps(value, ensure_ascii=False)
            lines.append(
                f'<｜DSML｜ parameter name="{name}" string="{str(is_text).lower()}">{shown}</｜DSML｜ parameter>'
            )
        lines.append("</｜DSML｜ invoke>")
    return "\n".join([*lines, "</｜DSML｜ calls>"])


def _arguments(call: Invocation) -> dict[str, object]:
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        arguments = None
    return arguments if isinstance(arguments, dict) else {"arguments": call.arguments}
