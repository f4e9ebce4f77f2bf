import json

import msgspec
import pytest

from runs.tools.child.wire import MAX_BODY_BYTES

CODE = """
import asyncio, dataclasses, datetime, io, json, os, sys
from decimal import Decimal
from pathlib import Path
import helper

@dataclasses.dataclass
class Row:
    day: datetime.date
    amount: Decimal

class Odd:
    def __repr__(self): return "<odd>"

class Busy(Exception):
    passing = True

def _written():
    file = open("out.csv", "w")
    file.write("a,b")
    return file

def _circular():
    items = []
    items.append(items)
    return items

def value(expression: str): return eval(expression)
def fail(): helper.explode()
def busy(): raise Busy("try later")
def leave(): sys.exit(4)
def context(run_id, run_inputs, idempotency_key, /): return [run_id, run_inputs, idempotency_key]
def pay(amount: Decimal, currency="EUR"): return "paid"
def _paid(currency, amount, idempotency_key):
    return {1: None, 2: False}.get(amount, f"{amount!r} {currency} {idempotency_key}")
def lines():
    yield "a"
async def later():
    await asyncio.sleep(0)
    return id(asyncio.get_running_loop())
def noisy():
    print("x" * 1_000_000, "\\ud800")
    os.write(1, b"\\0" * 100)
    return sys.stdin.read()
"""
HELPER = """
import json
def explode():
    try:
        json.loads("{")
    except ValueError as error:
        raise KeyError("gone") from error
"""


@pytest.fixture(scope="module")
def agent(make_agent):
    return make_agent(CODE, files={"helper.py": HELPER, "data/a.json": "[1]"})


@pytest.mark.parametrize(
    ("expression", "content", "media_type"),
    [
        (r"'é\0\ud800'", "é\0\ud800".encode(errors="surrogatepass"), "text/plain"),
        (r"b'\xff'", b"\xff", "application/octet-stream"),
        ("None", b"null", "application/json"),
        (
            "Row(datetime.date(2026, 7, 1), Decimal('1.10'))",
            b'{"day":"2026-07-01","amount":"1.10"}',
            "application/json",
        ),
        (r"[{2, 1}, 'é\ud800']", '[[1,2],"é\\ud800"]'.encode(), "application/json"),
        ("{Decimal(1): float('nan'), 'x': Odd()}", b'{"1":"NaN","x":"<odd>"}', "application/json"),
        ("Odd()", b"<odd>", "text/plain"),
        ("_circular()", b"[[...]]", "text/plain"),
        ("Path('data/a.json')", b"[1]", "application/json"),
        ("Path('gone.csv')", b"gone.csv (no such file)", "text/plain"),
        ("open('data/a.json')", b"[1]", "application/json"),
        ("_written()", b"a,b", "text/csv"),
        ("io.StringIO('hi')", b"hi", "text/plain"),
    ],
)
def test_whatever_a_function_returns_is_ok(agent, expression, content, media_type):
    outcome = agent.call("value", expression=expression)
    assert (outcome.kind, outcome.content, outcome.media_type, outcome.full_size) == ("ok", content, media_type, None)


def test_a_huge_result_keeps_its_head_in_whole_characters(agent):
    outcome = agent.call("value", expression=f"'€' * {MAX_BODY_BYTES // 3 + 1}")
    assert (len(outcome.content), outcome.full_size) == (MAX_BODY_BYTES // 3 * 3, MAX_BODY_BYTES // 3 * 3 + 3)


def test_a_huge_file_keeps_its_head(agent):
    with (agent.folder / "big.bin").open("wb") as file:
        file.truncate(2**33)
    outcome = agent.call("value", expression="Path('big.bin')")
    assert (len(outcome.content), outcome.full_size) == (MAX_BODY_BYTES, 2**33)


def test_a_raise_shows_only_the_agents_own_frames(agent):
    outcome = agent.call("fail")
    assert (outcome.kind, outcome.content, outcome.passing) == ("raised", b"KeyError: 'gone'", False)
    files = [line.split('"')[1] for line in outcome.trace.splitlines() if line.startswith("  File")]
    assert files == ["helper.py", "tools.py", "helper.py"]


def test_an_exception_can_mark_itself_as_passing(agent):
    assert agent.call("busy").passing


def test_exit_is_a_raise(agent):
    outcome = agent.call("leave")
    assert (outcome.kind, outcome.content) == ("raised", b"SystemExit: 4")


def test_the_context_comes_from_us_and_never_from_the_model(agent):
    assert agent.tools["context"].parameters["properties"] == {}
    assert json.loads(agent.call("context").content) == ["run-1", {"month": "2026-07"}, "key-1"]
    assert agent.call("context", run_id="forged").kind == "raised"


def test_a_check_gets_the_arguments_that_it_names(agent):
    tool = msgspec.structs.replace(agent.tools["pay"], check="tools.py:_paid")
    absent, unclear, found = (agent.pool.check(tool, {"amount": amount}, agent.context) for amount in (1, 2, 9.99))
    assert (absent.kind, unclear.kind, found.kind) == ("absent", "raised", "ok")
    assert found.content == b"Decimal('9.99') EUR key-1"


def test_generators_and_coroutines_run_to_their_end(agent):
    assert agent.call("lines").content == b'["a"]'
    first, second = agent.call("later"), agent.call("later")
    assert (first.kind, first.content) == ("ok", second.content)


def test_standard_streams_do_not_touch_the_protocol(agent):
    outcome = agent.call("noisy")
    assert (outcome.kind, outcome.content) == ("ok", b"")


def test_each_call_starts_in_the_folder_and_leaves_no_bytecode(agent):
    agent.call("value", expression="os.chdir('data')")
    assert agent.call("value", expression="os.getcwd()").content.decode() == str(agent.folder)
    assert not list(agent.folder.rglob("*.pyc"))


def test_tools_see_only_declared_variables(make_agent, monkeypatch):
    for name in ("DEEPSEEK_API_KEY", "DATABASE_URL", "PYTHONPATH", "BANK_KEY"):
        monkeypatch.setenv(name, "secret")
    agent = make_agent("import os\ndef names(): return list(os.environ)", 'env = ["BANK_KEY", "NEVER_SET"]')
    names = set(json.loads(agent.call("names").content))
    assert {"BANK_KEY", "PATH"} <= names
    assert not names & {"DEEPSEEK_API_KEY", "DATABASE_URL", "PYTHONPATH", "NEVER_SET"}


def test_the_agents_modules_win_over_ours(make_agent):
    code = "import runs, results, evidence.notes\ndef owners(): return runs.X + results.X + evidence.notes.X"
    agent = make_agent(code, files=dict.fromkeys(["runs.py", "results.py", "evidence/notes.py"], "X = 'a'"))
    assert agent.call("owners").content == b"aaa"


@pytest.mark.parametrize("file", ["json.py", "my-tools.py", "lib/more.py"])
def test_a_tools_file_can_have_any_name(make_agent, file):
    sibling = file.rpartition("/")[0] + "/sibling.py"
    files = {file: "import sibling\ndef one(): return sibling.X", sibling.lstrip("/"): "X = 1"}
    agent = make_agent("", f'tools.one = {{ python = "{file}:one", effect = "read" }}', files)
    assert agent.call("one").content == b"1"
