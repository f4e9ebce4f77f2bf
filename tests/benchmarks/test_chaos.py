"""The chaos run at a small size, and that its checks can fail."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.chaos.audit import wrong_effects

PLAN = [[("statement", "a"), ("pay", "b")], [("register", "c"), ("pay", "b")], [("notify", "d")], [("pay", "e")]]
BOOKS = {("pay", "b"): [""], ("register", "c"): ["key", "key"]}


def chaos(*options):
    database = "postgresql" if os.environ.get("TEST_DATABASE_URL") else "sqlite"
    command = [sys.executable, "-m", "benchmarks.chaos", "--database", database, *options]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=300)
    assert "Traceback" not in done.stderr, done.stderr
    return done


@pytest.mark.both_databases
def test_a_few_kills_lose_and_repeat_nothing():
    done = chaos("--kills", "10")

    assert done.returncode == 0, done.stdout
    assert "| Kills of a worker that held a run | 10 |" in done.stdout


def test_an_operator_who_lies_and_a_deleted_event_are_found():
    done = chaos("--kills", "1", "--plant", "lying-operator", "--plant", "lost-event")

    assert done.returncode == 1
    assert re.search("was repeated: the bank|is missing: the run went on", done.stdout)
    assert "was committed, and is now missing" in done.stdout
    assert "verify fails" in done.stdout


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({}, None),
        ({("notify", "d"): [""]}, None),
        ({("notify", "d"): ["", ""]}, "notify d was repeated"),
        ({("register", "c"): ["key", "another"]}, "register c was repeated"),
        ({("pay", "b"): []}, "pay b is missing"),
        ({("pay", "e"): [""]}, "pay e was booked, and no recorded reply asks for it"),
    ],
)
def test_the_books_of_a_run_that_waits_at_its_third_step(changes, fault):
    found = [text.partition(":")[0] for text in wrong_effects(PLAN, 3, BOOKS | changes)]

    assert found == ([fault] if fault else [])
