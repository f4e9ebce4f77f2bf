"""mini-swe-agent's trajectories. Without function calling, a command is the reply's one fenced block."""

import re
from dataclasses import replace

from runs.ingest.decoding import Document
from runs.ingest.fields import Fields, as_json, dig, model_name
from runs.ingest.formats.chat_fields import read_calls, read_content, read_reasoning
from runs.ingest.formats.figures import cost, reported_usage
from runs.ingest.formats.message_search import role_of
from runs.ingest.formats.openai_chat import FAILURE, add_message
from runs.ingest.notes import Notes
from runs.ingest.pairing import Turns
from runs.ingest.transcript import Call, Reply, Transcript

FORMAT = "mini-swe-agent"
FENCE = re.compile(r"```(?:bash|mswea_bash_command)[ \t\r]*\n")


def read(document: Document, notes: Notes) -> list[Transcript]:
    if not str(dig(document.head[0] if document.head else None, "trajectory_format")).startswith(FORMAT):
        return []
    return [_transcript(run, notes) for run in document.records()]


def _transcript(run: Fields, notes: Notes) -> Transcript:
    turns = Turns(notes)
    for message in run.each("messages"):
        role = role_of(message.values)
        text = read_content(message, notes) if role == "user" else ""
        if role == "assistant":
            turns.add_reply(_reply(message, notes))
        elif text.startswith(("<returncode>", "<exception>")):
            turns.add_result(text, message.place, failed=bool(FAILURE.match(text)))
        elif not role:
            notes.add_unknown(message.at("type"), message.text("type") or message.text("object"))
        elif role != "exit":
            add_message(turns, message, notes)
    model = model_name(dig(run.values, "info", "config", "model", "model_name"))
    return turns.transcript(FORMAT, model, cost_usd=cost(dig(run.values, "info", "model_stats", "instance_cost")))


def _reply(message: Fields, notes: Notes) -> Reply:
    response, content = dig(message.values, "extra", "response"), read_content(message, notes)
    choices = dig(response, "choices")
    sent = dig(choices[0], "message") if choices and isinstance(choices, list) else None
    reasoning = read_reasoning(message) or read_reasoning(
        replace(message, values={"reasoning": dig(sent, "reasoning")})
    )
    usage = reported_usage(dig(response, "usage"), message.at("extra.response.usage"), notes)
    calls = read_calls(message) or _command(content)
    return Reply(content, reasoning, calls, usage, model_name(dig(response, "model")))


def _command(content: str) -> tuple[Call, ...]:
    commands, position = [], 0
    while (fence := FENCE.search(content, position)) and (end := content.find("\n```", fence.end())) >= 0:
        commands.append(content[fence.end() : end].strip())
        position = end + len("\n```")
    return (Call("", "bash", as_json({"command": commands[0]})),) if len(commands) == 1 else ()
