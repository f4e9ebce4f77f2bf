"""The command that searches the record."""

import click

from access.actors import command_line_actor
from agentops.cli.output import json_option, note, print_json, say, wants_json
from agentops.presenting.searching import hit_json
from evidence.search import indexing
from runs.searching import PAGE_HITS
from runs.searching import search as search_record
from runs.views.hits import Hit


@click.command()
@click.argument("text")
@click.option("--run", "run_id", default="", metavar="RUN", help="Only this run, with what it inherited.")
@click.option("--inside-words", is_flag=True, help="Also match part of a word. Slower.")
@click.option("--limit", type=click.IntRange(1, 100_000), default=PAGE_HITS, show_default=True)
@click.option("--index", is_flag=True, help="First bring the index up to date, as a worker does.")
@json_option
def search(text: str, run_id: str, inside_words: bool, limit: int, index: bool) -> None:
    actor = command_line_actor()
    if index:
        indexing.catch_up()
    hits: list[Hit] = []
    before = ""
    # A page stops at a bound on its reading; a command can afford to go on.
    while len(hits) < limit:
        wanted = min(limit - len(hits), 10 * PAGE_HITS)
        results = search_record(actor, text, run_id, inside_words=inside_words, before=before, limit=wanted)
        hits += results.hits
        for ref in results.damaged:
            note(f"Evidence {ref} is damaged and could not be searched.")
        if not (before := results.more):
            break
    if wants_json():
        print_json([hit_json(hit) for hit in hits])
    else:
        for hit in hits:
            _print(hit)
    if before:
        note("Older events may match too; raise --limit to see them.")
    elif not hits:
        note("No matches.")


def _print(hit: Hit) -> None:
    what = " ".join(filter(None, (hit.label, hit.tool))) + " (stand-in model)" * hit.run.stand_in
    where = f"{hit.span.ref} {hit.span.start}-{hit.span.end}"
    say(f"{hit.run.uid}  step {hit.event.step}  event {hit.event.seq}  {what}  {where}")
    say(f"  {hit.before}{hit.matched}{hit.after}")
