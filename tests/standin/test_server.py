import http.client
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from agentops.demo.standin import Answer, Call
from tests.standin.chat import MODEL, ask, join, user

ANSWER = Answer(
    "Voilà 你好 " * 30, "Think first. " * 30, [Call("look_up", {"n": 1}), Call("look_up", "{bro", id="mine")]
)


def connect(server):
    return http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=20)


def post(connection):
    body = json.dumps({"model": MODEL, "messages": [user()]}).encode()
    connection.request("POST", "/v1/chat/completions", body, {"Authorization": "Bearer stand-in"})
    return json.load(connection.getresponse())


def test_stream_and_body_carry_the_same_reply(serve):
    server, client = serve(lambda request: ANSWER)
    whole, streamed = ask(client), join(ask(client, stream=True))
    message = whole.choices[0].message
    assert message.content == streamed.content == ANSWER.content
    assert message.reasoning_content == streamed.reasoning == ANSWER.reasoning
    assert [[c.id, c.function.name, c.function.arguments] for c in message.tool_calls] == [*streamed.calls.values()]
    assert streamed.calls[1] == ["mine", "look_up", "{bro"]
    assert whole.choices[0].finish_reason == streamed.finish == "tool_calls"
    assert {reply.system_fingerprint for reply in (whole, *streamed.chunks)} == {"agentops-stand-in"}
    assert [(e.status, e.answered, e.usage) for e in server.requests] == [
        (200, True, whole.usage.to_dict()),
        (200, True, streamed.usage.to_dict()),
    ]


def test_call_ids_differ_between_requests(serve):
    _, client = serve(lambda request: ANSWER)
    assert len({ask(client, user(text)).choices[0].message.tool_calls[0].id for text in "aba"}) == 2


def test_no_reasoning_without_thinking(serve):
    _, client = serve(lambda request: ANSWER)
    assert "reasoning_content" not in ask(client, reasoning_effort="none").choices[0].message.to_dict()


def test_models_and_keys(serve):
    _, client = serve()
    assert [model.id for model in client.models.list()] == ["deepseek-flash", "deepseek-v4-pro"]
    stranger = client.with_options(api_key="sk-wrong-abcd")
    for attempt in (stranger.models.list, lambda: ask(stranger)):
        with pytest.raises(openai.AuthenticationError, match=r"\*\*\*\*abcd is invalid"):
            attempt()


def test_reasoning_can_use_up_the_output_limit(serve):
    _, client = serve(lambda request: ANSWER)
    reply = join(ask(client, stream=True, max_tokens=20))
    assert (reply.finish, reply.content, reply.calls, reply.usage.completion_tokens) == ("length", "", {}, 20)
    assert reply.reasoning
    assert ANSWER.reasoning.startswith(reply.reasoning)


def test_overflow_counts_the_output_limit(serve):
    _, client = serve(context_window=1000)
    prompt = ask(client, max_tokens=1).usage.prompt_tokens
    ask(client, max_tokens=1000 - prompt)
    with pytest.raises(openai.BadRequestError, match=rf"requested 1001 tokens \({prompt} in the messages"):
        ask(client, max_tokens=1001 - prompt)


def test_a_failing_brain_is_a_server_error_that_names_the_cause(serve):
    _, client = serve(lambda request: request["absent"])
    with pytest.raises(openai.InternalServerError, match="KeyError"):
        ask(client)


def test_a_connection_lasts_until_the_server_stops(serve):
    server, _ = serve()
    connection = connect(server)
    post(connection)
    first = connection.sock
    post(connection)
    assert connection.sock is first
    server.stop()
    assert first.recv(1) == b""
    connection.close()


def test_two_hundred_requests_are_served_at_once(serve):
    together = threading.Barrier(200, timeout=20)
    server, _ = serve(lambda request: Answer(str(together.wait())))
    connections = [connect(server) for _ in range(200)]
    with ThreadPoolExecutor(200) as pool:
        replies = list(pool.map(post, connections))
    for connection in connections:
        connection.close()
    assert len({reply["choices"][0]["message"]["content"] for reply in replies}) == 200


def test_import_pulls_in_nothing_heavy():
    code = "import sys, agentops.demo.standin; print({'django', 'openai', 'jsonschema', 'celery'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
