"""Commands that run and read evaluations."""

import shlex
import signal
import sys
import time
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import click

from access.actors import Actor, command_line_actor
from access.errors import BadInput
from agentops.cli.options import filled, quiet_option
from agentops.cli.output import json_option, note, paragraphs, report, section, table
from agentops.cli.reading import STAND_IN_LABEL
from agentops.demo.suites import task_file
from agentops.presenting.evaluations import HEADINGS, STAND_IN_CAVEAT, arm, shown
from runs.agents.definition import BUDGET_RANGE
from runs.agents.folder import MANIFEST, read_folder
from runs.agents.versions import deploy
from runs.describing import counted, dollars
from runs.engine.endpoints import STAND_IN
from runs.evaluating.finding import list_evaluations
from runs.evaluating.models import RUNNING, Evaluation, Trial
from runs.evaluating.parsing import MOST_REPEATS, agent_folder, read_task_set, spending_limit
from runs.evaluating.reporting import Failure, Report, listed, read_report
from runs.evaluating.running import advance, take_up
from runs.evaluating.starting import start_evaluation
from runs.evaluating.tasksets import REFERENCE, TaskSet
from runs.money.amounts import as_usd
from runs.record.reading import MAX_SEQ

_INTERRUPTED = 130
_MOST_FAILURES = 30
_WATCH_SECONDS = 1


def _usd(text: str) -> Decimal:
    try:
        return spending_limit(Decimal(text))
    except (ArithmeticError, ValueError):
        raise ValueError(f"{text!r} is not an amount from 0.000001 to a million, such as 7.50.") from None


