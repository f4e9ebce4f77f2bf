"""Commands that read the record."""

import base64
import typing

import click

from access import audit
from access.actors import Actor, command_line_actor
from access.errors import NotFound
from agentops.cli.guidance import next_command
from agentops.cli.output import json_option, note, paragraphs, print_bytes, print_json, report, say, table, wants_json
from agentops.presenting.runs import event_json, run_detail, run_json
from compaction.messages import as_text
from evidence.reading import heads, open_evidence
from runs.describing import counted, describe, dollars
from runs.finding import RunFilter, find_run, list_runs
from runs.models import FORK, SUBTASK, Run
from runs.record.events import Event, Status
from runs.record.prompts import request_at_step
from runs.record.reading import MAX_SEQ, events_between, load_state
from runs.situation import describe_cause, situation, why_stopped

STAND_IN_LABEL = "stand-in model"
_TITLE_CHARACTERS = 60
_WORK = ("step", "tool call", "compaction")
_MOST_RELATIVES = 50


@click.command("list")
@click.option("--status", "statuses", multiple=True, type=click.Choice(typing.get_args(Status)))
@click.option("--agent", default="")
@click.option("--evaluation", default="", metavar="ID", help="Only its runs, which are otherwise left out.")
@click.option("--limit", type=click.IntRange(1, MAX_SEQ), help="Only this many of the newest.")
@json_option
def list_(statuses: tuple[str, ...], agent: str, evaluation: str, limit: int | None) -> None:
    actor = command_line_actor()
    wanted = RunFilter(statuses, agent, evaluation=evaluation)
    print_runs(actor, list(list_runs(actor, wanted).select_related("origin")[:limit]))


def print_runs(actor: Actor, runs: list[Run]) -> None:
    if wants_json():
        print_json([run_json(run) for run in runs])
        return
    if not runs:
        note("No runs.")
        return
    titles = heads(actor, [run.title_ref for run in runs], 4 * _TITLE_CHARACTERS)
    rows = [["RUN", "STATUS", "AGENT", "STEPS", "COST", "STARTED (UTC)", "GOAL"]]
    for run in runs:
        title = " ".join(as_text(titles.get(run.title_ref, b"")).split())[:_TITLE_CHARACTERS]
        agent = (run.agent_name or "-") + (f"/{run.subtask}" if run.subtask else "")
        agent += f" ({STAND_IN_LABEL})" if run.stand_in else ""
        rows.append([run.uid, run.status, agent, str(run.steps), _cost(run), f"{run.created_at:%Y-%m-%d %H:%M}", title])
    say(table(rows))


def _cost(run: Run) -> str:
    if run.status == "imported" and not run.through:
        return "not in the file" if run.cost_usd is None else dollars(run.cost_usd)
    return dollars(run.cost_usd) + (" (estimated)" if run.estimated and run.cost_usd is not None else "")


@click.command()
@click.argument("run_id", metavar="RUN")
@json_option
def show(run_id: str) -> None:
    actor = command_line_actor()
    print_run(actor, find_run(actor, run_id))


def print_run(actor: Actor, run: Run, **more: object) -> None:
    """`more` adds keys to its JSON."""
    state = load_state(run)
    standing = situation(actor, run, state)
    why = why_stopped(state, standing)
    detail = run_detail(run, state, why)
    offspring = list(run.offspring.select_related("origin").order_by("pk"))
    following = next_command(run, state, standing)
    tokens = f"{run.input_tokens:,} in ({run.cached_tokens:,} cached), {run.output_tokens:,} out"
    rows = [
        ["Run", run.uid],
        ["Status", run.status],
        ["Why", why],
        ["Agent", f"{run.agent_name} v{run.agent_version}" if run.agent_name else ""],
        ["Label", detail["label"] if run.label else ""],
        ["Origin", _origin(run)],
        ["Effects", "stubbed: only tools that read are really called" if run.stubs_effects else ""],
        ["Evaluation", run.evaluation],
        ["Model", run.model + (f" ({STAND_IN_LABEL})" if run.stand_in else "")],
        ["Hours", "off-peak only" if state.off_peak else ""],
        ["Work", ", ".join(map(counted, (run.steps, run.tool_calls, run.compactions), _WORK))],
        ["Tokens", tokens + (" (estimated)" if run.estimated else "")],
        ["Priced part", dollars(state.priced_usd) if state.unpriced and state.priced_usd else ""],
        ["Cost", _cost(run) + (" at DeepSeek's prices; nothing was charged" if run.stand_in and run.cost_usd else "")],
        *([child.relation.capitalize(), _relative(child)] for child in offspring[-_MOST_RELATIVES:]),
        ["Next", following],
    ]
    text = paragraphs(table([row for row in rows if row[1]]), detail["answer"], as_text(bytes(detail["result"] or b"")))
    report({**detail, "next": following or None, **more}, text)


def _origin(run: Run) -> str:
    if run.origin is None:
        return ""
    if run.relation == SUBTASK:
        return f"subtask {run.subtask} of {run.origin.uid}" if run.subtask else f"subtask of {run.origin.uid}"
    if run.relation == FORK:
        return f"fork of {run.origin.uid} at event {run.origin_seq}"
    return f"version {run.revision} of the goal, after {run.origin.uid}"


def _relative(child: Run) -> str:
    name = f" ({child.subtask})" if child.subtask else ""
    return f"{child.uid}{name}, {child.status}" + (f": {describe_cause(child.cause)}" if child.cause else "")


def event_line(event: Event) -> str:
    return f"{event.seq:>6}  step {event.step:<4} {event.kind:<17} {event.evidence or '':<15}  {describe(event)}"


@click.command()
@click.argument("run_id", metavar="RUN")
@click.option("--after", type=click.IntRange(0, MAX_SEQ), default=0, help="Only events after this number.")
@json_option
def events(run_id: str, after: int) -> None:
    found = events_between(find_run(command_line_actor(), run_id), after)
    if wants_json():
        print_json([event_json(event) for event in found])
    else:
        for event in found:
            say(event_line(event))


@click.command()
@click.argument("ref")
@json_option
def evidence(ref: str) -> None:
    """Print the original bytes of a reference. On a terminal, control characters are shown as escapes."""
    original = open_evidence(command_line_actor(), ref)
    if original.evidence.erased:
        raise NotFound(f"Evidence {ref} has been erased.")
    audit.record_export(command_line_actor(), "evidence", ref)
    if wants_json():
        content = base64.b64encode(original.read()).decode()
        print_json({"ref": ref, "size": original.size, "media_type": original.evidence.media_type, "base64": content})
    else:
        print_bytes(original.chunks())


@click.command()
@click.argument("run_id", metavar="RUN")
@click.argument("step", type=click.IntRange(max=MAX_SEQ))
@json_option
def prompt(run_id: str, step: int) -> None:
    request = request_at_step(find_run(command_line_actor(), run_id), step)
    if request.exact is None:
        note("This run was imported: the request is reconstructed from its messages, and may not be what was sent.")
    elif not request.exact:
        note("This differs from what was sent: evidence in it has been erased or changed.")
    audit.record_export(command_line_actor(), "prompt", f"{run_id}, step-{step}")
    print_bytes([request.body])
