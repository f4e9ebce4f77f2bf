import json
from random import Random

import openai
import pytest
from deepseek_recipe import ConversionError

from tests.standin.chat import MODEL, ask, calling, result, tool, user
from tests.support.deepseek import validate

SETTINGS = [
    *({"max_tokens": value} for value in (0, 1, -1, 393_216, 393_217, 1.5, "9", True)),
    *({"reasoning_effort": value} for value in ("none", "minimal", "ultra", "extreme")),
    *({"thinking": {"type": value}} for value in ("enabled", "disabled", "sometimes")),
    *({"tool_choice": value} for value in ("none", "auto", "required", "any", tool(), tool("absent"))),
    *({"tools": [tool(name)]} for name in ("", "two words", "fine-1", "line\n")),
    {"tools": [tool(), tool()]},
    {"tools": [tool(type="string")]},
    {"temperature": 3},
    {"top_p": 0},
    {"presence_penalty": -2},
    {"n": 2},
    {"stop": ["x"] * 17},
    {"stream_options": {"include_usage": True}},
    {"response_format": {"type": "json_object"}},
    {"messages": []},
    {"unheard_of": 1},
]
STRAYS = [
    result("stray"),
    result("c0"),
    user(),
    user([{"type": "text", "text": "Hello"}]),
    user(None),
    calling(),
    calling("twin", "twin"),
    {"role": "system", "content": "A new rule."},
    {"role": "developer", "content": "A new rule."},
    {"role": "assistant", "content": None, "reasoning_content": ""},
    {"role": "assistant", "content": "", "reasoning_content": ""},
    {"role": "tool", "content": "No id."},
]


def random_request(random):
    """A valid request with at most one change, which may or may not break it."""
    messages = [user(random.choice(["Hello", "Reply in JSON"]))]
    for _ in range(random.randint(1, 3)):
        ids = [f"c{number}" for number in range(random.randint(1, 3))]
        messages += [calling(*ids), *map(result, random.sample(ids, len(ids)))]
    request = {"model": MODEL, "messages": messages, "tools": [tool()]}
    position = random.randrange(1, len(messages))
    match random.randrange(7):
        case 0 | 1:
            request |= random.choice(SETTINGS)
        case 2:
            messages.insert(position, random.choice(STRAYS))
        case 3:
            messages[position] = random.choice(STRAYS)
        case 4:
            del messages[position]
        case 5:
            messages[position].pop("reasoning_content", None)
    return request


def verdict_of_recipe(body):
    try:
        validate(body)
    except ConversionError as error:
        return error.status_code, json.loads(error.body)["error"]["message"]
    except ValueError:
        return 422, None
    return 200, None


def send(client, body):
    try:
        client.post("/chat/completions", content=body, cast_to=object)
    except openai.APIStatusError as error:
        return error.status_code, error.body["message"]
    return 200, None


def test_verdicts_and_texts_agree_with_deepseeks_validator(serve):
    _, client = serve()
    random, verdicts = Random(7), set()
    for _ in range(800):
        body = json.dumps(random_request(random)).encode()
        status, message = send(client, body)
        verdict = (status, message if status == 400 else None)
        assert verdict == verdict_of_recipe(body), body
        verdicts.add(verdict)
    assert {status for status, _ in verdicts} == {200, 400, 422}
    assert len(verdicts) > 25


def test_with_tools_every_earlier_reply_needs_its_reasoning(serve):
    _, client = serve()
    history = [user(), {"role": "assistant", "content": "Hi"}, user()]
    ask(client, *history)
    ask(client, *history, tools=[tool()], reasoning_effort="none")
    with pytest.raises(openai.BadRequestError, match="must be passed back"):
        ask(client, *history, tools=[tool()])


def test_documented_limits(serve):
    _, client = serve()
    for options, text in [
        ({"model": "gpt"}, "are deepseek-flash, deepseek-v4-pro, but you passed gpt."),
        ({"tools": [tool("x" * 65)]}, "maximum length 64"),
        ({"tools": [tool(f"t{number}") for number in range(129)]}, "maximum length 128"),
        ({"tools": [tool(properties={"a": {"type": "text"}})]}, "Invalid schema for function"),
        ({"extra_body": {"user_id": "a b"}}, "user_id"),
    ]:
        with pytest.raises(openai.BadRequestError, match=text):
            ask(client, **options)
    with pytest.raises(openai.UnprocessableEntityError, match="unknown variant `extreme`"):
        ask(client, reasoning_effort="extreme")


def test_text_must_be_valid_unicode(serve):
    _, client = serve()
    template = json.dumps({"model": MODEL, "messages": [user("TEXT")]}).encode()
    texts = [rb"\ud83d\ude00", rb"\ud83d", rb"\ude00", b"\xff", b"\xed\xa0\xbd", b'"']
    assert [send(client, template.replace(b"TEXT", text))[0] for text in texts] == [200, 400, 400, 400, 400, 400]
