"""Rollbacks, forks, new versions, questions, subtasks and bulk resumes, through real commands."""

import json

from tests.engine.test_subtasks import TABLES, delegate
from tests.support.agents import REFUND, RULE, call, filler, script


def shown(install, *arguments, **options):
    return install.run(*arguments, **options).stdout.decode()


def last_request(clerk):
    return clerk.model.requests[-1].body.decode()


def test_a_rollback_is_previewed_and_undoes_once_however_often_it_is_sent(install, clerk):
    steps = [call("pay", invoice="A"), call("pay", invoice="final")]
    run = install.json(*clerk.command(*steps, tables=REFUND, tools={"pay": 'undo = "refund"'}))["id"]
    preview = install.json("rollback", run, "--step", 0, "--preview")
    final, first = (effect["id"] for effect in preview["effects"])

    for _ in range(2):
        back = install.json("rollback", run, "--step", 0, "--undo-all", "--reason", "Wrong month", code=1)
        assert back["undoings"] == [{"id": final, "undone": False}, {"id": first, "undone": True}]
    assert (back["cause"], back["next"]) == ("rolled_back", f"agentops resume {run}")
    assert install.query("SELECT count(*) FROM runs_event WHERE kind = 'rolled_back'") == [(1,)]
    assert (clerk.world / "refund").read_text() == "A\n"

    ((result,),) = install.query(f"SELECT seq FROM runs_event WHERE evidence_ref = '{final}'")
    install.run("allow-again", run, result, "--reason", "It bounced")
    assert all(words in shown(install, "resume", run, "--preview") for words in ("Close the books.", "It bounced"))
    install.run("resume", run, "--note", "Mind the month.", "--model", "deepseek-v4-pro")
    assert clerk.payments() == ["A", "final", "A", "final"]
    assert all(words in last_request(clerk) for words in ("Mind the month.", "deepseek-v4-pro", "Wrong month"))

    oldest = install.json("checkpoints", run)[-1]["event"]
    install.query(f"DELETE FROM runs_checkpoint WHERE seq > {oldest}")
    install.query("UPDATE runs_checkpoint SET state = (SELECT payload FROM runs_event WHERE seq = 2)")
    assert [failure["seq"] for failure in install.json("drill", run, code=1)["failures"]] == [oldest]


def test_a_fork_and_a_new_version_are_made_once(install, clerk):
    command = clerk.command(call("look", what="a"), call("pay", invoice="A"))
    spare = {"AGENTOPS_ENDPOINT_SPARE_URL": clerk.model.url, "AGENTOPS_ENDPOINT_SPARE_KEY": clerk.model.api_key or ""}
    run = install.json(*command, "--endpoint", "spare", **spare, DEEPSEEK_BASE_URL="", DEEPSEEK_API_KEY="")
    (install.folder / "other.md").write_bytes("Tu tiens les comptes, é.\r\nVite.".encode("utf-16"))
    clerk.brain = script(call("look", what="a"), call("pay", invoice="B"))
    choices = ("--step", 1, "--instructions", "other.md", "--stub-effects", "--endpoint", "default")

    fork, again = (install.json("fork", run["id"], *choices) for _ in range(2))

    assert (fork["id"], fork["origin"], fork["relation"], fork["stubbed"]) == (again["id"], run["id"], "fork", True)
    assert json.loads(last_request(clerk))["messages"][0]["content"].startswith("Tu tiens les comptes, é.\nVite.")
    assert clerk.payments() == ["A"]
    assert "cannot be read" in install.run("fork", run["id"], "--step", 1, "--instructions", "no.md", code=1).errors

    version = install.json("revise", fork["id"], "--goal", "Close June.", "--open", "Account 72")
    assert (version["relation"], version["revision"]) == ("version", 2)
    assert all(words in last_request(clerk) for words in ("Close June.", "- Account 72"))
    assert f"agentops show {version['id']}" in shown(install, "show", fork["id"])


def test_a_question_is_answered_and_resume_drives_a_subtask_whose_hold_was_lifted(install, clerk):
    ask = call("ask", kind="question", text="Which region?", options=["north", "south"])
    tables = "[inbox]\nask = true\n" + TABLES + 'result = "result.json"\n'
    command = clerk.command(
        [call("ask", kind="exception", text="No order"), ask], delegate("payer", "south"), tables=tables
    )
    (command[1] / "child.md").write_text("You are a subtask.")
    (command[1] / "result.json").write_text('{"type": "object"}')
    parent, child = clerk.brain, script(call("pay", invoice="S"), call("submit_result", total=10))
    clerk.brain = lambda request: (child if "subtask." in request["messages"][0]["content"] else parent)(request)
    run = install.json(*command, code=1)
    (item,) = install.json("inbox", "--kind", "question")
    assert (item["options"], f"answer {run['id']} {item['request']}" in run["next"]) == (["north", "south"], True)

    install.run("answer", run["id"], item["request"], "--option", 2)
    install.run("answer", run["id"], "--text", "Order 55 covers it")
    install.run("hold", "--tool", "pay", "--reason", "The bank is down")
    waiting = install.json("resume", run["id"], code=1)
    (held,) = waiting["subtasks"]
    assert (held["subtask"], held["cause"], held["id"] in waiting["next"]) == ("payer", "held", True)
    install.query("DELETE FROM runs_hold")
    install.run("resume", run["id"])

    assert (install.json("show", held["id"])["result"], clerk.payments()) == ({"total": 10}, ["S"])


def test_stopped_runs_are_grouped_and_resumed_together_without_a_retired_rule(install, clerk):
    command = clerk.command(*filler(2, lines=1), tables="[limits]\nsteps = 1")
    _, last = (install.json(*command, code=1)["id"] for _ in range(2))
    assert [(group["cause"], group["runs"]) for group in install.json("stopped")] == [("step_limit", 2)]
    (rule,) = install.json("rules", last)
    install.run("retire", last, rule["ref"], "--reason", "There is no main")

    resumed = install.json("resume-all", "--cause", "step_limit", "--steps", 5, "--per-minute", 600)

    assert ([run["status"] for run in resumed], rule["text"]) == (["completed"] * 2, RULE)
    assert (resumed[0]["turn_at"] != resumed[1]["turn_at"], "retired" in last_request(clerk)) == (True, True)
