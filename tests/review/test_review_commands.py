import json

import pytest

from tests.support.command_line import command_runner
from tests.support.reporting import FIRST, write


@pytest.fixture
def agentops(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return command_runner(monkeypatch)


def test_findings_are_listed_and_decided_and_a_definition_is_corrected(desk, agentops):
    run = desk.start(desk.nrr("It fell to 96%.\x1b[2J"), desk.tickets(), FIRST).uid

    assert "\x1b" not in agentops(f"findings {run}") + agentops(f"findings {run} f1")
    assert "NRR: 96% = End ÷ Start × 100, recomputed" in agentops(f"findings {run} F1")
    assert agentops(f"findings {run} --json")[0]["figures"][0]["value"] == 4100000
    assert "Give a reason" in agentops(f"decide {run} F2 reject", 1)
    decided = agentops(f"decide {run} F2 correct --reason Spam --claim '400 came.' --scope report --json")
    assert (decided["status"], decided["claim"], decided["decision"]["scope"]) == ("corrected", "400 came.", "report")
    assert agentops(f"export-checkpoint {run} --json")["accepted_findings"][0]["id"] == "F2"
    assert json.loads(agentops(f"export-checkpoint {run} --event 1"))["accepted_findings"] == []

    assert f"{run}: findings F1; sections Revenue" in agentops("define clerk nrr --text Anew. --preview")
    assert desk.statuses[0] == "proposed"
    assert agentops("define clerk nrr --text Anew. --reason Trials --json")["outdated"][0]["findings"] == ["F1"]
    assert [one["text"] for one in agentops("define clerk --json")[0]["versions"]] == ["Anew.", "End over start."]
    assert "It has: nrr, tickets" in agentops("define clerk other", 1)


def test_a_deliverable_is_reviewed_edited_accepted_and_exported(desk, agentops, tmp_path):
    run = desk.start(desk.nrr(), desk.tickets(), FIRST).uid
    assert agentops(f"deliverable show {run} --json")["unsourced"] == ["7%"]
    assert "2 times" in agentops(f"review {run} --on '[F' Which?", 1)
    assert "empty" in agentops(f"review {run} --on NRR Dropped --on 'up 7%' ''", 1)

    assert agentops(f"review {run} --on 'up 7%' Whence? --comment Shorter --json")["comments"] == ["C1", "C2"]
    desk.then(write(1, "C1", "C2", Support="We had 412 tickets [F2]."))
    assert "@@ Support\nWe had 412 tickets[-, up 7%-] [F2]." in agentops(f"deliverable diff {run}")
    shown = agentops(f"deliverable show {run} --json")
    assert (shown["comments"][0]["quote"], shown["comments"][0]["outcome"]) == ("up 7%", "done")

    text = f"{shown['text']}Für dich.\n"
    (tmp_path / "mine.md").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    (tmp_path / "old.md").write_bytes(text.encode("cp1252"))
    assert "Save the file as UTF-8" in agentops(f"deliverable edit {run} old.md --base 2", 1)
    assert "not saved" in agentops(f"deliverable edit {run} mine.md --base 1", 1)
    assert agentops(f"deliverable edit {run} mine.md --base 2 --json")["version"] == 3
    assert agentops(f"deliverable show {run}") == text

    assert "Only an accepted" in agentops(f"deliverable export {run}", 1)
    assert "nothing was accepted" in agentops(f"accept {run} 2", 1)
    agentops(f"accept {run} 3 --note Good")
    assert [one["accepted"] for one in agentops(f"deliverable versions {run} --json")] == [False, False, True]
    path = agentops(f"deliverable export {run} --json")["path"]
    assert "Für dich." in (tmp_path / path).read_text("utf-8")
    assert "File exists" in agentops(f"deliverable export {run}", 1)
