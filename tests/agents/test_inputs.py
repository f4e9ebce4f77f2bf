import pytest

from access.errors import BadInput
from runs.agents.definition import Definition, Input
from runs.agents.inputs import check_inputs


def agent(**inputs):
    return Definition(name="closer", model="m", instructions="", inputs=inputs)


@pytest.mark.parametrize(
    ("kind", "given", "typed"),
    [
        ("string", " 007 ", " 007 "),
        ("integer", " -12 ", -12),
        ("integer", 3.0, 3),
        ("integer", 0, 0),
        ("number", "2.50", 2.5),
        ("number", "2", 2),
        ("boolean", "Yes", True),
        ("boolean", False, False),
        ("date", "2026/7/1", "2026-07-01"),
    ],
)
def test_values_take_their_declared_type(kind, given, typed):
    value = check_inputs(agent(x=Input(kind)), {"x": given})["x"]
    assert (value, type(value)) == (typed, type(typed))


@pytest.mark.parametrize(
    ("kind", "given", "words"),
    [
        ("string", ["a"], "must be a string"),
        ("string", "\udcff", "not text"),
        ("integer", "1,000", "ambiguous"),
        ("integer", "1.000", "ambiguous"),
        ("integer", 1.5, "whole number"),
        ("integer", True, "whole number"),
        ("integer", "1e99", "too large"),
        ("number", "nan", "must be a number"),
        ("number", "1e999", "too large"),
        ("boolean", "maybe", "true or false"),
        ("date", "01/02/2026", "ambiguous"),
        ("date", "2026-02-30", "day that exists"),
        ("date", " ", "required"),
    ],
)
def test_a_wrong_value_names_its_input(kind, given, words):
    with pytest.raises(BadInput, match=f"Input 'x' .*{words}"):
        check_inputs(agent(x=Input(kind)), {"x": given})


def test_blank_values_take_the_default_or_stay_out():
    definition = agent(dry=Input("boolean", required=False, default=False), note=Input(required=False))
    assert check_inputs(definition, {"dry": "", "note": None}) == {"dry": False}


def test_near_misses_get_a_suggestion():
    definition = agent(region=Input(choices=("north", "south")))
    with pytest.raises(BadInput, match="Did you mean 'region'"):
        check_inputs(definition, {"regoin": "north"})
    with pytest.raises(BadInput, match="Did you mean 'north'"):
        check_inputs(definition, {"region": "North"})
