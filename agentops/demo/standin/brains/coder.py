"""The script for the example coding agent. It knows one fault, the one in the example's project."""

import re

from agentops.demo.standin.answers import Answer, Call
from agentops.demo.standin.brains.conversation import Conversation, Outcome, one_line

_TOOLS = {"list_files", "read_file", "edit_file", "run_command"}
_FILE = "bills.py"
_FAULT = "    share = total_cents // people\n    return [share] * people\n"
_MEND = "    share, left = divmod(total_cents, people)\n    return [share + 1] * left + [share] * (people - left)\n"
_ONLY_A_SCRIPT = (
    "The stand-in is a script that knows only the example's fault. Set `DEEPSEEK_API_KEY` for a real model."
)


def recognises(conversation: Conversation) -> bool:
    return conversation.tools.keys() >= _TOOLS and "test_command" in conversation.inputs


def next_step(conversation: Conversation) -> Answer:
    if not conversation.outcomes:
        return _call("First, what is in the project.", "list_files")
    last = conversation.outcomes[-1]
    if last.error is not None:
        return Answer(f"I stopped, because `{last.tool}` did not succeed: {one_line(last.error, 300)}")
    match last.tool:
        case "list_files" if _FILE in last.text:
            return _run_tests(conversation, "The tests will show what is wrong.")
        case "run_command":
            return _after_tests(conversation, last)
        case "read_file" if _FAULT in last.text:
            why = "Floor division drops the remainder. The first shares should each take a cent of it."
            return _call(why, "edit_file", path=_FILE, old=_FAULT, new=_MEND)
        case "edit_file":
            return _run_tests(conversation, "Now to see whether that mended it.")
    return Answer(f"I changed nothing. {_ONLY_A_SCRIPT}")


def _after_tests(conversation: Conversation, tests: Outcome) -> Answer:
    edited = any(outcome.tool == "edit_file" for outcome in conversation.outcomes)
    if "[Exit code 0]" in tests.text and not edited:
        return Answer("The tests pass, and there was nothing left to change.")
    if "[Exit code 0]" in tests.text:
        return Answer(
            f"The tests pass. `split` in `{_FILE}` dropped the cents that do not divide evenly; it now gives one each"
            " to the first people. No other file changed."
        )
    if not edited and (failing := re.search(r"^FAIL: (\w+)", tests.text, re.MULTILINE)):
        return _call(f"{failing[1]} fails. It exercises {_FILE}.", "read_file", path=_FILE)
    return Answer(f"The tests do not pass: {one_line(tests.text, 300)}\n\n{_ONLY_A_SCRIPT}")


def _run_tests(conversation: Conversation, why: str) -> Answer:
    return _call(why, "run_command", command=conversation.inputs["test_command"])


def _call(why: str, tool: str, **arguments: str) -> Answer:
    return Answer(why, why, [Call(tool, arguments)])
