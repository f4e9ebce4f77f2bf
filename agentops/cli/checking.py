"""Commands that check the record and the set-up."""

import sys
from dataclasses import asdict
from itertools import chain

import click
from django.conf import settings
from django.db import connection

from access.actors import command_line_actor
from agentops.cli.options import run_argument
from agentops.cli.output import json_option, print_json, progress, report, say, wants_json
from runs.describing import counted
from runs.engine.counting import vocabulary_file
from runs.engine.endpoints import DEFAULT, STAND_IN
from runs.operating import drill as drilling


@click.command()
@run_argument
@json_option
def drill(run_id: str) -> None:
    """Rebuild the working set from each of a run's checkpoints, calling nothing. Exits with 1 if any fails."""
    done = drilling.drill(command_line_actor(), run_id, progress("Events"))
    lines = [f"Event {failure.seq} ({failure.reason}): {failure.problem}" for failure in done.failures]
    verdict = f"{len(done.failures):,} failed" if done.failures else "none failed"
    lines.append(f"Tried {counted(done.checkpoints, 'checkpoint')}: {verdict}.")
    failures = [asdict(failure) for failure in done.failures]
    report({"ok": not failures, "run": run_id, "checkpoints": done.checkpoints, "failures": failures}, "\n".join(lines))
    sys.exit(1 if failures else 0)


@click.command()
@click.option("--model", default="deepseek-flash", show_default=True)
@click.option("--stand-in", is_flag=True, help="Try the scripted stand-in model.")
@json_option
def doctor(model: str, stand_in: bool) -> None:
    """Try the endpoint, in two or three small requests: key, model, a tool call with thinking, a cache hit."""
    from runs.engine.diagnosis import Finding, diagnose

    vocabulary = vocabulary_file()
    counting = f"tiktoken, with {vocabulary}" if vocabulary else "an estimate (`agentops vocabulary` makes it closer)"
    local = [
        Finding("home", "ok", f"{settings.AGENTOPS_HOME}, with the record in {connection.display_name}."),
        Finding("tokens", "ok", f"New text is counted by {counting}."),
    ]
    findings = []
    for finding in chain(local, diagnose(STAND_IN if stand_in else DEFAULT, model)):
        findings.append(finding)
        if not wants_json():
            say(f"{finding.verdict:<8} {finding.check:<11} {finding.detail}")
    healthy = all(finding.verdict != "failed" for finding in findings)
    if wants_json():
        print_json({"ok": healthy, "checks": [asdict(finding) for finding in findings]})
    sys.exit(0 if healthy else 1)
