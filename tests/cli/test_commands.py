"""The commands, as real processes."""

import json
import os
import pty
import re
import signal
import subprocess

import pytest

from agentops.demo.standin import demo_brain
from tests.support.agents import call, filler, wait_until


@pytest.mark.new_home
def test_a_new_user_gets_from_init_to_a_completed_run_without_a_key(install):
    install.run("init", "my agent")
    assert "already has" in install.run("init", "my agent", code=1).errors
    assert json.loads(install.run("tool", "my agent", "read_ticket", '{"number": 3}').stdout)["number"] == "3"
    assert "DEEPSEEK_API_KEY is not set" in install.json("run", "my agent", "--goal", "Hi", code=1)["error"]

    shown = install.run("run", "my agent", "--goal", "Hi", "--stand-in").stdout.decode()
    assert "completed" in shown
    assert "stand-in model" in shown
    assert "stand-in model" in install.run("list").stdout.decode()


def test_a_run_can_be_read_back_byte_for_byte_and_verified(install, clerk):
    odd = b"\x1b[2J\0\xff"
    run = install.json(*clerk.command(call("raw", hex=odd.hex()), call("pay", invoice="A")))

    assert (run["status"], run["steps"], run["tool_calls"]) == ("completed", 3, 2)
    assert run["usage"]["input_tokens"] == sum(exchange.usage["prompt_tokens"] for exchange in clerk.model.requests)
    assert run["cost_usd"] > 0
    assert install.json("show", run["id"]) == run
    assert [listed["id"] for listed in install.json("list")] == [run["id"]]
    result = next(event for event in install.json("events", run["id"]) if event["kind"] == "tool_result")
    assert install.run("evidence", result["evidence"]).stdout == odd
    assert install.run("prompt", run["id"], 3).stdout == clerk.model.requests[2].body
    assert "has no step 4" in install.run("prompt", run["id"], 4, code=1).errors

    screen, terminal = pty.openpty()
    subprocess.run([*install.command, "evidence", result["evidence"]], env=install.env, stdout=terminal, check=True)
    assert os.read(screen, 100) == b"\\x1b[2J\\x00\\xff\r\n"
    os.close(screen)
    os.close(terminal)

    install.run("verify")
    install.query(f"UPDATE runs_event SET at_ms = 1 WHERE seq >= {result['seq']}")
    assert f"{run['id']}, event {result['seq']}:" in install.run("verify", run["id"], code=1).stdout.decode()


def test_resume_takes_over_from_a_killed_run_and_settle_ends_the_doubt(install, clerk):
    (clerk.world / "gate").touch()
    process = install.spawn(
        *clerk.command(call("pay", invoice="A"), call("pay", invoice="B")), AGENTOPS_LEASE_SECONDS="900"
    )
    run_id = process.wait_for(r"run_\w+")
    wait_until(clerk.payments)
    process.kill()
    (clerk.world / "gate").unlink()

    assert "worker is gone" in install.json("show", run_id)["why"]
    assert f"agentops settle {run_id}" in install.run("resume", run_id, code=1).stdout.decode()
    install.run("settle", run_id, "happened", "--note", "On the statement")
    assert install.json("resume", run_id)["status"] == "completed"
    assert clerk.payments() == ["A", "B"]


def test_ctrl_c_lets_the_call_in_flight_end_and_pauses(install, clerk):
    (clerk.world / "gate").touch()
    process = install.spawn(*clerk.command(call("pay", invoice="A"), call("pay", invoice="B")))
    wait_until(clerk.payments)
    process.popen.send_signal(signal.SIGINT)
    wait_until(lambda: install.statuses() == ["paused"])
    (clerk.world / "gate").unlink()

    assert process.popen.wait(30) == 1
    assert clerk.payments() == ["A"]
    assert install.json("resume", process.wait_for(r"run_\w+"))["status"] == "completed"
    assert clerk.payments() == ["A", "B"]


def test_a_halted_run_says_which_limit_to_raise(install, clerk):
    run = install.json(*clerk.command(call("look", what="a"), tables="[limits]\nsteps = 1"), code=1)

    assert f"agentops resume {run['id']} --steps N" in install.run("resume", run["id"], code=1).stdout.decode()
    assert install.json("resume", run["id"], "--steps", 5)["status"] == "completed"


