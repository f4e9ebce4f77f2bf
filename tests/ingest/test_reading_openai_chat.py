import pytest

from compaction.prices import Usage
from runs.ingest.transcript import Call, Reply, Result, Said
from tests.support.transcripts import assistant, call, chat, json_lines, read, refusal, swe_run, tool, user

USAGE = {"prompt_tokens": 100, "completion_tokens": 9, "prompt_tokens_details": {"cached_tokens": 60}}


def results(*messages):
    return [(turn.text, turn.call) for turn in read([user(), *messages]).turns if isinstance(turn, Result)]


def test_a_bare_list_becomes_turns():
    transcript = read([{"role": "developer", "content": "Be brief."}, user(), assistant(call()), tool(), user("More")])
    assert (transcript.format, transcript.goal, transcript.warnings) == ("openai-chat", "Count the files.", [])
    assert transcript.turns == [
        Said("system", "Be brief."),
        Said("user", "Count the files."),
        Reply("", calls=(Call("a", "ls", "{}"),)),
        Result("one.txt", 0),
        Said("user", "More"),
    ]


@pytest.mark.parametrize(
    "source",
    [
        {"messages": chat()},
        {"trajectory": chat(), "staff": [{"name": "Ann", "role": "user"}]},
        {"history": chat(), "copy": chat()},
        [{"request": {"body": {"whatever": chat()}}}],
        {"system": "Be brief.", "messages": chat()[1:]},
        json_lines(chat()).encode(),
    ],
)
def test_the_wrapping_makes_no_difference(source):
    assert read(source) == read(chat())


def test_media_parts_become_placeholders_with_one_warning_a_kind():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    sound = {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}
    transcript = read([user([{"type": "text", "text": "See "}, image, image, sound, {"type": "hologram"}])])
    assert transcript.goal == "See [image][image][audio][attachment]"
    assert len(transcript.warnings) == 3
    assert transcript.warnings[0].startswith("message 1, field content[1].type and 1 more: ")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"refusal": "No."}, Reply("No.")),
        ({"content": [{"type": "refusal", "refusal": "No."}], "refusal": "No."}, Reply("No.")),
        ({"audio": {"id": "x", "transcript": "Hello"}}, Reply("[audio]Hello")),
        ({"reasoning_content": "Hm."}, Reply("", "Hm.")),
        ({"reasoning_content": None, "reasoning": "Hm."}, Reply("", "Hm.")),
        ({"content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Hi"}]}, Reply("Hi", "Hm.")),
        ({"tool_calls": None, "function_call": None}, Reply("")),
        ({"tool_calls": [call(arguments={"é": 1})]}, Reply("", calls=(Call("a", "ls", '{"é": 1}'),))),
        ({"tool_calls": [call(7, arguments='{"cut')]}, Reply("", calls=(Call("7", "ls", '{"cut'),))),
        (
            {"tool_calls": [{"id": "a", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}}]},
            Reply("", calls=(Call("a", "sql", "SELECT 1"),)),
        ),
    ],
)
def test_reply_fields(fields, expected):
    assert read([user(), assistant(**fields)]).turns[1] == expected


def test_legacy_function_call_is_paired_with_its_function_message():
    legacy = assistant(function_call={"name": "ls", "arguments": "{}"})
    assert read([legacy, {"role": "function", "name": "ls", "content": None}]).turns == [
        Reply("", calls=(Call("imported_1_1", "ls", "{}"),)),
        Result("", 0),
    ]


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ([{"type": "text", "text": "a"}, {"type": "text", "text": "b"}], "ab"),
        ({"rows": 2}, '{"rows": 2}'),
        ([{"type": "file", "name": "a.txt"}], '[{"type": "file", "name": "a.txt"}]'),
        (0, "0"),
    ],
)
def test_result_content_may_be_parts_or_plain_json(content, text):
    assert results(assistant(call()), tool(content=content)) == [(text, 0)]


def test_parallel_results_in_any_order_find_their_calls():
    assert results(assistant(call("a"), call("b")), tool("b", "B"), tool("a", "A")) == [("B", 1), ("A", 0)]


def test_a_reused_id_means_the_latest_reply_and_then_call_order():
    replies = assistant(call("a")), assistant(call("b"), call("a"), call("a"))
    assert results(*replies, tool("a", "1"), tool("a", "2")) == [("1", 1), ("2", 2)]


