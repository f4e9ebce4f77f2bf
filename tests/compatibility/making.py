"""Fills a new install with one of everything, and writes `script.json`: what a later release is to do with it."""

import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from typing import get_args
from unittest import mock

import openai

from agentops import startup
from tests.compatibility.driving import command, following
from tests.compatibility.traces import traces_of_this_machine

NAME = "Zoë O'Brien"
TASKS = """
name = "books"
agent = "clerk"
spend_usd = 1
repeats = 1
[[tasks]]
name = "glance"
goal = "glance at the ledger"
checks = [{kind = "answer_contains", text = "done"}]
"""
REPORTER = """
model = "deepseek-flash"
instructions = "instructions.md"
period = "month"
[inputs.month]
default = "2026-07"
[metrics.rows]
title = "Rows"
definition = "Rows of the ledger."
[deliverable]
title = "Monthly review"
[tools.look]
python = "tools.py:look"
effect = "read"
"""


def look(table, rows=1):
    return ["look", {"table": table, "rows": rows}]


def paying(invoice, amount=10):
    """It asks again for a payment that it has made, which only the ledger stops, and then makes another."""
    first = ["pay", {"invoice": invoice, "amount": amount}]
    return [first, first, ["pay", {"invoice": f"{invoice}-last"}]]


LONG = paying("long")
# All runs of the agent share its ledger.
RENT = ["pay_rent", {"invoice": "rent"}]
PLANS = {
    **{name: paying(name) for name in ("dead", "doubt", "paused", "halted", "failed", "cancelled")},
    "queued": [RENT, *paying("queued")],
    "approval": paying("approval", 5000),
    "parent": [["delegate", {"subtask": "payer", "goal": "child pays"}]],
    "child": [*paying("child", 5000), ["submit_result", {"paid": True}]],
    "long": [LONG[0], *(look(f"table{n}", 9) for n in range(12)), *LONG[1:]],
    "large": [RENT, look("ledger", 2200), look(NAME), look("passport")],
    "glance": [look("ledger")],
    "report": [look("ledger", 3)],
    "gateway": [],
}
PAYERS = ("queued", "dead", "doubt", "paused", "halted", "failed", "approval", "child", "long")


def do(line, code=0):
    return command(*shlex.split(line), code=code)


def start(plan, flags="", code=0, agent="clerk"):
    return do(f"run {agent} --goal '{plan} work' {flags}", code)["id"]


def results(run):
    return [event for event in do(f"events {run}") if event["kind"] == "tool_result"]


def halted(plan, steps, agent="clerk"):
    run = start(plan, "--detach", agent=agent)
    do(f"pause {run}")
    assert do(f"resume {run} --steps {steps}", 1)["status"] == "halted"
    return run


def write_files():
    for name in ("clerk", "reporter"):
        shutil.copytree(Path(__file__).with_name("clerk"), name, ignore=shutil.ignore_patterns("__pycache__"))
    Path("reporter/agent.toml").write_text(REPORTER)
    Path("tasks.toml").write_text(TASKS)
    Path("bank").touch()
    for name in ("whole", "cut"):
        turns = [{"role": role, "content": f"{name} {n}"} for n in range(3) for role in ("user", "assistant")]
        Path(f"{name}.json").write_text(json.dumps(turns))


def reviewed():
    run = halted("report", 1, "reporter")
    figure = {"name": "last", "value": 2, "ref": results(run)[0]["evidence"], "quote": "ledger row 2"}
    finding = {"metric": "rows", "claim": "The last row is 2.", "explanation": "See the ledger.", "confidence": "high"}
    PLANS["report"] += [
        ["record_finding", {**finding, "figures": [figure]}],
        ["write_deliverable", {"base": 0, "sections": [{"title": "Ledger", "text": "It ends at row 2 [F1]."}]}],
    ]
    do(f"resume {run} --steps 10", 1)
    do(f"decide {run} F1 accept")
    do(f"accept {run} 1 --note Agreed.")
    do(f"resume {run}")
    return run


def cut_short_import():
    from runs.ingest import storing

    interrupted = mock.patch.object(storing._Import, "_ending", side_effect=KeyboardInterrupt)
    with mock.patch.object(storing, "BATCH_PARTS", 2), interrupted:
        do("import cut.json", 1)


def die_after_a_tool(run):
    from runs.engine import crashpoints

    crashpoints.watchers.append(lambda point: point == "tools_returned" and os.kill(os.getpid(), signal.SIGKILL))
    do(f"resume {run}")


