import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import psutil
import pytest

from runs.tools.processes import ToolPool

CODE = """
import json, os, re, subprocess, sys, time

def pid(): return os.getpid()
def say(): print("an earlier run's secret")
def die(signal: int = 0):
    print("last words")
    os.kill(os.getpid(), signal)
    os._exit(7)
def chatter():
    while True:
        print("x" * 1000)
def meet(me: str, other: str):
    open(me, "w").close()
    while not os.path.exists(other):
        time.sleep(0.01)
def hang(note: str):
    sleepers = [subprocess.Popen(["sleep", "60"], start_new_session=new) for new in {False, sys.platform == "linux"}]
    with open(note + ".part", "w") as file:
        json.dump([os.getpid(), os.getppid(), *(sleeper.pid for sleeper in sleepers)], file)
    os.rename(note + ".part", note)
    re.match("(a+)+$", "a" * 60 + "b")  # busy in C, holding the interpreter's lock
"""
OWNER = """
import sys
from pathlib import Path
from runs.agents.folder import read_folder
from runs.tools.processes import CallContext, ToolPool
definition = read_folder(Path(sys.argv[1])).definition
ToolPool(Path(sys.argv[1]), definition).call(definition.tools["hang"], {"note": "owned"}, CallContext("", {}, ""))
"""


@pytest.fixture(scope="module")
def agent(make_agent):
    return make_agent(CODE)


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def is_dead(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def noted_pids(note):
    assert eventually(note.exists)
    return json.loads(note.read_text())


def test_a_process_is_reused_and_outlives_the_thread_that_started_it(make_agent):
    agent = make_agent(CODE)
    with ThreadPoolExecutor(1) as threads:
        first = threads.submit(agent.call, "pid").result()
    time.sleep(0.6)
    assert agent.call("pid") == first


def test_ctrl_c_in_our_terminal_does_not_reach_a_tool(agent):
    assert os.getsid(int(agent.call("pid").content)) != os.getsid(0)


def test_calls_run_side_by_side(agent):
    with ThreadPoolExecutor(2) as threads:
        calls = [threads.submit(agent.call, "meet", me=me, other=other) for me, other in ("ab", "ba")]
    assert [call.result().kind for call in calls] == ["ok", "ok"]


def test_a_process_that_died_while_idle_is_replaced(agent):
    for _ in range(3):
        outcome = agent.call("pid")
        assert outcome.kind == "ok"
        os.kill(int(outcome.content), signal.SIGKILL)


@pytest.mark.parametrize(("number", "cause"), [(0, "exited with code 7"), (9, "was killed by signal SIGKILL")])
def test_a_crash_gives_its_cause_and_only_its_own_output(agent, number, cause):
    agent.call("say")
    outcome = agent.call("die", signal=number)
    assert outcome.kind == "crashed"
    assert outcome.content.decode() == f"The tool's process {cause}. Its last output:\nlast words"


def test_a_timeout_kills_everything_the_tool_started(agent):
    assert agent.call("hang", timeout_seconds=1, note="late").kind == "timeout"
    assert all(map(is_dead, noted_pids(agent.folder / "late")))


def test_endless_printing_times_out_with_a_short_tail(agent):
    outcome = agent.call("chatter", timeout_seconds=0.3)
    assert outcome.kind == "timeout"
    assert 1000 < len(outcome.content) < 2200


def test_everything_dies_when_its_owner_is_killed(agent):
    with subprocess.Popen([sys.executable, "-c", OWNER, agent.folder], cwd=Path(__file__).parents[2]) as owner:
        try:
            pids = noted_pids(agent.folder / "owned")
            assert not any(map(is_dead, pids))
        finally:
            owner.kill()
    assert eventually(lambda: all(map(is_dead, pids)))


def test_closing_ends_calls_in_flight_and_refuses_later_ones(make_agent):
    agent = make_agent(CODE)
    with ThreadPoolExecutor(1) as threads:
        call = threads.submit(agent.call, "hang", note="closed")
        pids = noted_pids(agent.folder / "closed")
        agent.pool.close()
    assert (call.result().kind, agent.call("pid").kind) == ("crashed", "not_started")
    assert all(map(is_dead, pids))


def test_idle_processes_are_reaped_without_leaking(agent):
    descriptors = psutil.Process().num_fds()
    pool = ToolPool(agent.folder, agent.definition, idle_seconds=0.05)
    for _ in range(2):
        pid = int(pool.call(agent.tools["pid"], {}, agent.context).content)
        assert eventually(lambda pid=pid: is_dead(pid) and psutil.Process().num_fds() <= descriptors)


def test_a_missing_interpreter_starts_nothing(agent):
    pool = ToolPool(agent.folder, msgspec.structs.replace(agent.definition, interpreter=str(agent.folder / "gone")))
    outcome = pool.call(agent.tools["pid"], {}, agent.context)
    assert outcome.kind == "not_started"
    assert b"gone could not be started" in outcome.content


@pytest.mark.parametrize(
    ("code", "words"), [("import gone", b"tools.py, line 1"), ("import os; os._exit(5)", b"code 5")]
)
def test_a_failed_import_starts_nothing(agent, tmp_path, code, words):
    (tmp_path / "tools.py").write_text(code)
    outcome = ToolPool(tmp_path, agent.definition).call(agent.tools["pid"], {}, agent.context)
    assert outcome.kind == "not_started"
    assert words in outcome.content


def test_a_slow_import_is_not_charged_to_the_timeout(make_agent):
    agent = make_agent("import time; time.sleep(0.6)\ndef quick(): ...")
    assert agent.call("quick", timeout_seconds=0.5).kind == "ok"
