"""Commands that trace: evidence both ways, a call's arguments, effects, and a forgotten fact."""

import re
from dataclasses import asdict
from datetime import datetime

import click

from access import audit
from access.actors import command_line_actor
from agentops.cli.options import EVENT, filled, run_argument
from agentops.cli.output import json_option, note, paragraphs, print_bytes, report, section, table, wants_json
from compaction.messages import Span
from runs.insights import effect_export
from runs.insights.chain import FindingLink, Source, chain_of
from runs.insights.effect_rows import Effect
from runs.insights.effects import FILTER_OUTCOMES, PAGE_EFFECTS, EffectFilter, Search
from runs.insights.forgetting import why_forgotten
from runs.insights.matching import Range
from runs.insights.origins import ValueOrigin, argument_origins
from runs.insights.resting import resting_on
from runs.views.excerpts import one_line

_DAY = click.DateTime(["%Y-%m-%d"])
_NOT_PLACED = {"nowhere": "nowhere: made up", "unknown": "not found in what was read", "too_long": "too long to seek"}
_RANGE_SEEN = {"all": "; the range was in it", "part": "; part of the range was in it", "none": "; the range was not"}


def _range(text: str) -> Range:
    if not (found := re.fullmatch("([0-9]{1,9})-([0-9]{1,9})", text)):
        raise ValueError("a range is START-END, in bytes.")
    return int(found[1]), int(found[2])


def _span(span: Span) -> str:
    return f"{span.ref} {span.start}-{span.end}"


@click.command()
@click.argument("ref")
@click.option("--range", "marked", type=_range, metavar="START-END", help="Only these bytes of it.")
@click.option("--via", default="", metavar="RUN:EVENT[:FIGURE]", help="The finding that led here.")
@json_option
def trace(ref: str, marked: Range | None, via: str) -> None:
    actor = command_line_actor()
    chain, resting = chain_of(actor, ref, marked, via), resting_on(actor, ref, marked)
    dependents = [
        f"{it.title}{f' ({it.status})' * bool(it.status)}, {it.run} event {it.seq}  {it.text}".strip()
        for it in resting.dependents
    ]
    text = paragraphs(
        chain.via_problem,
        section(f"Finding {chain.finding.name}", _finding_lines(chain.finding)) if chain.finding else "",
        section("Source", _source_lines(chain.source)) if chain.source else "No run brought it in.",
        section("Rests on it", dependents) or "Nothing rests on it.",
        "There may be more; only the newest are listed." if resting.cut else "",
    )
    report({**vars(chain), **vars(resting)}, text)


def _finding_lines(finding: FindingLink) -> list[str]:
    lines = [finding.claim, finding.status + f"; decided by {finding.decided_by}" * bool(finding.decided_by)]
    return lines + [
        f"{it.name} = {it.shown}: {_span(it.source) if it.source else it.formula}" for it in finding.figures
    ]


def _source_lines(source: Source) -> list[str]:
    when = f", {source.at:%Y-%m-%d %H:%M:%S} UTC" if source.at else ""
    lines = [f"{source.what}: {source.run}, step {source.step}, event {source.seq}{when}"]
    if source.rolled_back:
        lines.append("A rollback has left this step behind.")
    if (sight := source.sight) and source.at:
        lines.append(
            f"The prompt got {'a preview' if sight.trimmed else 'all of it'}{_RANGE_SEEN.get(sight.range, '')}."
        )
        lines += [f"A look-up read the range at event {sight.looked_up}."] if sight.looked_up else []
    if call := source.call:
        lines.append(f"{call.tool} {one_line(call.arguments.text, 600) if call.arguments else ''}")
        if call.approval:
            lines.append(f"{'Approved' if call.approval.approved else 'Rejected'} by {call.approval.by}.")
    return [*lines, f"{'Started' if source.at else 'Imported'} by {source.starter.words}."]


@click.command()
@run_argument
@click.argument("seq", metavar="EVENT", type=EVENT)
@json_option
def origins(run_id: str, seq: int) -> None:
    """Say where each argument of a call first appeared. EVENT is the call's start or its result."""
    found = argument_origins(command_line_actor(), run_id, seq)
    rows = [
        ["ARGUMENT", "VALUE", "FIRST APPEARED"],
        *([v.name, one_line(v.value, 40), _where(v)] for v in found.values),
    ]
    empty = f"The arguments are {found.loss}." if found.loss else "The call has no value to look for."
    more = "Only its first values were looked for." if found.more_values else ""
    report(found, paragraphs(table(rows) if found.values else empty, found.coverage.gaps, more))


