import csv
import io
import json
import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from agentops.demo.standin import Answer, StandIn
from runs import actions, clock
from runs.engine.foreground import drive_until_stopped
from runs.ingest.importing import import_transcript
from runs.insights.costs import counting, reports
from runs.insights.costs.export import costs_csv, steps_csv
from runs.insights.costs.misses import first_difference
from runs.insights.costs.profiles import examine, profile_of
from runs.insights.costs.reports import CostFilter
from runs.models import Run, StoredEvent
from runs.operating.forking import fork
from runs.operating.rollback import roll_back
from runs.safeguards.relabelling import raise_run
from tests.support.agents import budget, call, filler, last_result, script, write_agent
from tests.support.corpus import CORPUS, needs_corpus


def reread(request):
    return call("read_evidence", ref=re.search(r"ev_\w{12}", last_result(request))[0], offset=900)


def rows_of(chunks):
    return list(csv.DictReader(io.StringIO(b"".join(chunks).decode("utf-8-sig"))))


def test_the_parts_add_up_to_the_bill_and_each_has_its_reason(lab, admin):
    lab.model.inject("cut-mid-call")
    run = lab.run(call("look", what="big", lines=900), reread, *filler(20), tables=budget(5000))
    profile, charges = examine(run)
    assert sum(profile.amounts.values()) == run.cost_usd
    assert profile.usage.input_tokens == run.input_tokens

    def billed(kind):
        return sum(event.payload.cost_usd for event in lab.events(run, kind))

    assert (profile.amounts["summaries"], profile.amounts["retries"]) == (billed("summary"), billed("model_fault"))
    replies = lab.events(run, "model_reply")
    steps = {charge.step: charge for charge in charges if charge.kind == "model_reply"}
    # The step that only looked something up, and the answer's tokens in the next.
    assert steps[2].amounts["retrieval"] == replies[1].payload.cost_usd
    assert 0 < steps[3].amounts["retrieval"] < replies[2].payload.cost_usd
    assert [step for step, charge in steps.items() if charge.amounts["retrieval"]] == [2, 3]

    compactions = lab.events(run, "epoch")[1:]
    assert len(compactions) > 1
    assert {step: c.miss.cause for step, c in steps.items() if c.miss} == {
        e.step + 1: "compaction" for e in compactions
    }
    missed, price = profile.misses["compaction"], replies[0].payload.price
    assert profile.amounts["cache_lost"] == missed.usd == missed.tokens * (price.miss - price.hit) / 10**6
    assert 0 < profile.tools["look"].usd < run.cost_usd
    assert profile.tools["look"].largest[0] == lab.events(run, "tool_result")[0].seq

    assert counting.catch_up(admin.workspace) == 0
    for by in ("day", "agent", "model", "run"):
        (row,) = reports.spent(admin, by, CostFilter())
        assert (row.cost_usd, row.book, row.runs, row.requests) == (run.cost_usd, "stand_in", 1, len(charges))
    assert 10_000 < row.stored_bytes < 200_000
    lines = rows_of(steps_csv(admin, run))
    assert sum(Decimal(line["cost_usd"]) for line in lines) == run.cost_usd
    assert not any("e" in value.lower() for line in lines for name, value in line.items() if "usd" in name)


def test_subtasks_forks_and_rollbacks_are_each_counted_once(lab, admin):
    run = lab.run(*filler(6, lines=3))
    counting.catch_up(admin.workspace)
    abandoned = sum(event.payload.cost_usd for event in lab.events(run, "model_reply")[4:])
    forked = drive_until_stopped(fork(admin, run.uid, step=3))
    roll_back(admin, run.uid, step=4)
    run = lab.resume(run)
    assert profile_of(run).amounts["redone"] == abandoned
    assert counting.catch_up(admin.workspace) == 0
    spent = {row.key: (row.cost_usd, row.requests) for row in reports.spent(admin, "run", CostFilter())}
    assert spent == {run.uid: (run.cost_usd, 10), forked.uid: (forked.cost_usd, 4)}


def test_a_timestamp_in_a_clients_instructions_and_a_changed_tool_are_named_to_the_byte(lab, door, read, admin):
    tools = [{"type": "function", "function": {"name": "look", "description": "Reads a table."}}]
    lab.brain = lambda request: Answer("Noted. " * 100)
    messages = [{"role": "user", "content": "Close the books. " * 100}]
    for second, description in ((7, "a"), (7, "a"), (8, "a"), (8, "one")):
        tools[0]["function"]["description"] = f"Reads {description} table."
        system = {"role": "system", "content": f"It is 09:15:0{second}. " + "You keep the books. " * 100}
        reply = door.client.chat.completions.create(
            model="deepseek-flash", messages=[system, *messages], tools=tools, extra_headers={"X-AgentOps-Run": "books"}
        )
        messages += [reply.choices[0].message.model_dump(exclude_none=True), {"role": "user", "content": "Go on."}]
    (run,) = door.runs_after(4)
    charges = examine(run)[1]
    assert [charge.miss and charge.miss.cause for charge in charges] == [None, None, "instructions", "tools"]
    assert run.compactions == 0
    found = first_difference(run, charges[2].seq)
    assert (found.part, found.byte, found.shared, found.was[:2], found.now[:2]) == (
        *("instructions", len("It is 09:15:0"), "It is 09:15:0", "7.", "8."),
    )
    found = first_difference(run, charges[3].seq)
    assert (found.part, found.was[:7], found.now[:9]) == ("tools", "a table", "one table")
    assert first_difference(run, charges[1].seq) is None
    assert "instructions, byte 13" in read(f"/runs/{run.uid}/cost/").text
    assert "Keep the instructions the same" in read("/signals/").text
    assert read("/costs/", by="agent").table()[0][0].startswith("gateway, with the token")
    assert "From 1 run" in read("/signals/", agent="gateway").text
    raise_run(admin, run.uid, "secret", "Payroll.")
    page = read(f"/runs/{run.uid}/cost/")
    assert ("Changed instructions" in page.text, "First difference" in page.text) == (True, False)


