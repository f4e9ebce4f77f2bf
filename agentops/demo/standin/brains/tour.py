"""The script for an agent that the stand-in does not know: call each of its tools once, then say so."""

import re
from typing import Any

from agentops.demo.standin.answers import Answer, Call, Json
from agentops.demo.standin.brains.conversation import Conversation, one_line
from runs.agents.definition import BUILTIN_TOOL_NAMES

_DISCLAIMER = (
    "This answer comes from the scripted stand-in, not from a language model, so it does not address the goal. "
    "Set `DEEPSEEK_API_KEY` to run this agent on DeepSeek."
)
_FORMATTED = {
    "date": "2026-01-15",
    "date-time": "2026-01-15T09:00:00Z",
    "email": "someone@example.com",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
_INPUT_TYPES: dict[str, list[type]] = {"string": [str], "integer": [int], "number": [int, float], "boolean": [bool]}
# Ends the descent into a schema that refers to itself.
_MAX_DEPTH = 8


def next_step(conversation: Conversation) -> Answer:
    own = [name for name in conversation.tools if name not in BUILTIN_TOOL_NAMES]
    called = _called(conversation)
    # Going on from the furthest call ends the tour even when every summary is lost.
    position = max((index + 1 for index, name in enumerate(own) if name in called), default=0)
    if position < len(own):
        name, schema = own[position], conversation.tools[own[position]]
        arguments = _Example(conversation, schema).value("", schema | {"type": "object"})
        return Answer(reasoning=f"Tool {position + 1} of {len(own)} is {name}.", calls=[Call(name, arguments)])
    tour = f"\n\nIt called each tool once with made-up arguments: {', '.join(f'`{name}`' for name in own)}."
    return Answer(_DISCLAIMER + (tour if own else ""), "No tool is left to try.")


def summarise(conversation: Conversation) -> str:
    called = dict.fromkeys(outcome.tool for outcome in conversation.outcomes)
    lines = [f"Tools called: {', '.join(called) or 'none'}."]
    for outcome in conversation.outcomes[-3:]:
        verb = "returned" if outcome.error is None else "failed with"
        lines.append(f"{outcome.tool} {verb}: {one_line(outcome.error or outcome.text, 80)}")
    return "\n".join(lines)


def _called(conversation: Conversation) -> list[str]:
    lists = re.findall(r"Tools called: ([\w, -]+)\.", conversation.earlier)
    earlier = [name for names in lists for name in names.split(", ") if name != "none"]
    return list(dict.fromkeys([*earlier, *(outcome.tool for outcome in conversation.outcomes)]))


class _Example:
    """Plausible values for one tool's parameters."""

    def __init__(self, conversation: Conversation, root: Json) -> None:
        self._conversation = conversation
        self._root = root

    def value(self, name: str, schema: Json | bool, depth: int = 0) -> Any:
        if depth > _MAX_DEPTH:
            return None
        schema = schema if isinstance(schema, dict) else {}
        if "$ref" in schema:
            target = self._root.get("$defs", {}).get(schema["$ref"].rpartition("/")[2], {})
            return self.value(name, target, depth + 1)
        if options := schema.get("anyOf") or schema.get("oneOf"):
            option = next((option for option in options if option != {"type": "null"}), options[0])
            return self.value(name, option, depth + 1)
        if "const" in schema:
            return schema["const"]
        given = self._conversation.inputs.get(name)
        if choices := schema.get("enum"):
            return given if given in choices else choices[0]
        kinds = schema.get("type", "string")
        kind = kinds if isinstance(kinds, str) else next((kind for kind in kinds if kind != "null"), "null")
        if type(given) in _INPUT_TYPES.get(kind, []):
            return given
        if examples := schema.get("examples"):
            return examples[0]
        return self._made_up(name, kind, schema, depth + 1)

    def _made_up(self, name: str, kind: str, schema: Json, depth: int) -> Any:
        match kind:
            case "object":
                properties = schema.get("properties", {})
                wanted = [*schema.get("required", ()), *(key for key in properties if key in self._conversation.inputs)]
                return {key: self.value(key, properties.get(key, {}), depth) for key in wanted}
            case "array":
                items = schema.get("prefixItems") or [schema.get("items", {})] * schema.get("minItems", 1)
                return [self.value(name, item, depth) for item in items]
            case "integer" | "number":
                lowest = schema.get("minimum", schema.get("exclusiveMinimum", 0) + 1)
                return min(max(1, lowest), schema.get("maximum", max(1, lowest)))
            case "boolean":
                return False
            case "string":
                quoted = re.search(r'"([^"]+)"', schema.get("description", ""))
                text = quoted[1] if quoted else one_line(self._conversation.goal, 60) or name
                return _FORMATTED.get(schema.get("format", ""), text[: schema.get("maxLength")])
        return None
