"""Small transcripts for tests."""

import json

import pytest

from access.errors import BadInput
from runs.ingest.reading import read_transcript


def user(content="Count the files.", **more):
    return {"role": "user", "content": content, **more}


def call(call_id="a", name="ls", arguments="{}"):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def assistant(*calls, content=None, **more):
    return {"role": "assistant", "content": content, **({"tool_calls": list(calls)} if calls else {}), **more}


def tool(call_id="a", content="one.txt", **more):
    return {"role": "tool", "tool_call_id": call_id, "content": content, **more}


def chat():
    return [
        {"role": "system", "content": "Be brief."},
        user("Zähle die Dateien 📁"),
        assistant(call()),
        tool(content="one.txt\r\ntwo\u2028.txt"),
        assistant(content="Two ✓"),
    ]


def swe_step(action="ls -F\n", observation="one.txt", thought="Look around.", **more):
    return {
        "thought": thought,
        "action": action,
        "observation": observation,
        "response": f"{thought}\n{action}",
        **more,
    }


def swe_reply(step, *calls, **more):
    return assistant(*calls, content=step["response"], thought=step["thought"], action=step["action"], **more)


def swe_run(**changes):
    look, submit = swe_step(), swe_step("submit", "", "Done.")
    return {
        "environment": "main",
        "trajectory": [look, submit],
        "history": [
            {"role": "system", "content": "You are a programmer.", "agent": "main"},
            user("Fix the bug.", agent="main"),
            swe_reply(look),
            user("one.txt\nbash-$"),
            swe_reply(submit),
        ],
        "info": {"model_stats": {"total_cost": 9.5, "instance_cost": 0.1, "tokens_sent": 90, "tokens_received": 7}},
        **changes,
    }


def json_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def read(source):
    return read_transcript("run.json", source if isinstance(source, bytes) else json.dumps(source).encode())


def refusal(source):
    with pytest.raises(BadInput, match=r"^run\.json: ") as caught:
        read(source)
    return str(caught.value)
