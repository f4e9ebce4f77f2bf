from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import psutil
import pytest

from runs.tools.abort import Abort
from tests.support.agents import wait_until

TABLES = """
[folder.here]
path = "."
[tools.shell]
folder = "here:run"
effect = "repeatable"
[tools.function]
python = "tools.py:run"
effect = "repeatable"
"""


def test_a_callback_is_reached_once_and_only_inside_its_block():
    abort, calls = Abort(), []
    with abort.reaching(lambda: calls.append("left")):
        pass
    with abort.reaching(lambda: calls.append("active")):
        abort.fire()
        abort.fire()
    with abort.reaching(lambda: calls.append("late")):
        assert (abort.fired, calls) == (True, ["active", "late"])


@pytest.mark.parametrize("name", ["shell", "function"])
def test_an_abort_stops_the_call_and_what_it_started(connect, name):
    agent = connect(TABLES, {"tools.py": "import os\ndef run(command): return os.system(command)"})
    context, note = replace(agent.context, abort=Abort()), agent.folder / "pid"
    arguments = {"command": "echo $$ > pid; exec sleep 60"}
    with ThreadPoolExecutor() as threads:
        call = threads.submit(agent.pool.call, agent.tools[name], arguments, context)
        pid = int(wait_until(lambda: note.exists() and note.read_text()))
        context.abort.fire()
        outcome = call.result(10)
    assert (outcome.kind, outcome.content) == ("crashed", b"The call was stopped because its run was cancelled.")
    wait_until(lambda: not psutil.pid_exists(pid))
    assert agent.pool.call(agent.tools[name], arguments, context).kind == "not_started"
    assert agent.call(name, command="true").kind == "ok"