@click.command("eval")
@click.argument("file", type=click.Path(path_type=Path), required=False)
@click.option("--tune", is_flag=True, help="Tighten one policy's budget until a check fails, then step back.")
@click.option("--policy", "policies", multiple=True, type=filled, metavar="NAME", help="In place of the file's.")
@click.option("--repeats", type=click.IntRange(1, MOST_REPEATS), help="In place of the file's.")
@click.option("--budget", "budget_tokens", type=click.IntRange(BUDGET_RANGE[0], BUDGET_RANGE[-1]), help="Likewise.")
@click.option("--spend", "spend_usd", type=_usd, metavar="USD", help="Likewise.")
@click.option("--version", type=click.IntRange(1, MAX_SEQ), metavar="N", help="Of a deployed agent, staged or not.")
@click.option("--stand-in", is_flag=True, help="Use the scripted model, even though there is a key.")
@click.option("--endpoint", type=filled, metavar="NAME", help="The one at AGENTOPS_ENDPOINT_<NAME>_URL.")
@click.option("--continue", "earlier", type=filled, metavar="ID", help="Go on with one that was killed or stalled.")
@quiet_option
@json_option
def eval_(file: Path | None, earlier: str | None, quiet: bool, **choices: Any) -> None:
    """Run a task set under each policy, within its spending limit. Exits with 0 only if it all ran and was accepted."""
    actor = command_line_actor()
    if earlier and not file and not any(choices.values()):
        evaluation = take_up(actor, earlier)
    elif file and not earlier:
        evaluation = _start(actor, task_file(file), **choices)
    else:
        raise click.UsageError("Give a task set, or else --continue ID alone: an evaluation's plan is fixed.")
    if not quiet:
        label = f" ({STAND_IN_LABEL})" * (evaluation.endpoint == STAND_IN)
        runs = counted(evaluation.trials.filter(outcome="").count(), "run")
        note(f"Evaluation {evaluation.uid}{label}: {runs} to go, within {dollars(as_usd(evaluation.limit))}.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # It is still running only while another process has its run.
        while advance(evaluation, on_trial=lambda trial: None if quiet else _tell(trial)).status == RUNNING:
            time.sleep(_WATCH_SECONDS)
    except KeyboardInterrupt:
        note(f"Stopped. `agentops eval --continue {evaluation.uid}` goes on from the record.")
        sys.exit(_INTERRUPTED)
    found = read_report(actor, evaluation.uid)
    report(found, report_text(found))
    sys.exit(0 if found.verdict == "passed" else 1)


def _start(
    actor: Actor, file: Path, tune: bool, version: int | None, stand_in: bool, endpoint: str | None, **changes: Any
) -> Evaluation:
    if stand_in and endpoint not in (None, STAND_IN):
        raise click.UsageError("Give --stand-in or --endpoint, and not both.")
    tasks = replace(read_task_set(file), **{name: value for name, value in changes.items() if value})
    if changes["policies"]:
        tasks = replace(tasks, policies=tuple(dict.fromkeys(tasks.policies)), judged=())
    agent, version = _agent(actor, file, tasks, version)
    endpoint = STAND_IN if stand_in else endpoint
    return start_evaluation(actor, tasks, agent=agent, version=version, endpoint=endpoint, tune=tune)


def _agent(actor: Actor, file: Path, tasks: TaskSet, version: int | None) -> tuple[str, int | None]:
    if (folder := agent_folder(file, tasks)) is None:
        if "/" in tasks.agent or "\\" in tasks.agent:
            raise BadInput(f"{file}: there is no {MANIFEST} in {file.parent / tasks.agent}.")
        return tasks.agent, version
    found = read_folder(folder)
    if version is None:
        version = deploy(actor, found, "For an evaluation.", promote=False)[0].number
    return found.definition.name, version


def _tell(trial: Trial) -> None:
    policy = arm(trial.policy, None if trial.policy == REFERENCE else trial.budget_tokens)
    note(f"  {trial.task_name}, {policy}, repeat {trial.repeat}: {trial.outcome}")


@click.command()
@click.argument("evaluation_id", metavar="[ID]", required=False)
@json_option
def evaluations(evaluation_id: str | None) -> None:
    actor = command_line_actor()
    if evaluation_id is not None:
        found = read_report(actor, evaluation_id)
        report(found, report_text(found))
        return
    every = listed(actor, list(list_evaluations(actor)))
    rows = [
        [
            *(it.id, f"{it.created_at:%Y-%m-%d %H:%M}", it.name, f"{it.agent} v{it.agent_version}", it.outcome),
            dollars(it.spent_usd) + f" ({STAND_IN_LABEL})" * it.stand_in,
        ]
        for it in every
    ]
    heading = ["ID", "STARTED (UTC)", "NAME", "AGENT", "STATUS", "SPENT"]
    report(every, table([heading, *rows]) if rows else "No evaluations yet. `agentops eval FILE` runs one.")


def report_text(found: Report) -> str:
    label = f" ({STAND_IN_LABEL})" * found.stand_in
    held = f", and {dollars(found.reserved_usd)} is set aside for requests with no bill" * bool(found.reserved_usd)
    policies = []
    for it in map(shown, found.policies):
        criteria = [f"{'met' if met else 'NOT MET'}: {words}" for words, met in it.criteria]
        title = it.title + " (the verdict rests on it)" * it.report.judged
        policies.append(section(title, [table([HEADINGS, *it.rows]), *criteria]))
    failures = list(map(_failure, found.failures[:_MOST_FAILURES]))
    if (more := len(found.failures) - len(failures)) > 0:
        failures.append(f"{more:,} more are in --json.")
    tuning = found.tuning
    return paragraphs(
        f"{found.name}: {found.agent} v{found.agent_version}{label}, evaluation {found.id}\n"
        f"It has spent {dollars(found.spent_usd)} of {dollars(found.limit_usd)}{held}.",
        *policies,
        section("Failed checks", failures),
        section(
            "Left out", [f"{it.task}, {it.policy}: {counted(it.runs, 'run')} {it.reason}" for it in found.left_out]
        ),
        found.method if policies else "",
        STAND_IN_CAVEAT if found.stand_in else "",
        tuning.advice if tuning else "",
        section("Put this in agent.toml", [tuning.agent_toml] if tuning else []),
        found.why + f" `agentops show {found.stopped_run}` says more." * bool(found.stopped_run),
        f"Acceptance: {found.verdict}{label}",
    )


def _failure(it: Failure) -> str:
    why = f"\n  agentops why {it.run} {it.step} {shlex.quote(it.fact)}" if it.fact else ""
    return f"{it.task}, {arm(it.policy, it.budget_tokens)}, {it.run}: {it.check}. {it.what}{why}"
