"""The fault runs in a short form, on one stack, and that their checks can fail."""

import signal
from functools import partial

from benchmarks.faults import harms
from benchmarks.faults.sites import open_site
from benchmarks.faults.trial import PLANTS, run_trial

SHORT = {
    "redis": harms.lose_redis,
    "postgres": partial(harms.restart_postgres, signal.SIGQUIT, 0.5),
    "frozen-tool": harms.freeze_in_a_tool,
    "frozen-commit": harms.freeze_in_a_commit,
    "provider": partial(harms.refuse_requests, 2),
}


def in_turn(load):
    for harm in SHORT.values():
        harm(load)


def test_runs_go_on_through_one_fault_after_another_and_planted_flaws_are_found():
    with open_site(embedded=False, small=set(), lease_seconds=2) as site:
        findings = run_trial(site, in_turn, runs=2)
        assert findings.violations == []
        assert findings.figures["Late results"] > 0
        assert findings.figures["Failed requests"] > 0

        found = "\n".join(run_trial(site, lambda load: None, runs=1, planted=PLANTS).violations)
    for words in ("is now missing", "verify fails", "was repeated", "it is paused", "a process ended"):
        assert words in found
