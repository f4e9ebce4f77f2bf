"""Commands for findings, metric definitions and a checkpoint's export."""

import click
import msgspec

from access import audit
from access.actors import command_line_actor
from agentops.cli.options import EVENT, filled, run_argument
from agentops.cli.output import json_option, paragraphs, print_bytes, print_json, report, section, table, wants_json
from agentops.presenting.review import finding_json
from runs.record import events as e
from runs.record.casebook import Finding, names
from runs.review import findings as deciding
from runs.review.checkpoint_export import export_checkpoint
from runs.views.excerpts import one_line
from runs.views.reviewing import metrics
from runs.views.reviewing.cards import Card
from runs.views.reviewing.case import Case, open_case
from runs.views.reviewing.links import Links


@click.command()
@run_argument
@click.argument("name", metavar="[FINDING]", required=False)
@json_option
def findings(run_id: str, name: str | None) -> None:
    """List a run's findings, or show one, such as F2, with its figures and sources."""
    case = open_case(command_line_actor(), run_id)
    if name is not None:
        _print_finding(case, deciding.find_finding(case.book, name))
        return
    found = case.book.findings
    rows = [[one.name, one.status, one.made.metric, one.text.confidence, one_line(one.claim, 100)] for one in found]
    listed = table([["FINDING", "STATUS", "METRIC", "CONFIDENCE", "CLAIM"], *rows]) if rows else "No findings."
    report([finding_json(case, one) for one in found] if wants_json() else None, listed)


def _print_finding(case: Case, finding: Finding) -> None:
    card, text, verdict = Card(case, finding, Links(case.run.uid)), finding.text, finding.verdict
    about = ", ".join(filter(None, [card.title, text.period, f"{text.confidence} confidence", finding.status]))
    figures = [f"{f.label}: {f.value}" + f" = {f.formula}, recomputed" * bool(f.formula) for f in card.figures]
    answers = [f"{one.finding.claim} Turned down by {by}: {one.verdict.reason}" for one, by in card.objections]
    words = paragraphs(
        f"{finding.name}: {about}\n{finding.claim}\n{text.explanation}",
        section("Figures", figures),
        section("Sources", [f"{span.ref}, bytes {span.start}-{span.end}" for span in finding.made.cited]),
        section("Definitions", [f"{name}, version {number}: {said}" for name, _, number, said in card.definitions]),
        section("It had to answer", [*answers, f"How it differs: {text.differs}"] if answers else []),
        section(f"Decided by {card.decided_by}", [verdict.reason or "Accepted.", verdict.source] if verdict else []),
    )
    report(finding_json(case, finding), words)


@click.command()
@run_argument
@click.argument("name", metavar="FINDING")
@click.argument("verdict", type=click.Choice(["accept", "reject", "correct"]))
@click.option("--reason", default="", help="Needed to reject or correct. The agent reads it, in later periods too.")
@click.option("--claim", default="", help="With correct: what the finding should say.")
@click.option("--source", default="", help="Where to look instead: words, a reference, or a link to a range.")
@click.option("--scope", type=click.Choice(["metric", "report"]), default="metric", show_default=True)
@json_option
def decide(
    run_id: str, name: str, verdict: deciding.Verdict, reason: str, claim: str, source: str, scope: e.Scope
) -> None:
    """Accept, reject or correct a finding, such as F2."""
    actor = command_line_actor()
    deciding.decide(actor, run_id, name, verdict, reason, correction=claim, source=source, scope=scope)
    case = open_case(actor, run_id)
    finding = deciding.find_finding(case.book, name)
    report(finding_json(case, finding), f"{finding.name} is {finding.status}.")


@click.command()
@click.argument("agent")
@click.argument("metric", required=False)
@click.option("--text", type=filled, help="The metric's new definition.")
@click.option("--reason", default="", help="Needed with --text. Kept with the new version.")
@click.option("--base", type=EVENT, metavar="N", help="Refuse if the current version is not this one.")
@click.option("--preview", is_flag=True, help="Only say what a correction would put out of date.")
@json_option
def define(agent: str, metric: str | None, text: str | None, reason: str, base: int | None, preview: bool) -> None:
    """Show an agent's metric definitions with their versions, or correct one."""
    if metric is None and (text or preview):
        raise click.UsageError("Name the metric. `agentops define AGENT` lists them.")
    if (reason or base) and not (text or preview):
        raise click.UsageError("Give the new definition with --text.")
    actor = command_line_actor()
    found = metrics.histories(actor, agent)
    if metric is not None:
        found = [metrics.find_history(found, metric)]
    if metric is None or not (text or preview):
        shown = [{"metric": one.name, "title": one.title, "versions": one.versions} for one in found]
        report(shown, paragraphs(*map(_history_text, found)) or "The agent has no metrics.")
        return
    (impacts, further), version = metrics.impacts(actor, agent, metric), found[0].versions[0].version
    heading = "A correction would put out of date"
    if text and not preview:
        before, version = version, deciding.correct_definition(actor, agent, metric, text, reason, base).version
        heading = f"Version {version} is now the definition. It puts out of date"
        if version == before:
            impacts, further, heading = [], 0, "The words are the same. That puts out of date"
    impacts = [one for one in impacts if one.findings or one.subtasks]
    outdated = [
        {
            "run": i.case.run.uid,
            "findings": [f.name for f in i.findings],
            "sections": i.sections,
            "subtasks": i.subtasks,
        }
        for i in impacts
    ]
    lines = [*map(_impact_text, impacts), *[f"whatever rests on it in {further:,} older open runs"] * bool(further)]
    value = {"metric": metric, "version": version, "outdated": outdated, "further_runs": further}
    report(value, section(heading, lines or ["nothing"]))


def _history_text(history: metrics.MetricHistory) -> str:
    lines = [
        f"Version {one.version}, {one.at:%Y-%m-%d}, by {one.by} ({one.reason or 'from the folder'}): {one.text}"
        for one in history.versions
    ]
    return section(f"{history.name} ({history.title})", lines)


def _impact_text(impact: metrics.Impact) -> str:
    redo = {
        "findings": names(impact.findings),
        "sections": ", ".join(impact.sections),
        "subtasks": ", ".join(impact.subtasks),
    }
    return f"{impact.case.run.uid}: " + "; ".join(f"{kind} {which}" for kind, which in redo.items() if which)


@click.command()
@run_argument
@click.option("--event", "seq", type=EVENT, help="As it stood at this event, such as a checkpoint's.")
@json_option
def checkpoint(run_id: str, seq: int | None) -> None:
    """Print a run's task state as JSON: its objective, findings, open questions and allowed next actions."""
    exported = export_checkpoint(command_line_actor(), run_id, seq)
    audit.record_export(command_line_actor(), "checkpoint", run_id)
    if wants_json():
        print_json(exported)
    else:
        print_bytes([msgspec.json.format(msgspec.json.encode(exported), indent=2), b"\n"])