def test_an_operator_tells_pins_and_compacts_a_stopped_run(install, clerk):
    run_id = install.json(*clerk.command(*filler(9), tables="[limits]\nsteps = 8"), code=1)["id"]
    ((ref,),) = install.query("SELECT evidence_ref FROM runs_event WHERE kind = 'tool_result' AND step = 1")

    install.run("tell", run_id, "Round half up.", "--as", "rule")
    install.run("pin", run_id, ref, "--end", 12)
    assert {"summarised", "verbatim"} <= {fate["treatment"] for fate in install.json("compact", run_id)["fates"]}
    assert install.json("resume", run_id, "--steps", 20)["compactions"] == 1

    system, _, earlier, *_ = json.loads(clerk.model.requests[-1].body)["messages"]
    assert system["content"].endswith("- Round half up.")
    assert f"Pinned from {ref}:\ntable0 row 0" in earlier["content"]


def test_calls_are_approved_and_rejected_from_the_inbox(install, clerk):
    payments = [call("pay", invoice="A"), call("pay", invoice="B")]
    run_id = install.json(*clerk.command(payments, tools={"pay": "approval = true"}), code=1)["id"]
    first, second = (item["request"] for item in install.json("inbox"))

    assert f"{first}, {second}" in install.run("approve", run_id, code=1).errors
    install.run("reject", run_id, first, "--reason", "Paid by hand")
    install.run("approve", run_id, "--arguments", '{"invoice": "B2"}')
    assert install.json("resume", run_id)["status"] == "completed"
    assert clerk.payments() == ["B2"]


def test_bad_input_is_named_and_starts_nothing(install, clerk):
    command = clerk.command(tables="[limits]\nstep = 3")
    assert "agent.toml" in (errors := install.run(*command, code=1).errors)
    assert "steps" in errors

    command = clerk.command()
    assert "world" in install.run(*command[:-2], code=1).errors
    (command[1] / "tools.py").write_text("import no_such_package\n")
    assert "no_such_package" in install.run(*command, code=1).errors
    assert "There is no run" in install.run("show", "run_nope", code=1).errors
    assert install.statuses() == []

    assert "DATABASE_URL" in install.run("list", code=1, DATABASE_URL="mysql://x").errors
    assert "AGENTOPS_HOME" in install.run("list", code=1, AGENTOPS_HOME=str(command[1] / "tools.py")).errors


def test_import_takes_the_good_files_and_names_the_bad(install):
    (install.folder / "good.json").write_text(
        json.dumps([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}])
    )
    (install.folder / "bad.json").write_text('[{"role": "user",\n oops}]')

    done = install.run("import", "bad.json", "good.json", "absent.json", "--json", code=1)
    assert "bad.json" in done.errors
    assert "line 2" in done.errors
    assert "absent.json: No such file" in done.errors
    assert install.json("import", "good.json") == json.loads(done.stdout)
    assert install.statuses() == ["imported"]


@pytest.mark.new_home
@pytest.mark.both_databases
def test_commands_that_start_together_on_a_new_home_all_succeed(install):
    processes = [install.spawn("list", "--json") for _ in range(3)]

    assert [(process.popen.wait(120), process.output) for process in processes] == [(0, "[]\n")] * 3


def test_doctor_says_what_is_wrong(install, clerk):
    clerk.brain = demo_brain
    checks = {check["check"]: check["verdict"] for check in install.json("doctor")["checks"]}
    assert checks.items() >= dict.fromkeys(["key", "model", "tool call", "thinking", "cache"], "ok").items()

    assert install.json("doctor", code=1, DEEPSEEK_API_KEY="sk-wrong")["checks"][-1]["check"] == "key"
    assert "It offers: deepseek-flash" in install.json("doctor", "--model", "nope", code=1)["checks"][-1]["detail"]


def test_an_answer_that_names_no_request_and_is_sent_twice_answers_nothing_unseen(install, clerk):
    steps = [call("pay", invoice="A"), call("pay", invoice="unsure")]
    run = install.json(*clerk.command(*steps, tools={"pay": "approval = true"}), code=1)["id"]

    assert "pay: invoice A" in install.run("approve", run).errors
    install.run("resume", run, code=1)
    request = re.search(r"This one is (\d+)", install.run("approve", run, code=1).errors)[1]
    install.run("approve", run, request)
    install.run("resume", run, code=1)
    install.run("settle", run, "run-again")
    install.run("resume", run, code=1)
    request = re.search(r"This one is (\d+)", install.run("settle", run, "run-again", code=1).errors)[1]
    for _ in range(2):
        install.run("settle", run, "happened", request)

    assert (install.json("resume", run)["status"], clerk.payments()) == ("completed", ["A", "unsure", "unsure"])
