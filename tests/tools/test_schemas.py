import pytest
from jsonschema import Draft202012Validator

from runs.tools.child import docstrings

PRELUDE = """
from __future__ import annotations
import dataclasses, enum, functools
from typing import TYPE_CHECKING, Annotated, Literal, Optional, TypedDict
from decimal import Decimal
if TYPE_CHECKING:
    from datetime import date

class Colour(enum.Enum):
    RED = "red"

class Query(TypedDict, total=False):
    day: date

@dataclasses.dataclass
class Node:
    size: Decimal
    children: list[Node] = dataclasses.field(default_factory=list)

def _logged(function):
    @functools.wraps(function)
    def wrapper(*args, **named): return function(*args, **named)
    return wrapper
"""
DATE = {"type": "string", "format": "date"}
CLOSED = {"type": "object", "additionalProperties": False}
NODE = {"size": {"type": "number"}, "children": {"type": "array", "default": []}}
CASES = [
    ("", {}, [1], "[1]"),
    (": int", {"type": "integer"}, 2.0, "2"),
    (": float = 1.5", {"type": "number", "default": 1.5}, 2, "2.0"),
    (": Decimal = Decimal('0.5')", {"type": "number", "default": 0.5}, 0.1, "Decimal('0.1')"),
    (": str = None", {"type": ["string", "null"], "default": None}, None, "None"),
    (": float | int", {"type": ["number", "integer"]}, 1, "1"),
    (": date | None", {**DATE, "type": ["string", "null"]}, "2026-07-01", "datetime.date(2026, 7, 1)"),
    (": date | int", {"anyOf": [DATE, {"type": "integer"}]}, 3, "3"),
    (": Annotated[bool, 'Dry run.']", {"type": "boolean", "description": "Dry run."}, True, "True"),
    (": Optional[Literal['a']]", {"type": ["string", "null"], "enum": ["a", None]}, "a", "'a'"),
    (": Colour = Colour.RED", {"type": "string", "enum": ["red"], "default": "red"}, "red", "<Colour.RED: 'red'>"),
    (": set[int]", {"type": "array", "items": {"type": "integer"}, "uniqueItems": True}, [1], "{1}"),
    (
        ": tuple[int]",
        {"type": "array", "prefixItems": [{"type": "integer"}], "minItems": 1, "maxItems": 1},
        [1],
        "(1,)",
    ),
    (": dict[int, float]", {"type": "object", "additionalProperties": {"type": "number"}}, {"1": 2}, "{1: 2.0}"),
    (": Query", {**CLOSED, "properties": {"day": DATE}}, {"day": "2026-07-01"}, "{'day': datetime.date(2026, 7, 1)}"),
    (
        ": Node",
        {**CLOSED, "properties": NODE, "required": ["size"]},
        {"size": 1, "children": [{"size": 2}]},
        "Node(size=Decimal('1'), children=[Node(size=Decimal('2'), children=[])])",
    ),
]


@pytest.fixture(scope="module")
def agent(make_agent):
    functions = [f"@_logged\ndef t{number}(x{case[0]}): return repr(x)\n" for number, case in enumerate(CASES)]
    documented = 'def pay(to: str, note="", **more):\n    """Pays.\n\n    Args:\n        to: Who.\n    """\n'
    return make_agent(PRELUDE + "".join(functions) + documented)


@pytest.mark.parametrize("number", range(len(CASES)), ids=[case[0] for case in CASES])
def test_a_hint_gives_the_schema_and_the_arguments_type(agent, number):
    _, schema, given, received = CASES[number]
    Draft202012Validator.check_schema(schema)
    assert agent.tools[f"t{number}"].parameters["properties"] == {"x": schema}
    assert agent.call(f"t{number}", x=given).content.decode() == received


def test_a_tool_is_described_by_its_docstring(agent):
    properties = {"to": {"type": "string", "description": "Who."}, "note": {"default": ""}}
    assert agent.tools["pay"].description == "Pays."
    assert agent.tools["pay"].parameters == {**CLOSED, "properties": properties, "required": ["to"]}


def test_an_argument_that_does_not_convert_is_a_raise(agent):
    outcome = agent.call("t6", x="2026-02-30")
    assert outcome.kind == "raised"
    assert outcome.content.startswith(b"ValueError: x: ")


def test_a_pydantic_model_is_inlined_and_validated(make_agent):
    code = """
    import pydantic
    class Line(pydantic.BaseModel):
        title: str
    class Order(pydantic.BaseModel):
        lines: list[Line]
    def order(order: Order): return order.lines[0]
    """
    agent = make_agent(code, interpreter=None)
    line = agent.tools["order"].parameters["properties"]["order"]["properties"]["lines"]["items"]
    assert line == {"type": "object", "properties": {"title": {"type": "string"}}, "required": ["title"]}
    assert agent.call("order", order={"lines": [{"title": "tea"}]}).content == b'{"title":"tea"}'


@pytest.mark.parametrize(
    ("arguments", "rest"),
    [
        ("Args:\n    to (str): Who: a\n        name.\n    sum: Euros.\n\n", "Returns:\n    A receipt."),
        ("Args:\nto: Who: a name.\nsum: Euros.\n", "Returns: A receipt."),
        (":param str to: Who: a\n    name.\n:param sum: Euros.\n:type sum: int\n", ":returns: A receipt."),
        ("Parameters\n----------\nto : str\n    Who: a name.\nsum\n    Euros.\n\n", "Returns\n-------\nA receipt."),
    ],
)
def test_docstring_styles_read_alike(arguments, rest):
    assert docstrings.parse(f"Pays.\n\n{arguments}{rest}") == (
        f"Pays.\n\n{rest}",
        {"to": "Who: a name.", "sum": "Euros."},
    )
