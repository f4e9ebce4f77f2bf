import os
import signal

from agentops.demo.standin import StandIn
from tests.support.agents import call, script, write_agent

TASKS = """name = "books"
agent = "clerk"
repeats = 1
spend_usd = 1
effects = "own"
[[tasks]]
name = "pay"
goal = "Pay A."
inputs = {world = "."}
checks = [{kind = "answer_contains", text = "receipt 12"}]
"""


def test_a_killed_evaluation_goes_on_without_paying_twice_and_exits_with_its_verdict(install, tmp_path):
    write_agent(tmp_path / "clerk")
    (tmp_path / "tasks.toml").write_text(TASKS.replace('"."', f'"{tmp_path}"'))
    acting, asked = script(call("pay", invoice="A")), []

    def brain(request):
        asked.append(request)
        if len(asked) == 4:
            ((process,),) = install.query("SELECT lease_process FROM runs_run WHERE lease_process <> ''")
            os.kill(int(process.partition("@")[0]), signal.SIGKILL)
        return acting(request)

    with StandIn(brain) as model:
        install.use_model(model)
        install.run("eval", "tasks.toml", code=-signal.SIGKILL)
        ((uid,),) = install.query("SELECT uid FROM runs_evaluation")
        printed = install.run("eval", "--continue", uid, code=1).stdout.decode()
    # Only the request that was in flight is sent again, and the most that it could have cost stays set aside.
    assert (len(asked), (tmp_path / "pay").read_text()) == (5, "A\nA\n")
    assert "is set aside for requests with no bill" in printed
    assert "NOT MET: pass_rate is 0, and must be at least 1" in printed
    assert " 2 'receipt 12'" in printed
    assert printed.endswith("Acceptance: failed (stand-in model)\n")