def _where(value: ValueOrigin) -> str:
    place = value.place
    return f"in {place.what}, event {place.seq}: {_span(place.span)}" if place else _NOT_PLACED[value.origin]


@click.command()
@click.argument("words", nargs=-1)
@click.option("--tool", type=filled, metavar="NAME")
@click.option("--agent", type=filled, metavar="NAME")
@click.option("--person", type=filled, metavar="NAME", help="Who started the run, or decided on the call.")
@click.option("--outcome", type=click.Choice(list(FILTER_OUTCOMES)))
@click.option("--since", type=_DAY, help="The first day, in UTC.")
@click.option("--until", type=_DAY, help="The last day, in UTC.")
@click.option("--before", type=EVENT, metavar="N", help="Go on from where a listing stopped.")
@click.option("--limit", type=click.IntRange(1, 1000), default=PAGE_EFFECTS, show_default=True)
@click.option("--export", type=click.Choice(["csv", "json"]), help="Write every match, with no limit.")
@json_option
def effects(
    words: tuple[str, ...],
    since: datetime | None,
    until: datetime | None,
    before: int | None,
    limit: int,
    export: str | None,
    **named: str | None,
) -> None:
    """List effects across runs, newest first. Each of WORDS must be in the arguments, result or attachment."""
    if export == "csv" and wants_json():
        raise click.UsageError("Give --export csv or --json, and not both.")
    phrases = " ".join(f'"{word}"' if '"' not in word else word for word in words)
    given = {name: value or "" for name, value in named.items()}
    wanted = EffectFilter(
        phrases, **given, since=since.date() if since else None, until=until.date() if until else None
    )
    search = Search(command_line_actor(), wanted)
    if export:
        audit.record_export(command_line_actor(), "effects", f"effects as {export}")
        print_bytes((effect_export.as_csv if export == "csv" else effect_export.as_json)(search.every()))
    else:
        page = search.page(before, limit)
        stopped = f"The search stopped after {page.examined:,} effects. " * page.stopped_early
        more = f"{stopped}For older ones, add --before {page.older}." if page.older else ""
        text = paragraphs(*map(_effect_text, page.effects)) or "No effect matches."
        listed = [effect_export.effect_json(effect) for effect in page.effects]
        report({**vars(page), "effects": listed}, paragraphs(text, more))
    if search.unread:
        note(f"Effects that did not match, but have a text that could not be searched in full: {search.unread:,}.")


def _effect_text(effect: Effect) -> str:
    outcome, approval = effect.outcome_words + ", rolled back" * effect.rolled_back, effect.approval
    lines = [
        f"{effect.tool} {one_line(effect.arguments.text or effect.arguments.loss) if effect.arguments else ''}",
        f"{effect.run.agent_name} v{effect.version}, started by {effect.starter.words}",
        f"Ordered by {effect.ordered_by}, to undo an effect" if effect.ordered_by else "",
        f"Said: {one_line(said)}" if (said := effect.said.text or effect.reasoning.text) else "",
        f"{'Approved' if approval.approved else 'Rejected'} by {approval.by}" if approval else "",
        f"Their reason: {approval.reason}" if approval and approval.reason else "",
        f"Result: {one_line(effect.result.text or effect.result.loss)}" if effect.result else "",
        f"Changed: {effect.attached.gist}" if effect.attached and effect.attached.gist else "",
    ]
    return section(f"{effect.at:%Y-%m-%d %H:%M:%S} UTC, {effect.run.uid} event {effect.seq}, {outcome}", lines)


@click.command()
@run_argument
@click.argument("step", type=EVENT)
@click.argument("fact")
@json_option
def why(run_id: str, step: int, fact: str) -> None:
    """Say why a step did not act on FACT, which is matched as text and not by its meaning."""
    found = why_forgotten(command_line_actor(), run_id, step, fact)
    lines = []
    if place := found.first_seen:
        lines.append(f"First seen in {place.what}, step {place.step}: {_span(place.span)}")
    lines += [f"In the requests of steps {first} to {last}" for first, last in found.life.requests]
    lines += [f"Left at event {it.seq} ({it.cause}): {it.treatment}, {it.reason}" for it in found.life.departures]
    lines += [f"Followed only through events {found.followed[0]} to {found.followed[1]}"] if found.followed else []
    blame = f" See event {found.responsible}." if found.responsible else ""
    text = paragraphs(f"{found.title}. {found.meaning}{blame}", section("Its life", lines), found.coverage.gaps)
    report({**asdict(found), "title": found.title, "meaning": found.meaning}, text)
