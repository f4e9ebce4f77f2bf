"""Builders for requests, and a reader for streams."""

from types import SimpleNamespace

MODEL = "deepseek-flash"


def user(text="Hello"):
    return {"role": "user", "content": text}


def tool(name="look_up", **schema):
    return {"type": "function", "function": {"name": name, "parameters": {"type": "object", **schema}}}


def calling(*ids):
    calls = [{"id": id, "type": "function", "function": {"name": "look_up", "arguments": '{"n": 1}'}} for id in ids]
    return {"role": "assistant", "content": "", "reasoning_content": "Look it up.", "tool_calls": calls}


def result(id, text="Found."):
    return {"role": "tool", "tool_call_id": id, "content": text}


def ask(client, *messages, **options):
    return client.chat.completions.create(**{"model": MODEL, "messages": messages or [user()], **options})


def join(stream):
    reply = SimpleNamespace(content="", reasoning="", calls={}, finish=None, usage=None, chunks=list(stream))
    for chunk in reply.chunks:
        reply.usage = chunk.usage or reply.usage
        for choice in chunk.choices:
            reply.finish = choice.finish_reason or reply.finish
            reply.content += choice.delta.content or ""
            reply.reasoning += getattr(choice.delta, "reasoning_content", None) or ""
            for call in choice.delta.tool_calls or ():
                reply.calls.setdefault(call.index, [call.id, call.function.name, ""])[2] += call.function.arguments
    return reply
