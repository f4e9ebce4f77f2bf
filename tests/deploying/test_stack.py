"""docker-compose.yml, and its services as plain processes."""

import json
import os
import tomllib

import httpx2

from agentops import worker
from agentops.demo.standin import StandIn
from tests.support.agents import call, script, wait_until, write_agent
from tests.support.programs import ROOT
from tests.support.stack import SECRETS, compose_config


def test_compose_refuses_to_start_without_each_secret_and_opens_one_port_on_loopback(stack, tmp_path):
    for name in SECRETS:
        refused = compose_config(tmp_path, stack.dot_env | {name: ""})
        assert (refused.returncode, f"{name} is missing a value" in refused.stderr) == (1, True)
    ports = [(name, port["host_ip"]) for name, it in stack.services.items() for port in it.get("ports", ())]
    assert ports == [("web", "127.0.0.1")]
    assert stack.grace_seconds("worker") > worker.GRACE_SECONDS
    assert len({json.dumps(stack.services[name]["environment"]) for name in ("web", "worker", "scheduler")}) == 1


def test_the_image_is_built_from_all_that_the_package_needs_and_nothing_else():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {*wheel["packages"], *wheel["force-include"], project["project"]["readme"]}
    let_in = {line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")}
    assert let_in == needed | {"pyproject.toml", "requirements.txt"}


def test_a_run_goes_from_the_api_to_completion_although_its_worker_is_told_to_stop(stack, tmp_path):
    (gate := tmp_path / "gate").touch()
    steps = call("look", what="ledger", lines=20_000), call("pay", invoice="A"), call("pay", invoice="B")
    with StandIn(script(*steps), keep_requests=True) as model:
        stack.use_model(model)
        # All at once on an empty database, so each of them finds the migrations to do.
        stack.up()
        stack.run("deploy", write_agent(tmp_path / "clerk"))
        token = stack.run("token", "--role", "operator").stdout.decode().strip()
        api = httpx2.Client(
            base_url=f"{stack.url}/api/v1", headers={"Authorization": f"Bearer {token}"}, trust_env=False
        )
        run = api.post("/runs/", json={"agent": "clerk", "goal": "Pay.", "inputs": {"world": str(tmp_path)}}).json()
        wait_until((tmp_path / "pay").exists)

        ((holder,),) = stack.query("SELECT lease_process FROM runs_run")
        workers = stack.containers["worker"]
        (number,) = (number for number, it in workers.items() if holder.startswith(f"{it.popen.pid}@"))
        stack.signal_to_stop("worker", number)
        workers[number].wait_for("Stopping")
        gate.unlink()
        assert workers[number].popen.wait(stack.grace_seconds("worker")) == 0
        wait_until(lambda: api.get(f"/runs/{run['id']}/").json()["status"] == "completed")
    assert ((tmp_path / "pay").read_text().split(), len(model.requests)) == (["A", "B"], 4)
    assert stack.json("verify")["ok"]
    # Only the scheduler indexes, and the large result is in the volume that it shares.
    wait_until(
        lambda: stack.query("SELECT blob_key > (SELECT max(id) FROM evidence_blob) FROM evidence_indexprogress")[0][0]
    )
    assert [path.name for path in stack.home.glob("*key*")] == []
    ours = [it for name in ("web", "worker", "scheduler") for it in stack.containers[name].values()]
    assert [it.output for it in ours if "WARNING" in it.output or "Traceback" in it.output] == []

    assert stack.health("worker", number).stdout == b"Not ready: running.\n"
    os.utime(tmp_path / f"worker-{number}" / "pulse", (0, 0))
    assert b"last written" in stack.health("worker", number).stderr
    stack.stop("redis")
    assert (stack.health("web").stdout, api.get(f"{stack.url}/healthz").status_code) == (b"Not ready: broker.\n", 200)
    assert stack.stop("web", "worker", "scheduler") == [0] * 4
