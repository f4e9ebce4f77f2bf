"""Traces shaped as instrumentations of LangGraph send them."""

import json

import pytest

from runs.ingest.storing import store
from runs.ingest.traces.assembling import transcripts_of
from runs.ingest.traces.spans import Span
from runs.ingest.transcript import Compacted, Reply, Result

CITIES = ("Paris", "Oslo")


def span(span_id, parent, start, end, kind, name="", failed=False, **attributes):
    return Span("t", span_id, parent, name or kind, start, end, {"openinference.span.kind": kind, **attributes}, failed)


def model(span_id, parent, start, said, reply, end=0, **options):
    messages = {"gen_ai.input.messages": json.dumps(said), "gen_ai.output.messages": json.dumps([reply])}
    usage = {} if options.get("failed") else {"llm.token_count.prompt": 100, "llm.model_name": "deepseek-flash"}
    return span(span_id, parent, start, end or start + 2, "LLM", **options, **messages, **usage)


def forecaster(key, parent, start, output=lambda city, call: {"output.value": f"Sun in {city}"}):
    """Its tools run in the reverse of the order that they were asked for."""
    calls = [{"id": key + city, "function": {"name": "sky", "arguments": {"city": city}}} for city in CITIES]
    asked, reply = [{"role": "user", "content": key}], {"role": "assistant", "tool_calls": calls}
    told = [{"role": "tool", "tool_call_id": key + city, "content": f"Sun in {city}"} for city in CITIES]
    node = {"name": "agent", "metadata": '{"langgraph_node": "agent"}'}
    return [
        *(span(f"{key}-node{turn}", parent, start + 20 * turn, start + 40, "AGENT", **node) for turn in (0, 1)),
        model(f"{key}-first", f"{key}-node0", start + 1, asked, reply),
        *(
            span(key + city, parent, start + 10 - place, start + 12, "TOOL", "sky", **output(city, key + city))
            for place, city in enumerate(CITIES)
        ),
        model(f"{key}-last", f"{key}-node1", start + 21, [*asked, reply, *told], {"content": "Sunny."}),
    ]


def outline(transcript):
    results = sorted((turn.call, turn.text) for turn in transcript.turns if isinstance(turn, Result))
    return [sum(isinstance(turn, kind) for turn in transcript.turns) for kind in (Reply, Compacted)], results


RIGHT = [2, 0], [(0, "Sun in Paris"), (1, "Sun in Oslo")]
ROOT = span("root", "", 0, 999, "AGENT")


@pytest.mark.parametrize(
    "output",
    [
        lambda city, call: {"output.value": json.dumps({"data": {"content": f"Sun in {city}", "tool_call_id": call}})},
        lambda city, call: {"output.value": f"Sun in {city}", "input.value": city},
        lambda city, call: {"output.value": f"Sun in {city}"},
    ],
    ids=["by the id in its wrapper", "by its argument", "by the next request"],
)
def test_a_result_finds_its_call(output):
    (transcript,) = transcripts_of([ROOT, *forecaster("a", "root", 1, output)])
    assert (outline(transcript), transcript.children) == (RIGHT, [])


def test_agents_inside_tools_or_side_by_side_are_sub_agents():
    tools = [span(key, "root", 100, 200, "TOOL", "research") for key in ("north", "south")]
    inner = [*forecaster("n", "north", 101), *forecaster("s", "south", 102)]
    (transcript,) = transcripts_of([ROOT, *forecaster("a", "root", 1), *forecaster("b", "root", 2), *tools, *inner])
    assert [outline(one) for one in (transcript, *transcript.children)] == [RIGHT] * 4
    assert [(child.name, child.goal) for child in transcript.children[1:]] == [("research", "n"), ("research", "s")]


def test_a_call_that_two_instrumentations_record_counts_once_and_two_calls_alike_twice():
    said, reply = [{"content": "Hello."}], {"content": "Hi."}
    twins = [model("a", "root", 1, said, reply, 9, name="ChatOpenAI"), model("b", "root", 2, said, reply)]
    alike = [model("c", "root", 1, said, reply, 9), model("d", "root", 2, said, reply)]
    found = [transcripts_of([ROOT, *spans])[0] for spans in (twins, alike)]
    assert [sum(outline(one)[0][0] for one in (run, *run.children)) for run in found] == [1, 2]


def test_a_failed_call_is_a_fault_that_leaves_the_run_priced(lab, admin):
    said = [{"content": "Hello."}]
    spans = [model("a", "", 1, said, {"role": "assistant"}, failed=True), model("b", "", 5, said, {"content": "Hi."})]
    run = store(admin, "trace", "0" * 32, transcripts_of(spans)[0]).run
    causes = [event.payload.cause for event in lab.events(run, "model_fault")]
    assert (run.steps, causes, run.cost_usd > 0) == (1, ["request_refused"], True)
