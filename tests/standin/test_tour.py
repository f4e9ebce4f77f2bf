import json

import jsonschema
import pytest

from tests.standin.chat import ask, tool, user
from tests.standin.loop import Loop, load_agent


def test_the_starter_runs_without_a_failure(serve):
    server, client = serve()
    schemas, functions = load_agent("starter")
    loop = Loop(client, schemas, functions, inputs={})
    assert "scripted stand-in" in loop.run()
    assert [name for ((name, _),) in loop.steps] == list(functions)
    results = [m["content"] for m in json.loads(server.requests[-1].body)["messages"] if m["role"] == "tool"]
    assert all(map(json.loads, results))


@pytest.mark.parametrize("edit_summary", [str, lambda summary: ""], ids=["kept", "lost"])
def test_each_tool_is_called_once_across_compactions(serve, edit_summary):
    functions = {"one": lambda: "fine", "two": lambda: 1 / 0, "three-3": lambda: "line\n" * 5000}
    loop = Loop(serve()[1], map(tool, functions), functions, inputs={}, compact_every=1, edit_summary=edit_summary)
    assert "scripted stand-in" in loop.run()
    assert [name for ((name, _),) in loop.steps] == list(functions)


def test_arguments_fit_the_schema_and_use_the_inputs(serve):
    properties = {
        "month": {"type": "string"},
        "limit": {"type": "integer", "minimum": 5},
        "share": {"type": "number", "maximum": 0.5},
        "kind": {"enum": ["a", "b"]},
        "day": {"anyOf": [{"type": "null"}, {"type": "string", "format": "date"}]},
        "tags": {"type": "array", "items": {"type": ["null", "boolean"]}, "minItems": 2},
        "node": {"$ref": "#/$defs/Node"},
        "anything": True,
    }
    node = {"type": "object", "properties": {"name": {"type": "string", "maxLength": 3}}, "required": ["name"]}
    offered = tool(properties=properties, required=list(properties), **{"$defs": {"Node": node}})
    goal = user('Check it.\nInputs: {"month": "2026-07", "limit": "many", "kind": "b"}')
    [call] = ask(serve()[1], goal, tools=[offered]).choices[0].message.tool_calls
    arguments = json.loads(call.function.arguments)
    jsonschema.validate(arguments, offered["function"]["parameters"], format_checker=jsonschema.FormatChecker())
    assert (arguments["month"], arguments["kind"]) == ("2026-07", "b")


def test_no_call_is_made_when_calls_are_switched_off(serve):
    assert ask(serve()[1], tools=[tool()], tool_choice="none").choices[0].finish_reason == "stop"
