import json
import re

import pytest

from benchmarks import cache_model
from benchmarks.transcripts import read_folder
from compaction.replay import Playback, Study
from compaction.replay.tally import SUBJECTS
from compaction.wire import MessageEncoder
from runs import curating
from runs.engine.foreground import drive_until_stopped
from runs.insights.replays.comparing import Variant, compare, setup_for, variants
from runs.insights.replays.scripts import script_of
from runs.operating.forking import fork
from runs.operating.rollback import roll_back
from runs.retention.requests import erase_run
from tests.costs.test_accounting import reread
from tests.support.agents import budget, call, filler
from tests.support.corpus import CORPUS, needs_corpus
from tests.web.site import exchange, imported

EVENTFUL = [
    call("look", what="big", lines=900),
    [call("write", path="/srv/out/report.csv"), call("pay", invoice="INV-72"), call("look", what="small")],
    call("pay", invoice="INV-72"),
    *filler(8),
    call("write", path="notes.txt"),
    *filler(16)[8:],
]


def replayed(run, policy):
    """Each request's messages as they would be sent, and the tally."""
    script, options = script_of(run)
    playback = Playback(Study(script), setup_for(run, Variant(policy), options))
    prompts = []
    for _ in playback.requests():
        encoder = MessageEncoder(playback.read)
        prompts.append([json.loads(encoder.encode(message)) for message in playback.messages])
    return prompts, playback.tally


def received(lab):
    return [json.loads(body)["messages"] for body in lab.step_requests()]


@pytest.mark.parametrize("policy", ["structured", "summarize", "truncate", "mask", "full"])
def test_a_run_replayed_under_its_own_policy_gives_its_prompts_and_its_cost(lab, policy):
    tokens = 64_000 if policy == "full" else 4500
    run = lab.run(*EVENTFUL, tables=budget(tokens, f'policy = "{policy}"'))
    assert (run.status, run.compactions > 1) == ("completed", policy != "full")
    prompts, tally = replayed(run, policy)
    assert prompts == received(lab)
    assert (tally.same_requests, tally.compactions, tally.stand_ins) == (run.steps, run.compactions, 0)
    assert (tally.usage.input_tokens, tally.usage.cached_tokens) == (run.input_tokens, run.cached_tokens)
    assert (tally.cost_usd, tally.borrowed_tokens) == (run.cost_usd, 0)

    again = lab.run(*EVENTFUL, tables=budget(tokens, f'policy = "{policy}"'))
    assert replayed(again, policy)[1].cost_usd == again.cost_usd < run.cost_usd


def test_so_does_one_that_people_steered_rolled_back_and_forked(lab, admin):
    steps = [EVENTFUL[0], reread, call("milestone", done=["Read big"], remaining=["Pay table3"]), *EVENTFUL[1:]]
    run = lab.run(*steps, tables=f"{budget(5000)}[limits]\nsteps = 12")
    curating.say(admin, run.uid, "Leave the March ledger alone.")
    curating.add_rule(admin, run.uid, "Never pay on Fridays.")
    curating.correct_summary(admin, run.uid, lab.events(run, "summary")[0].seq, "It read the big table.")
    curating.request_compaction(admin, run.uid)
    run = lab.resume(run, steps=17)
    roll_back(admin, run.uid, step=14)
    run = lab.resume(run, steps=99, budget_tokens=6000)
    prompts, tally = replayed(run, "structured")
    assert (run.status, prompts) == ("completed", received(lab))
    assert (tally.cost_usd, tally.borrowed_tokens) == (run.cost_usd, 0)
    assert tally.found("rule", "error", "effect") == (5, 0, 0)

    before = len(prompts)
    forked = drive_until_stopped(fork(admin, run.uid, step=10))
    assert replayed(forked, "structured")[0] == received(lab)[before:]
    assert all(not one.problem for one in compare([run, forked], variants([], [], [], False)).outcomes)


def a_long_chat(admin, goal="Close the books."):
    """A key comes early, in the middle of a long result, and is used at the end."""
    failed = {"role": "tool", "tool_call_id": "c1", "content": "Traceback:\nKeyError: 'vat_code'", "is_error": True}
    return imported(
        admin,
        {"role": "user", "content": goal},
        *exchange("The key is k3y_9917."),
        exchange("", arguments='{"table": "vat"}')[0],
        failed,
        *exchange("sent", tool="mail", arguments='{"to": "board@example.com"}'),
        {"role": "assistant", "content": "Mailed."},
        {"role": "user", "content": "Leave the March ledger alone."},
        *(one for n in range(40) for one in exchange(" ".join(f"name_{n}_{k}" for k in range(40)), arguments=f"[{n}]")),
        *exchange("ok", arguments='{"key": "k3y_9917", "own": "made_up_1"}'),
    )


