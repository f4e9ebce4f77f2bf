"""Real commands on a real home."""

import random
import subprocess
import sys

from agentops.demo.standin import StandIn
from tests.support.agents import budget, call, filler, script, write_agent
from tests.support.crawling import places_with

MARKER = "Quillfeather-7741"
DYING = """
import os, signal, sys
from agentops import startup
startup.start()
from access.actors import command_line_actor
from runs.retention import sweeping
erase = sweeping._erase
sweeping._erase = lambda *arguments: (erase(*arguments), os.kill(os.getpid(), signal.SIGKILL))
sweeping.apply_now(command_line_actor())
"""


def test_a_marker_carried_through_summaries_and_a_fork_is_in_no_file_and_no_dump_once_erased(install, tmp_path):
    # The second is large enough to be a file of its own.
    small, large = f"owner: {MARKER}", f"{random.Random(1).randbytes(90_000).hex()} {MARKER.upper()} end"
    steps = [
        call("read", path="small.txt"),
        call("read", path="large.txt"),
        call("write", path=MARKER),
        *filler(9, 150),
    ]
    tool = '[tools.read]\npython = "more.py:read"\neffect = "read"\n'
    folder = write_agent(tmp_path / "clerk", tables=budget(4000) + tool)
    (folder / "more.py").write_text(
        'def read(path: str, run_inputs) -> str:\n    """Reads."""\n'
        "    return open(f\"{run_inputs['world']}/{path}\").read()"
    )
    (tmp_path / "small.txt").write_text(small)
    (tmp_path / "large.txt").write_text(large)
    with StandIn(script(*steps, summary=f"The owner is {MARKER}.")) as model:
        install.use_model(model)
        run = install.json("run", folder, "--goal", "Go.", "--input", f"world={tmp_path}")["id"]
        fork = install.json("fork", run, "--step", 11, "--reason", f"For {MARKER}")["id"]
    server = install.serve()
    assert MARKER.encode() in install.run("prompt", fork, 13).stdout
    assert len(places_with(install, MARKER)) >= 2

    (tmp_path / "text").write_text(f"{MARKER}\r\n", encoding="utf-16")
    receipt = install.json("erase", "--text-file", "text", "--reason", "Request 12")["receipt"]

    assert (set(receipt["texts"]), receipt["exceptions"]) == ({run, fork}, [])
    assert places_with(install, MARKER) == []
    assert MARKER not in server.output
    assert install.json("verify")["ok"]
    assert "▮▮▮▮▮**".encode() in install.run("prompt", fork, 13).stdout
    assert "Request 12" in install.run("erasures").stdout.decode()


def test_the_job_survives_a_kill_between_a_commit_and_the_deletion_of_its_blobs(install, tmp_path):
    for number in range(2):
        (tmp_path / f"{number}.json").write_text(f'[{{"role": "user", "content": "{MARKER} {number}"}}]')
    install.run("import", "0.json", "1.json")
    assert install.json("retention", "policy", "all", "--days", 0, "--preview")["going"]["all"]["texts"] > 0
    install.run("retention", "policy", "all", "--days", 0)
    assert subprocess.run([sys.executable, "-c", DYING], env=install.env, check=False).returncode == -9
    assert install.query("SELECT count(*) FROM runs_event WHERE kind = 'erased'") == [(1,)]

    assert install.json("retention", "apply")["erased"] > 0
    assert install.query("SELECT count(*) FROM evidence_blob") == [(0,)]
    assert (install.json("verify")["ok"], install.json("storage")["recorded"]) == (True, 0)


def test_the_commands_for_labels_secrets_and_holds(install, tmp_path):
    (tmp_path / "chat.json").write_text('[{"role": "user", "content": "IBAN DE12345678, C-1234"}]')
    install.run("secrets", "rule", "iban", "--pattern", r"DE\d{8}", "--action", "hide")
    install.run("labels", "rule", "customers", "--label", "confidential", "--pattern", r"C-\d{4}")
    (run,) = install.json("import", "chat.json")
    goal = install.run("evidence", install.json("events", run["id"])[0]["evidence"]).stdout
    assert goal.startswith(b"IBAN [redacted:iban:")
    assert install.query("SELECT subject FROM access_auditentry WHERE action = 'evidence.read'")[-1] == (
        "confidential text, through agentops evidence",
    )
    assert "«C-1234»" in install.run("secrets", "rule", "c", "--pattern", r"C-\d+", "--preview").stdout.decode()
    assert install.json("labels", "read", "--reviewers", "confidential")["read"]["reviewers"] == "confidential"

    hold = install.json("retention", "hold", "--run", run["id"], "--reason", "Matter 7")["id"]
    assert hold in install.run("erase", "--run", run["id"], "--reason", "Asked.", code=1).errors
    assert install.json("retention", "release", hold, "--reason", "Settled.")["legal_holds"] == []
    assert "What it cannot do" in install.run("erase", "--run", run["id"], "--reason", "Asked.").stdout.decode()