def fill(model):
    from tests.support.serving import serving

    do("prices set deepseek-flash --hit 0.01 --miss 0.3 --output 1.25 --off-peak same")
    do("budget --day-usd 20 --month-usd 300")
    do("user fiona --role reviewer --groups finance")
    token = do("token --role admin")["token"]
    with serving() as url, openai.OpenAI(base_url=f"{url}/v1", api_key=token, max_retries=0) as client:
        # Only a worker sends deliveries, and none is ever started on this data.
        ids = {"webhook": do(f"webhook add {url}/hook")["id"]}
        client.chat.completions.create(model="deepseek-flash", messages=[{"role": "user", "content": "gateway"}])

    ids |= {"large": start("large"), "report": reviewed(), "long": halted("long", 13), "halted": halted("halted", 1)}
    ids["fork"] = do(f"fork {ids['long']} --step 12 --detach")["id"]
    do(f"rollback {ids['long']} --step 11")
    do(f"tell {ids['long']} 'Round to cents.' --as rule")
    do(f"note {ids['large']} 1 'The July ledger.'")
    ids |= {plan: start(plan, code=1) for plan in ("approval", "doubt", "parent")}
    ids["child"] = do(f"show {ids['parent']}")["subtasks"][0]["id"]
    ids |= {plan: start(plan, "--detach") for plan in ("queued", "dead", "paused")}
    do(f"pause {ids['paused']}")
    do(f"cancel {halted('cancelled', 1)}")
    ids["failed"] = halted("failed", 1)
    model.inject("402")
    do(f"resume {ids['failed']} --steps 40", 1)
    assert subprocess.run([sys.executable, "-m", __spec__.name, ids["dead"]]).returncode == -signal.SIGKILL
    do("import whole.json")
    cut_short_import()

    ids["rows"] = results(ids["report"])[0]["evidence"]
    do(f"erase --evidence {results(ids['large'])[-1]['evidence']} --reason 'A scan'")
    command("erase", "--text", NAME, "--reason", "Request 12")
    do("retention policy raw --kind results --days 30")
    do("schedule create monthly --agent clerk --cron '0 6 1 * *' --zone Europe/Berlin --goal 'glance at it'")
    ids["evaluation"] = do("eval tasks.toml")["id"]
    do("watch set tasks.toml")
    do("watch run clerk")
    do("search ledger --index")
    do(f"export {ids['report']} -o bundle.zip")
    do("seal release.seal")
    # One of PostgreSQL differs only in its dump, whose format is not ours.
    if not os.environ["DATABASE_URL"]:
        do("backup backup")
    return ids, token


# What these print must stay as it is, but for new keys and for wording.
READINGS = """
    audit --limit 1000; verify --seal release.seal; verify bundle.zip
    list; inbox; stopped; tokens; members; erasures; retention
    versions clerk; schedule show monthly; webhook list; webhook log {webhook}; budget; prices; workspace list
    evaluations {evaluation}; watch show clerk; findings {report}; deliverable show {report}; define reporter
    export-checkpoint {report}; rules {long}; checkpoints {long}; effects; drill {long}
    search 'ledger row 2199'; search table3; search Brien
"""
# These must work, and print at least the same keys. A leading ! is for an exit code of 1.
FINISHING = """
    resume {long} --preview; rollback {long} --step 1 --preview; revise {long} --goal glance --preview
    resume {queued}; resume {paused}; resume {failed}; resume {halted} --steps 40
    resume {long} --steps 40; resume {fork} --steps 40
    ! resume {dead}; settle {dead} happened; resume {dead}; settle {doubt} happened; resume {doubt}
    approve {approval}; resume {approval}; approve {child}; resume {parent}; import cut.json
    costs; signals; storage; trace {rows}; evidence {rows}; labels; secrets; gateway; evaluations; watch list
    compare {report} --policy mask; deploy clerk; promote clerk 1 --reason Again; token --role reviewer; invite remy
    hold --tool pay --reason Audit; holds; holds --history 5; lift --tool pay; schedule pause monthly
    verify --seal release.seal
"""


def lines(text, ids):
    return [part.strip().format(**ids) for line in text.strip().splitlines() for part in line.split(";")]


def make():
    from runs.clock import now_ms
    from runs.record.events import Status

    write_files()
    with following(PLANS) as model:
        ids, token = fill(model)
    runs = do("list")
    assert {run["status"] for run in runs} == set(get_args(Status)), "a status has no run"
    assert do(f"show {ids['long']}")["compactions"], "nothing was compacted"
    assert any(run["through"] == "gateway" for run in runs), "the gateway recorded nothing"
    assert any(Path("home/blobs").rglob("*.zst")), "no blob is in a file"
    assert not (traces := traces_of_this_machine()), traces
    readable = [run["id"] for run in runs if run["status"] != "importing"]
    script = {
        "at_ms": now_ms(),
        "token": token,
        "plans": PLANS,
        "readings": lines(READINGS, ids) + [f"{verb} {run}" for run in readable for verb in ("show", "events")],
        "finishing": lines(FINISHING, ids),
        "payments": sorted(["cancelled", "rent", *PAYERS, *(f"{name}-last" for name in PAYERS)]),
    }
    Path("script.json").write_text(json.dumps(script))


if __name__ == "__main__":
    # A lease names its host.
    with mock.patch.object(socket, "gethostname", return_value="a-worker"):
        startup.start()
        if sys.argv[1:]:
            die_after_a_tool(sys.argv[1])
        else:
            make()