def test_a_timestamp_that_each_deploy_writes_is_a_miss_at_each_first_step(lab, monkeypatch):
    def stamped(folder, **agent):
        write_agent(folder, **agent)
        (folder / "instructions.md").write_text(f"Built at {next(stamps)}. " + "You keep the books. " * 100)
        return folder

    stamps = iter(["10:00", "10:05", "10:05"])
    monkeypatch.setattr("tests.support.agents.write_agent", stamped)
    first, second, third = (lab.run(goal=f"Close month {n}.") for n in range(3))
    assert [list(profile_of(run).misses) for run in (first, second, third)] == [[], ["instructions"], []]
    found = first_difference(second, lab.events(second, "model_reply")[0].seq)
    assert (found.byte, found.earlier_run) == (len("Built at 10:0"), first.uid)


@pytest.mark.parametrize(("minutes", "cause"), [(600, "idle"), (0, "unexplained")])
def test_a_prefix_that_the_provider_dropped_is_put_down_to_the_wait_if_there_was_one(lab, monkeypatch, minutes, cause):
    run = lab.run(*filler(3), tables="[limits]\nsteps = 2")
    later = clock.now_ms() + minutes * 60_000
    monkeypatch.setattr("runs.record.journal.now_ms", lambda: later)
    with StandIn(lab.brain, api_key=lab.model.api_key) as cold:
        monkeypatch.setenv("DEEPSEEK_BASE_URL", cold.url)
        charges = examine(lab.resume(run, steps=9))[1]
    assert [charge.miss and charge.miss.cause for charge in charges] == [None, None, cause, None]
    assert charges[2].miss.tokens == charges[1].usage.input_tokens


def test_a_model_with_no_price_is_unpriced_in_every_report_and_a_name_stays_text(admin, read):
    usage = {"prompt_tokens": 900, "completion_tokens": 9}
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello", "usage": usage}]
    run = import_transcript(admin, "chat.json", json.dumps({"model": "@SUM", "messages": messages}).encode()).run
    (line,) = rows_of(costs_csv(admin, "model", CostFilter()))
    assert (line["model"], line["book"], line["cost_usd"], line["output_usd"]) == (
        "'@SUM",
        "imported",
        *["unpriced"] * 2,
    )
    assert reports.totals(admin, CostFilter())["imported"].cost_usd is None
    for page in ("/costs/", f"/runs/{run.uid}/cost/"):
        assert "unpriced" in read(page).text
        assert "$0.0000 " not in read(page).text


@needs_corpus
def test_a_files_own_total_is_one_row_and_makes_no_step_free(admin):
    path = CORPUS / "mini-swe-agent/deepseek-v2/pvlib__pvlib-python-1606.traj.json"
    run = import_transcript(admin, path.name, path.read_bytes()).run
    (line,) = rows_of(costs_csv(admin, "model", CostFilter()))
    assert (line["model"], line["requests"], int(line["input_tokens"])) == ("deepseek-chat", "97", run.input_tokens)
    assert Decimal(line["cost_usd"]) == round(run.cost_usd, 12)
    assert {line["cost_usd"] for line in rows_of(steps_csv(admin, run))} == {"", line["cost_usd"]}


def test_the_worker_counts_quiet_runs_again_when_they_have_grown_and_survives_a_damaged_one(lab, admin, monkeypatch):
    def total():
        return sum(row.cost_usd for row in reports.spent(admin, "day", CostFilter()))

    run = lab.run(*filler(3, lines=1), tables="[limits]\nsteps = 2")
    counting.tick(5)
    assert total() == 0
    monkeypatch.setattr(counting, "QUIET_MS", -1000)
    counting.tick(5)
    assert total() == run.cost_usd
    queued = lab.start(goal="Later.")
    counting.tick(5)
    assert not lab.fresh(queued).counted
    actions.cancel(admin, queued.uid)
    lab.brain = script(*filler(3, lines=1))
    run, damaged = lab.resume(run, steps=9), lab.run(goal="Other books.")
    StoredEvent.objects.filter(run=damaged, kind="model_reply").update(payload=b"{")
    counting.tick(5)
    assert total() == run.cost_usd + damaged.cost_usd
    assert not Run.objects.filter(counted=False).exists()


def test_a_run_over_midnight_is_split_between_its_days(lab, admin, monkeypatch):
    run = lab.run(*filler(3, lines=1), tables="[limits]\nsteps = 2")
    first, later = run.cost_usd, clock.now_ms() + 86_400_000
    monkeypatch.setattr("runs.record.journal.now_ms", lambda: later)
    run = lab.resume(run, steps=9)
    counting.catch_up(admin.workspace)
    assert [row.cost_usd for row in reports.spent(admin, "day", CostFilter())] == [run.cost_usd - first, first]
    tomorrow = (datetime.now(UTC) + timedelta(days=1)).date()
    assert reports.totals(admin, CostFilter(since=tomorrow))["stand_in"].cost_usd == run.cost_usd - first