def test_missing_ids_are_paired_by_name_and_then_by_order():
    reply = assistant(call(None, "ls"), call(None, "cat"), call(None, "ls"))
    answers = tool(None, "1", name="cat"), tool(None, "2"), tool("unknown", "3")
    assert results(reply, *answers) == [("1", 1), ("2", 0), ("3", 2)]


def test_a_late_result_is_moved_up_to_its_call():
    transcript = read([user(), assistant(call("a")), user("Hurry"), assistant(call("b")), tool("a", "A")])
    assert [type(turn) for turn in transcript.turns] == [Said, Reply, Result, Said, Reply]
    assert transcript.warnings == ["message 5: a tool result does not follow its call, and was moved up to it."]


def test_orphan_and_repeated_results_are_kept_without_a_call():
    messages = tool("x", "1"), assistant(call("a"), call("b")), tool("a", "2"), tool("a", "3"), tool("y", "4")
    assert results(*messages) == [("1", None), ("2", 0), ("3", None), ("4", None)]
    assert read([user(), *messages]).warnings[0].startswith("message 2 and 2 more: a tool result answers no open call")


@pytest.mark.parametrize(
    ("fields", "failed"),
    [
        ({"is_error": True}, True),
        ({"status": "error"}, True),
        ({"content": "Error: no such flight"}, True),
        ({"content": "<returncode>127</returncode>"}, True),
        ({"content": "<exception>timed out</exception>\n<returncode>-1</returncode>"}, True),
        ({"content": "<returncode>0</returncode>\nError: <returncode>1</returncode>"}, False),
        ({"content": "Errors found: 0"}, False),
    ],
)
def test_a_result_fails_only_by_a_documented_convention(fields, failed):
    assert read([assistant(call()), tool(**fields)]).turns[1].failed is failed


def test_usage_is_counted_once_by_step_or_else_for_the_file():
    by_step = read({"usage": USAGE, "messages": [user(), assistant(usage=USAGE, model="m")]})
    assert (by_step.turns[1].usage, by_step.total_usage, by_step.model) == (Usage(100, 60, 9), None, "m")
    whole = read({"usage": {**USAGE, "prompt_tokens": 100.0}, "model": "n", "messages": chat()})
    assert (whole.total_usage, whole.total_cost_usd, whole.model) == (Usage(100, 60, 9), None, "n")


@pytest.mark.parametrize(
    ("source", "warning"),
    [
        ([user(), assistant(usage={"tokens": 5})], "message 2, field usage: usage without"),
        ({"messages": chat(), "choices": [{"message": assistant()}]}, "field choices[0].message: a message outside"),
        ([assistant(content="Hi")], "The file holds no task"),
    ],
)
def test_what_is_left_out_is_named(source, warning):
    [found] = read(source).warnings
    assert found.startswith(warning)


@pytest.mark.parametrize(
    "source",
    [
        [chat(), chat()],
        {"first": chat(), "second": [user()]},
        [swe_run(), swe_run()],
        json_lines([{"messages": chat()}] * 2).encode(),
    ],
)
def test_several_conversations_are_refused(source):
    assert "several conversations" in refusal(source)


@pytest.mark.parametrize(
    "source",
    [
        [user(), assistant(content=[{"toolUse": {"name": "ls"}}])],
        [user(), {"type": "function_call", "call_id": "a", "name": "ls", "arguments": "{}"}],
        [user(), assistant(toolCalls=[call()])],
        [{"role": "user", "parts": [{"text": "Hi"}]}],
        [{"type": "start", "prompt": [user()]}, {"type": "end"}],
        {"wrapped": swe_run()},
        [],
        7,
    ],
)
def test_other_formats_are_refused_with_those_that_are_read(source):
    assert refusal(source).endswith("openai-chat, openhands, otlp, swe-agent.")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("hello", "message 2: expected an object, found text"),
        ({"role": "robot\x1b", "content": ""}, "message 2, field role: expected one of system"),
        ({"role": "user", "text": "Hi"}, "message 2, field content: missing"),
        (user(5), "message 2, field content: expected text, null or a list of parts, found a number"),
        (user(tool_calls=[call()]), "message 2, field role: a user message holds tool calls"),
        (assistant(tool_calls="ls"), "message 2, field tool_calls: expected a list, found text"),
        (assistant(call(name=None)), "message 2, field tool_calls[0].function.name: the tool's name is missing"),
    ],
)
def test_a_broken_message_is_named_by_number_and_field(message, expected):
    text = refusal([user(), message])
    assert expected in text
    assert text.isprintable()
