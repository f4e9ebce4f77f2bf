"""The command that replays runs under other policies."""

import click

from access.actors import command_line_actor
from agentops.cli.output import json_option, note, paragraphs, progress, report, section, table
from agentops.presenting.replays import comparison_json
from runs.describing import counted, dollars
from runs.finding import RunFilter, list_runs
from runs.insights.replays import comparing
from runs.insights.replays.comparing import CAVEAT, USUAL_MODEL, Comparison, Outcome
from runs.models import SUBTASK

_LOSSES_SHOWN = 3


@click.command()
@click.argument("run_ids", metavar="RUN...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every run of the workspace, in place of RUN.")
@click.option("--agent", default="", metavar="NAME", help="Every run of this agent, in place of RUN.")
@click.option("--policy", "policies", multiple=True, help="A name or module:Class; all five if none is given.")
@click.option("--budget", "budgets", multiple=True, type=int, help="In tokens; each run's own if none is given.")
@click.option("--model", "models", multiple=True, help="Use its peak price, in place of what was billed.")
@click.option("--off-peak", is_flag=True, help="Use the off-peak price of each --model.")
@click.option("--effect", "effects", multiple=True, metavar="TOOL", help="A tool of imported runs that has an effect.")
@json_option
def compare(
    run_ids: tuple[str, ...],
    everything: bool,
    agent: str,
    policies: tuple[str, ...],
    budgets: tuple[int, ...],
    models: tuple[str, ...],
    off_peak: bool,
    effects: tuple[str, ...],
) -> None:
    """Replay runs under each combination of policy, budget and price, with no model call. Repeat an option for more."""
    actor = command_line_actor()
    if bool(run_ids) + everything + bool(agent) != 1:
        raise click.UsageError("Give the ids of runs, or --agent, or --all, and only one of them.")
    wanted = comparing.variants(policies, budgets, models, off_peak, any_code=True)
    listed = (
        list_runs(actor, RunFilter(agent=agent, evaluation="")).exclude(relation=SUBTASK).exclude(status="importing")
    )
    runs = comparing.chosen_runs(actor, run_ids or listed.values_list("uid", flat=True))
    found = comparing.compare(runs, wanted, effects, progress("Runs replayed"))
    for run, why in found.left_out:
        note(f"Warning: {run.uid} is left out of every total. {why}")
    if found.unpriced:
        note(f"Warning: there is no price for {', '.join(found.unpriced)}, so that of {USUAL_MODEL} is used.")
    report(comparison_json(found), _in_words(found))


def _in_words(found: Comparison) -> str:
    heading = ["POLICY", "COST", "READS", "PEAK", "INPUT", "CACHED", "COMPACTIONS", "IN PROMPT", "ONE READ", "LOST"]
    steps, recorded = sum(run.steps for run in found.runs), found.recorded_usd
    really = "" if recorded is None else f" As recorded, they cost {dollars(recorded)}."
    stand_in = " Some used the stand-in model." * any(run.stand_in for run in found.runs)
    lost = [
        f"{outcome.variant.label}: {one.subject} “{one.words}” at step {one.step} of {run.uid}"
        for outcome in found.outcomes
        for run, one in outcome.absences[:_LOSSES_SHOWN]
        if one.where == "lost"
    ]
    return paragraphs(
        f"{counted(len(found.runs), 'run')}, {counted(steps, 'step')}.{really}{stand_in}",
        table([heading, *(_row(outcome) for outcome in found.outcomes if not outcome.problem)]),
        section("Cannot run", (f"{one.variant.label}: {one.problem}" for one in found.outcomes if one.problem)),
        section("Some of what was lost", lost),
        CAVEAT,
    )


def _row(outcome: Outcome) -> list[str]:
    tally, usage, probes = outcome.tally, outcome.tally.usage, outcome.tally.found()
    return [
        *(outcome.variant.label, dollars(tally.cost_usd), dollars(outcome.read_cost_usd)),
        *(
            f"{tally.peak_tokens:,}",
            f"{usage.input_tokens:,}",
            f"{usage.cached_tokens / (usage.input_tokens or 1):.1%}",
        ),
        *(f"{tally.compactions:,}", *(f"{count / sum(probes):.1%}" if sum(probes) else "-" for count in probes)),
    ]
