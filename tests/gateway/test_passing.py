"""What clients get through the gateway: the real `openai` client, and a real LangGraph agent, before the stand-in."""

import json
import re

import httpx2
import openai
import pytest

from access.models import Role
from agentops.demo.standin import Answer, Call
from agentops.gateway import proxy
from evidence.models import Blob
from evidence.scanning import scan
from runs.money import gateway_limits
from runs.record.verify import verify_run
from tests.support.agents import call, script
from tests.support.serving import token_for

HELLO = {"model": "deepseek-flash", "messages": [{"role": "user", "content": "Hello."}]}
AWS = "AKIA" + "Q7" * 8


def post(url, key, body, **headers):
    return httpx2.post(f"{url}/chat/completions", content=body, headers={"Authorization": f"Bearer {key}", **headers})


def comparable(response):
    """Each answer has its own id and time."""
    text = re.sub(r'"(id|created)": ?("[^"]*"|\d+)', "", response.text)
    return response.status_code, response.headers["content-type"], response.headers.get("retry-after"), text


@pytest.mark.parametrize("stream", [False, True])
def test_requests_answers_and_errors_pass_unchanged_and_only_the_record_is_redacted(lab, door, stream):
    lab.brain = lambda request: Answer(f"Use {AWS}.", "Hm.")
    body = json.dumps(
        HELLO | {"stream": stream, "user_id": "x", "messages": [{"role": "user", "content": f"é {AWS}"}]}, indent=3
    )
    for fault in (None, "429", "402", "503", "error-body"):
        lab.model.inject(*[fault] * 2 * bool(fault))
        direct, through = post(lab.model.url, lab.model.api_key, body), post(door.url, door.token, body)
        assert comparable(through) == comparable(direct), fault
        assert lab.model.requests[-1].body == body.encode()
    assert comparable(post(door.url, door.token, "{")) == comparable(post(lab.model.url, lab.model.api_key, "{"))

    answered, failed = door.runs_after(5)
    assert [event.payload.cause for event in lab.events(failed, "model_fault")][:3] == [
        "rate_limited",
        "no_balance",
        "provider_error",
    ]
    assert (answered.steps, answered.stand_in, failed.steps, verify_run(answered)) == (1, True, 0, None)
    stored = b"".join(blob.content for blob in scan(Blob.objects.all())).decode()
    assert not [secret for secret in (AWS, door.token, lab.model.api_key) if secret in stored]
    assert "deepseek-flash" in [model.id for model in door.client.models.list()]


def test_a_stream_that_breaks_breaks_for_the_client_and_what_came_is_kept(lab, door):
    lab.brain = lambda request: Answer("A long answer. " * 50)
    lab.model.inject("cut-mid-call")
    with pytest.raises((httpx2.RemoteProtocolError, openai.APIConnectionError)):
        list(door.client.chat.completions.create(**HELLO, stream=True))
    (run,) = door.runs_after(1)
    (fault,) = lab.events(run, "model_fault")
    assert (fault.payload.cause, fault.payload.estimated, "A long answer" in lab.text(fault.evidence)) == (
        "broken_stream",
        True,
        True,
    )


def test_a_stream_arrives_as_it_comes_and_ends_when_the_client_leaves(lab, door):
    lab.model.inject("keep-alive")
    with httpx2.stream(
        "POST",
        f"{door.url}/chat/completions",
        json=HELLO | {"stream": True},
        headers={"Authorization": f"Bearer {door.token}"},
    ) as response:
        assert next(response.iter_raw())
    assert lab.events(door.runs_after(1)[0], "model_fault")[0].payload.cause == "client_left"


def test_the_gateways_own_refusals_are_ones_that_the_client_understands(lab, admin, door, monkeypatch, settings):
    def refusal(key=door.token, **more):
        with pytest.raises(openai.APIStatusError) as raised:
            door.client.with_options(api_key=key).chat.completions.create(**HELLO, **more)
        assert raised.value.type == "agentops_error"
        return raised.value.status_code, raised.value.code

    assert refusal("sk-not-ours") == (401, "invalid_api_key")
    assert refusal(token_for(admin, Role.REVIEWER)) == refusal(token_for(admin, scopes=["read"])) == (403, "denied")
    assert refusal(extra_headers={"X-AgentOps-Limit-USD": "lots"}) == (400, "bad_input")
    with monkeypatch.context() as patch:
        patch.setattr(proxy, "MAX_BODY_BYTES", 10)
        assert refusal() == (413, "too_large")
    assert lab.model.requests == []
    lab.model.stop()
    assert refusal() == (502, "endpoint_unreachable")
    settings.AGENTOPS_API_REQUESTS_A_MINUTE = 0.5
    assert refusal() == (429, "rate_limited")


def test_a_spending_limit_stops_the_next_request(lab, admin, door):
    def ask(name, **more):
        return post(door.url, door.token, json.dumps(HELLO | more), **{"X-AgentOps-Run": name}).status_code

    gateway_limits.set_limits(admin, "", "0.000001")
    assert [ask("a"), ask("a"), ask("b"), ask("c", model="unpriced")] == [200, 402, 200, 402]
    gateway_limits.set_limits(admin, "$0.000001", "")
    assert (ask("d"), len(lab.model.requests)) == (402, 2)
    assert gateway_limits.days(admin)[0][1:] == (2, sum(run.cost_usd for run in door.runs_after(2)))


def test_a_langgraph_agent_needs_only_the_address_and_becomes_one_run(lab, door, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    def stock(item: str) -> str:
        """How many there are."""
        return f"{len(item)} of {item}"

    lab.brain = script([Call("stock", {"item": "bolts"}), Call("stock", {"item": "nuts"})], call("stock", item="gears"))
    model = ChatOpenAI(
        model="deepseek-flash", base_url=door.url, api_key=door.token, streaming=True, reasoning_effort="none"
    )
    graph = StateGraph(MessagesState)
    graph.add_node("agent", lambda state: {"messages": [model.bind_tools([stock]).invoke(state["messages"])]})
    graph.add_node("tools", ToolNode([stock]))
    graph.add_edge(START, "agent").add_conditional_edges("agent", tools_condition).add_edge("tools", "agent")
    assert graph.compile().invoke({"messages": [("user", "Count the stock.")]})["messages"][-1].content == "All done."

    (run,) = door.runs_after(3)
    assert (run.status, run.steps, run.tool_calls, run.compactions, run.estimated) == ("imported", 3, 3, 0, False)
    results = [(event.payload.tool, lab.text(event.evidence)) for event in lab.events(run, "tool_result")]
    assert results == [("stock", "5 of bolts"), ("stock", "4 of nuts"), ("stock", "5 of gears")]
    assert (run.cost_usd > 0, run.cached_tokens > 0, verify_run(run)) == (True, True, None)
