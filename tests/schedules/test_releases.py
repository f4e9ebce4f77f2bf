"""Promoting and reverting versions, which schedules follow."""

import pytest

from access.errors import BadInput, Conflict, NotFound
from runs import actions
from runs.agents import versions


def test_new_runs_follow_the_current_version_and_begun_ones_stay(office):
    def started():
        return actions.start_run(office.actor, "clerk", "Go.").agent_version

    actor = office.actor
    with pytest.raises(Conflict, match="none to go back to"):
        versions.revert(actor, "clerk", "Why not.")
    office.deploy("# Two", promote=False, reason="To try.")
    office.deploy("# Three", promote=False)
    assert started() == 1
    assert [versions.promote(actor, "clerk", 3, "Tried.")[1] for _ in range(2)] == [True, False]
    assert started() == 3
    assert [versions.revert(actor, "clerk", "It loops.")[1] for _ in range(2)] == [True, False]
    assert started() == 1
    assert [run.agent_version for run in office.runs()] == [1, 3, 1]
    office.deploy("# Two")
    office.deploy("# Two")
    assert list(versions.history(actor, "clerk").reverse().values_list("action", "subject", "reason")) == [
        ("version.deployed", "clerk v1", ""),
        ("version.staged", "clerk v2", "To try."),
        ("version.staged", "clerk v3", ""),
        ("version.promoted", "clerk v3", "Tried."),
        ("version.reverted", "clerk v1", "It loops."),
        ("version.promoted", "clerk v2", ""),
    ]
    with pytest.raises(BadInput, match="Give a reason"):
        versions.promote(actor, "clerk", 1, " ")
    with pytest.raises(NotFound, match="no version 9"):
        versions.promote(actor, "clerk", 9, "Why not.")


def test_a_first_version_is_always_current_and_has_a_history_of_its_own(office):
    version = office.deploy('name = "cl.rk"', promote=False)
    assert versions.find_version(office.actor.workspace, "cl.rk") == version
    assert [entry.subject for entry in versions.history(office.actor, "cl.rk")] == ["cl.rk v1"]
