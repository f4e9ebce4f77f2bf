"""A program written against a release keeps working."""

import copy
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import click
import pytest
from django.urls import path

from tests.compatibility import interfaces, stored
from tests.compatibility.breaks import breaks


@pytest.fixture(scope="module")
def today():
    return json.loads(json.dumps(interfaces.snapshot()))


def test_nothing_that_a_release_offered_is_broken(today):
    assert stored.releases()
    found = [
        f"{it.name}: {one}" for it in stored.releases() for one in breaks(stored.load(it / interfaces.FILE), today)
    ]
    assert not found, "These changes break programs written against a release:\n" + "\n".join(found)


def test_a_name_may_come_but_not_go(today):
    samples = {
        "command": "agentops schedule create",
        "page": "/runs/<>/events/<>/",
        "Python name": "compaction.conversation.Conversation.prompt",
        "setting": "AGENTOPS_ENDPOINT_<NAME>_URL",
        "webhook topic": "run.halted",
        "parameter for tools": "idempotency_key",
    }
    whole = {kind: today[kind] for kind in samples}
    less = {kind: {name: it for name, it in today[kind].items() if name != gone} for kind, gone in samples.items()}
    assert breaks(whole, less) == [f"{kind} {name}: removed" for kind, name in samples.items()]
    assert breaks(less, whole) == []


def test_planted_breaks_of_the_api_are_named_and_their_reverse_is_an_addition(today):
    whole = {**today["openapi"], "paths": {"/runs/": today["openapi"]["paths"]["/api/v1/runs/"]}}

    def planted(change):
        document = copy.deepcopy(whole)
        schemas, operations = document["components"]["schemas"], document["paths"]["/runs/"]
        body = operations["post"]["requestBody"]["content"]["application/json"]["schema"]["$ref"].split("/")[-1]
        query = {it["name"]: it for it in operations["get"]["parameters"]}
        change({**operations, "all": operations, "run": schemas["RunJson"], "body": schemas[body], **query})
        return {"openapi": document}

    for said, change in {
        "POST /runs/: removed": lambda it: it["all"].pop("post"),
        "query agent: removed": lambda it: it["get"]["parameters"].remove(it["agent"]),
        "query agent: newly required": lambda it: it["agent"].update(required=True),
        "query agent: now takes only ['a']": lambda it: it["agent"]["schema"].update(enum=["a"]),
        "query limit: its maximum": lambda it: it["limit"]["schema"].update(maximum=2),
        "inputs: newly required": lambda it: it["body"]["required"].append("inputs"),
        "goal: its maxLength": lambda it: it["body"]["properties"]["goal"].update(maxLength=9),
        "steps: removed": lambda it: it["run"]["properties"].pop("steps"),
        "steps: can now be absent": lambda it: it["run"]["required"].remove("steps"),
        "steps: can now be null": lambda it: it["run"]["properties"]["steps"].update(type=["integer", "null"]),
        "now needs the admin role": lambda it: it["post"].update(
            description="Needs the admin role and the write scope"
        ),
    }.items():
        changed = planted(change)
        assert said in "\n".join(breaks({"openapi": whole}, changed))
        assert breaks(changed, {"openapi": whole}) == [], said


def command(*parameters):
    return {"command": interfaces.command_schemas("do", click.Command("do", params=list(parameters)))}


def flag(*names, **options):
    return click.Option(names or ["--n"], **options)


@pytest.mark.parametrize(
    ("wide", "narrow", "said"),
    [
        ([flag("--n", "-n")], [flag()], "-n: removed"),
        ([flag()], [flag(required=True)], "--n: newly required"),
        ([click.Argument(["run"], required=False)], [click.Argument(["run"])], "argument 1: newly required"),
        ([flag()], [flag(type=int)], "--n: no longer takes any value"),
        ([flag(type=float)], [flag(type=int)], "--n: no longer takes number"),
        ([flag(type=click.IntRange(0))], [flag(type=click.IntRange(1))], "--n: its minimum was 0, and is 1"),
        ([flag(type=click.Choice("ab"))], [flag(type=click.Choice("a"))], "--n: the choice 'b' is removed"),
        ([flag(multiple=True)], [flag()], "--n: now needs to be given only once"),
        ([flag(type=click.Path())], [flag(type=click.Path(exists=True))], "--n: now needs a path that exists"),
    ],
)
def test_a_command_may_widen_but_not_narrow(wide, narrow, said):
    assert breaks(command(*wide), command(*narrow)) == [f"command do > {said}"]
    assert breaks(command(*narrow), command(*wide)) == []


def test_a_flag_keeps_its_default_and_takes_no_value():
    assert breaks(command(flag(default=5)), command(flag(default=6))) == [
        "command do > --n: its default was 5, and is 6"
    ]
    assert breaks(command(flag(is_flag=True)), command(flag())) == ["command do > --n: now needs a value"]


def test_a_routes_parts_may_be_renamed_but_not_narrowed():
    any_text, renamed, digits = (
        {"page": interfaces.routes([path(route, print)])} for route in ("a/<str:x>/", "a/<y>/", "a/<int:x>/")
    )
    assert breaks(any_text, renamed) == breaks(digits, any_text) == []
    assert breaks(any_text, digits) == ["page /a/<>/: now needs the form int in part 1"]


def python(value):
    return {"Python name": interfaces.python_schemas("it", value)}


def test_planted_breaks_of_functions_and_classes_are_named():
    def first(rows: list[int], how: Literal["a", "b"] = "a", limit: int | None = None) -> str: ...
    def wider(rows: Sequence[float], how: str = "a", limit: int | None = None, more: int = 0) -> str: ...
    def broken(rows: list[str], *, how: Literal["a"] = "a", limit: int, more: int) -> str | None: ...

    assert breaks(python(first), python(wider)) == []
    assert [said.removeprefix("Python name it > ") for said in breaks(python(first), python(broken))] == [
        "rows > each: no longer takes integer",
        "how: its position was 2, and is None",
        "how: the choice 'b' is removed",
        "limit: its position was 3, and is None",
        "limit: no longer takes null",
        "limit: newly required",
        "more: newly required",
        "result: can now be null",
    ]

    @dataclass
    class Policy:
        size: int

        def plan(self, context): ...

    before = python(Policy)

    @dataclass
    class Policy:
        length: int = 0

        def plan(self, context, hint=None): ...

    assert breaks(before, python(Policy)) == [
        "Python name it.plan > hint: subclasses do not take it",
        "Python name it.size: removed",
        "Python name it > size: removed",
    ]
