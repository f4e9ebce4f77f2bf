"""One short story in each agent's format: a task, a call of `ls`, its result, and an answer."""

import json

from tests.support.transcripts import assistant, call, tool, user

TASK, FILES, ANSWER, SUMMARY = "Zähle die Dateien 📁", "one.txt", "There is one.", "Listed the files."
USE = {"type": "tool_use", "id": "a", "name": "ls", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": FILES}]}
CLAUDE_USAGE = {
    "input_tokens": 10,
    "cache_creation_input_tokens": 30,
    "cache_read_input_tokens": 60,
    "output_tokens": 7,
}
CHAT_USAGE = {"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 60}}


def text(words, kind="text"):
    return [{"type": kind, "text": words}]


def claude(uuid, role, content, reply=None, **more):
    about = {"id": reply, "model": "deepseek-flash", "usage": CLAUDE_USAGE} if reply else {}
    return {"type": role, "uuid": uuid, "message": {"role": role, "content": content, **about}, **more}


def item(kind, **payload):
    return {"type": "response_item", "payload": {"type": kind, **payload}}


def event(kind, **data):
    return {"type": kind, "data": data}


def span(span_id, parent, start, attributes):
    pairs = [
        {"key": key, "value": {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}}
        for key, value in attributes.items()
    ]
    ids = {"traceId": "ab" * 16, "spanId": span_id * 16, "parentSpanId": parent * 16}
    return {**ids, "startTimeUnixNano": str(start), "attributes": pairs}


def _chat(inputs, output):
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": json.dumps(inputs),
        "gen_ai.output.messages": json.dumps([output]),
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.cache_read.input_tokens": 60,
        "gen_ai.usage.output_tokens": 7,
    }


_ASKED = {"role": "user", "parts": [{"type": "text", "content": TASK}]}
_CALLED = {"role": "assistant", "parts": [{"type": "tool_call", "id": "a", "name": "ls", "arguments": {}}]}
_TOLD = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "a", "response": FILES}]}
_TOOL = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.id": "a", "gen_ai.tool.call.result": FILES}
_SPANS = [
    span("4", "1", 4, _chat([_ASKED, _CALLED, _TOLD], {"parts": [{"type": "text", "content": ANSWER}]})),
    span("3", "1", 3, _TOOL),
    span("2", "1", 2, _chat([_ASKED], _CALLED)),
    span("1", "", 1, {"gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 200}),
]
_COUNTS = {"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 7}
_BILL = {"type": "token_count", "info": {"total_token_usage": _COUNTS, "last_token_usage": _COUNTS}}
_CALLING = {"tool_call_id": "a", "model_response": {"choices": [{"message": assistant(call())}], "usage": CHAT_USAGE}}
_LANGCHAIN_USAGE = {"input_tokens": 100, "output_tokens": 7, "input_token_details": {"cache_read": 60}}

LOGS = {
    "anthropic": {
        "system": text("Be brief."),
        "messages": [
            user(TASK),
            assistant(content=[USE], usage=CLAUDE_USAGE),
            user([RESULT]),
            assistant(content=ANSWER),
        ],
    },
    "claude-code": [
        claude("1", "user", TASK),
        claude("2", "assistant", [{"type": "thinking", "thinking": "Easy."}], "m1"),
        claude("3", "assistant", [USE], "m1"),
        claude("s1", "user", "Look around.", isSidechain=True),
        claude("s2", "assistant", text("Seen."), "m2", isSidechain=True, parentUuid="s1"),
        claude("4", "user", [RESULT]),
        claude("3", "assistant", [USE], "m1"),
        {"type": "system", "subtype": "compact_boundary", "uuid": "5", "compactMetadata": {"preTokens": 900}},
        claude("6", "user", SUMMARY, isCompactSummary=True),
        claude("7", "assistant", text(ANSWER), "m3"),
    ],
    "codex": [
        item("message", role="user", content=text("<environment_context>", "input_text")),
        item("message", role="user", content=text(TASK, "input_text")),
        item("reasoning", summary=text("Easy.", "summary_text")),
        item("custom_tool_call", name="ls", input="{}", call_id="a"),
        item("custom_tool_call_output", call_id="a", output=FILES),
        *[{"type": "event_msg", "payload": _BILL}] * 2,
        {"type": "compacted", "payload": {"message": SUMMARY}},
        item("message", role="assistant", content=text(ANSWER, "output_text")),
    ],
    "deepseek-harness": [
        {"type": "session", "version": 0},
        event("user/message", content=text(TASK)),
        event(
            "assistant/message",
            message={"content": [{"type": "tool-call", "id": "a", "name": "ls", "arguments": "{}"}]},
            usage={"inputTokens": 40, "cacheReadTokens": 60, "outputTokens": 7},
        ),
        event("tool/result", message={"content": [{"type": "tool-result", "toolCallId": "a", "content": text(FILES)}]}),
        {**event("user/message", content=text(SUMMARY)), "surfaceOp": {"op": "replace", "start": 1, "end": 2}},
        event("assistant/message", message={"content": text(ANSWER)}),
    ],
    "mini-swe-agent": {
        "trajectory_format": "mini-swe-agent-1.1",
        "messages": [
            user(TASK),
            assistant(call(), extra={"response": {"usage": CHAT_USAGE}}),
            tool(),
            assistant(content=ANSWER),
            {"role": "exit", "content": ""},
        ],
    },
    "atif": {
        "schema_version": "ATIF-v1.7",
        "steps": [
            {"source": "user", "message": text(TASK)},
            {
                "source": "agent",
                "tool_calls": [{"tool_call_id": "a", "function_name": "ls", "arguments": {}}],
                "observation": {"results": [{"source_call_id": "a", "content": FILES}]},
                "metrics": {"prompt_tokens": 100, "cached_tokens": 60, "completion_tokens": 7},
            },
            {"source": "system", "message": SUMMARY, "extra": {"context_management": {"boundary": "replace"}}},
            {"source": "agent", "message": ANSWER},
        ],
        "subagent_trajectories": [{"steps": [{"source": "agent", "message": "Seen."}]}],
    },
    "openhands": [
        {"id": 0, "source": "user", "action": "message", "args": {"content": TASK}},
        {"id": 1, "source": "agent", "action": "run", "args": {}, "tool_call_metadata": _CALLING},
        {"id": 2, "source": "agent", "observation": "run", "content": FILES, "tool_call_metadata": _CALLING},
        {"id": 3, "action": "condensation", "args": {"forgotten_event_ids": [1, 2], "summary": SUMMARY}},
        {"id": 4, "source": "agent", "action": "message", "args": {"content": ANSWER}},
    ],
    "langchain": [
        {"lc": 1, "type": "constructor", "id": ["langchain", "HumanMessage"], "kwargs": {"content": TASK}},
        event("ai", content=[USE], tool_calls=[{"id": "a", "name": "ls", "args": {}}], usage_metadata=_LANGCHAIN_USAGE),
        {"type": "tool", "tool_call_id": "a", "content": FILES},
        {"type": "ai", "content": ANSWER},
    ],
    "otlp": [{"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]} for spans in (_SPANS[:3], _SPANS[1:])],
}
