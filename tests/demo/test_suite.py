"""The shipped suite, on the stand-in."""

from pathlib import Path

from agentops.cli.evaluating import eval_
from agentops.demo.standin import demo_brain
from agentops.demo.suites import task_file
from tests.watching.conftest import Desk


def test_every_check_can_be_passed_and_the_script_forgets_what_a_policy_drops(lab, tmp_path, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    lab.brain = demo_brain
    report = Desk(tmp_path).call(eval_, "continuity", "--repeats", 1, "--json")

    rates = {it["policy"]: it["rates"]["pass_rate"]["passed"] for it in report["policies"]}
    assert rates == {"full": 6, "structured": 6, "summarize": 4}
    assert {(it["task"], it["fact"]) for it in report["failures"]} == {
        ("failed call", "FRZ-2207"),
        ("early rule and decision", "Do not restart mailer"),
    }
    assert all(it["compactions"] >= 6 for it in report["policies"] if it["policy"] != "full")
    assert report["spent_usd"] < 0.1


def test_a_suite_is_found_by_name_or_folder_and_a_file_of_that_name_comes_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shipped = task_file(Path("continuity"))
    assert shipped.is_file()
    assert task_file(shipped.parent) == task_file(shipped) == shipped
    Path("continuity").touch()
    assert task_file(Path("continuity")) == Path("continuity")