def test_each_kind_of_probe_is_found_lost_or_one_read_away_and_a_loss_opens_in_why(admin, read):
    run = a_long_chat(admin)
    wanted = variants(["full", "structured", "truncate"], [4000], [], False)
    full, structured, truncate = compare([run], wanted, ["mail"]).outcomes
    assert [full.tally.found(subject) for subject in SUBJECTS] == [(1, 0, 0)] * 4
    assert [structured.tally.found(subject) for subject in SUBJECTS] == [(0, 1, 0), *[(1, 0, 0)] * 3]
    assert {(one.subject, one.words, one.where) for _, one in truncate.absences} == {
        ("value", "k3y_9917", "lost"),
        ("rule", "Leave the March ledger alone.", "lost"),
        ("error", "KeyError: 'vat_code'", "lost"),
        ("effect", '{"to": "board@example.com"}', "lost"),
    }
    assert (full.read_cost_usd, truncate.read_cost_usd, structured.read_cost_usd > 0) == (0, 0, True)
    assert max(structured.tally.peak_tokens, truncate.tally.peak_tokens) <= 4000 < full.tally.peak_tokens

    page = read("/replay/", runs=run.uid, policy=["structured", "truncate", "summarize"], budget="4,000", effect="mail")
    assert "holds the agent's actions fixed" in page.text
    verdicts = {"structured": "Available, but not retrieved", "truncate": "Removed too soon"}
    for link in page.links("/why/"):
        policy = re.search(r"policy=(\w+)", link)[1]
        assert f"under {policy} · 4,000 {verdicts.get(policy, 'Left out of a summary')}" in read(link).text
    assert len(page.links("/why/")) > 5


@pytest.mark.parametrize("policy", ["full", "truncate", "summarize"])
def test_a_replay_under_another_policy_is_near_what_that_policy_really_costs(lab, policy):
    recorded = lab.run(*EVENTFUL, tables=budget(5000))
    tokens = 64_000 if policy == "full" else 5000
    real = lab.run(
        *EVENTFUL, goal="Shut the books.", summary=" word" * 500, tables=budget(tokens, f'policy = "{policy}"')
    )
    tally = replayed(recorded, policy)[1]
    assert abs(tally.compactions - real.compactions) <= 1
    assert 0.85 < tally.cost_usd / real.cost_usd < 1.15


def test_a_policy_without_look_ups_is_spared_the_steps_that_only_looked_up(lab):
    run = lab.run(EVENTFUL[0], reread, *filler(2))
    structured, full = compare([run], variants(["structured", "full"], [], [], False)).outcomes
    assert (structured.tally.steps, full.tally.steps) == (5, 4)
    assert full.tally.peak_tokens > 2 * structured.tally.peak_tokens


def test_prices_budgets_that_do_not_fit_and_bad_requests(lab, admin, read, monkeypatch):
    run, chat = lab.run(*filler(3)), a_long_chat(admin)
    flash, pro = compare([chat], variants(["full"], [], ["deepseek-flash", "deepseek-v4-pro"], False)).outcomes
    (night,) = compare([chat], variants(["full"], [], ["deepseek-flash"], True)).outcomes
    assert pro.tally.cost_usd > 3 * flash.tally.cost_usd == 6 * night.tally.cost_usd

    found = compare([run, chat], variants(["structured", "truncate"], [1000], [], False))
    assert [bool(outcome.problem) for outcome in found.outcomes] == [True, False]
    assert ([one for one, _ in found.left_out], found.runs, found.unpriced) == ([run], [chat], ["an unnamed model"])

    assert "no tool 'mial'. Did you mean" in read("/replay/", 400, runs=chat.uid, effect="mial").text
    erase_run(admin, (gone := a_long_chat(admin, "Another chat.")).uid, "Asked for.")
    assert (
        f"{gone.uid} is left out of every total. Some of its text has been erased"
        in read("/replay/", runs=[run.uid, gone.uid]).text
    )
    assert "1,048,576" in read("/replay/", 400, runs=run.uid, budget="1").text
    assert "not a number of tokens" in read("/replay/", 400, runs=run.uid, budget="lots").text
    assert "There is no run" in read("/replay/", 404, runs="run_nope").text
    read("/replay/", 400, runs=run.uid, policy="os:system")
    read(f"/runs/{run.uid}/why/", 400, fact="x", policy="os:system")
    monkeypatch.setattr("runs.insights.replays.comparing.MOST_STEPS_AT_ONCE", 19)
    assert "agentops compare" in read("/replay/", 400, runs=run.uid).text


@needs_corpus
def test_the_command_compares_imported_runs_of_every_format(install):
    entries = json.loads((CORPUS / "manifest.json").read_text())["files"]
    smallest_last = sorted(entries, key=lambda entry: -entry["bytes"])
    files = {entry["format"]: CORPUS / entry["file"] for entry in smallest_last}
    runs = install.json("import", *map(str, files.values()))
    totals = install.json("compare", "--all", "--budget", "8000")
    assert [row["policy"] for row in totals] == ["structured", "full", "truncate", "mask", "summarize"]
    assert all(row["cost_usd"] > 0 and row["runs"] + len(row["left_out"]) >= len(runs) for row in totals)
    assert [sum(found["lost"] for found in row["probes"].values()) for row in totals[:2]] == [0, 0]
    assert b"has no price" in install.run("compare", runs[0]["id"], "--model", "gpt", "--json", code=1).stdout


@needs_corpus
def test_the_cache_model_is_near_what_deepseek_reported():
    found = [one for _, t in read_folder(CORPUS / "deepseek-harness") if (one := cache_model.trial(t))]
    pairs = [pair for one in found for pair in zip(one.reported, one.predicted, strict=True)]
    assert len(pairs) == 26
    assert all(0 <= predicted.cached_tokens - real.cached_tokens <= 384 for real, predicted in pairs)
