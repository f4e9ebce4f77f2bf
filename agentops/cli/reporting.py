"""Commands for a run's deliverable."""

from pathlib import Path
from typing import BinaryIO

import click

from access import audit
from access.actors import command_line_actor
from access.errors import BadInput
from agentops.cli.options import EVENT, run_argument
from agentops.cli.output import json_option, note, paragraphs, print_bytes, print_json, report, table, wants_json
from agentops.presenting.review import Doubts, deliverable_json, doubts_json, version_json
from agentops.web.report_export import export_html, file_name
from runs.agents.text import decode_text
from runs.describing import counted
from runs.record.casebook import Version
from runs.review import deliverables
from runs.review.deliverables import find_version
from runs.review.drafting import MAX_CHARACTERS
from runs.views.reviewing.case import Case, open_case
from runs.views.reviewing.changes import changes_between

# The longest deliverable in UTF-32, with Windows line ends.
_MAX_FILE_BYTES = 8 * MAX_CHARACTERS
_CHANGE_MARKS = {"same": "{}", "removed": "[-{}-]", "added": "{{+{}+}}"}


@click.group()
@json_option
def deliverable() -> None:
    """Print, compare, edit and export a run's deliverable."""


def _doubts(case: Case, version: Version) -> Doubts:
    """Warns of them too."""
    doubts = doubts_json(case, version)
    if doubts["unsourced"]:
        note(f"Numbers with no source: {'; '.join(doubts['unsourced'])}")
    if doubts["unsound"]:
        note(f"Cited, and no longer standing as written: {'; '.join(doubts['unsound'])}")
    return doubts


@deliverable.command()
@run_argument
@click.option("--version", "number", type=EVENT, metavar="N", help="An earlier version.")
@json_option
def show(run_id: str, number: int | None) -> None:
    """Print its Markdown. Numbers with no source are listed on standard error."""
    case = open_case(command_line_actor(), run_id)
    version = find_version(case.book, number)
    _doubts(case, version)
    if wants_json():
        print_json(deliverable_json(case, version))
    else:
        print_bytes([version.text.encode()])


@deliverable.command()
@run_argument
@json_option
def versions(run_id: str) -> None:
    """List its versions."""
    case = open_case(command_line_actor(), run_id)
    found = [version_json(case, version) for version in case.book.versions]
    rows = [[str(v["version"]), v["by"], f"{v['at']:%Y-%m-%d %H:%M}", "accepted" * v["accepted"]] for v in found]
    report(found, table([["VERSION", "BY", "WRITTEN (UTC)", ""], *rows]) if rows else "No deliverable yet.")


@deliverable.command()
@run_argument
@click.option("--old", type=EVENT, metavar="N", help="By default, the version before the new one.")
@click.option("--new", type=EVENT, metavar="N", help="By default, the current version.")
@json_option
def diff(run_id: str, old: int | None, new: int | None) -> None:
    """Print the lines that differ between two versions, with words [-removed-] and {+added+}."""
    book = open_case(command_line_actor(), run_id).book
    after = find_version(book, new)
    before = deliverables.version_before(book, after, old)
    changes = changes_between(before.text, after.text)
    shown = [
        f"@@ {change.section}\n" * bool(change.section)
        + "".join(_CHANGE_MARKS[kind].format(text) for kind, text in change.pieces)
        for change in changes
    ]
    words = paragraphs(f"From version {before.number} to {after.number}:", *(shown or ["The words are the same."]))
    report({"old": before.number, "new": after.number, "changes": changes}, words)


@deliverable.command()
@run_argument
@click.argument("file", type=click.File("rb"))
@click.option("--base", type=EVENT, metavar="N", required=True, help="The version that you began from.")
@json_option
def edit(run_id: str, file: BinaryIO, base: int) -> None:
    """Save a Markdown file (- for standard input) as the next version, unless there is a later one than --base."""
    if len(content := file.read(_MAX_FILE_BYTES + 1)) > _MAX_FILE_BYTES:
        raise BadInput(f"The file is too large: a deliverable has at most {MAX_CHARACTERS:,} characters.")
    actor = command_line_actor()
    deliverables.edit(actor, run_id, base, decode_text(Path(getattr(file, "name", "-")), content))
    case = open_case(actor, run_id)
    version = find_version(case.book)
    said = f"Saved as version {version.number}." if version.number != base else "That changes nothing."
    report({**version_json(case, version), **_doubts(case, version)}, said)


@deliverable.command()
@run_argument
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="A file to write or replace.")
@json_option
def export(run_id: str, output: Path | None) -> None:
    """Write the accepted version as one HTML file, by default named after its title and period."""
    case = open_case(command_line_actor(), run_id)
    content, path = export_html(case), output or Path(file_name(case))
    audit.record_export(command_line_actor(), "report", run_id)
    try:
        # Only a file that the person has named is replaced.
        with path.open("wb" if output else "xb") as file:
            file.write(content)
    except OSError as error:
        raise BadInput(f"{path} cannot be written: {error.strerror}. Name a file with --output.") from None
    report({"path": str(path), "bytes": len(content)}, f"Wrote {path}.")


@click.command()
@run_argument
@click.option("--on", "anchored", nargs=2, multiple=True, metavar="WORDS COMMENT", help="May be repeated.")
@click.option("--comment", default="", help="A comment on the whole deliverable.")
@json_option
def review(run_id: str, anchored: tuple[tuple[str, str], ...], comment: str) -> None:
    """Send comments on the current version as one review, which wakes the run. WORDS must occur in it once."""
    actor = command_line_actor()
    case = open_case(actor, run_id)
    version = find_version(case.book)
    remarks = [(text, *_place(version, words)) for words, text in anchored]
    deliverables.review_at_once(actor, run_id, version.number, remarks, comment)
    sent = [one.name for one in open_case(actor, run_id).book.comments[len(case.book.comments) :]]
    report({"version": version.number, "comments": sent}, f"Sent {counted(len(sent), 'comment')} to the agent.")


def _place(version: Version, words: str) -> tuple[int, int]:
    content, wanted = version.text.encode(), words.encode(errors="replace")
    if not wanted or (count := content.count(wanted)) == 0:
        raise BadInput(f"Version {version.number} does not hold {words!r:.80}. Copy the words from its Markdown.")
    if count > 1:
        raise BadInput(f"Version {version.number} holds {words!r:.80} {count} times. Give more of the words around.")
    return content.index(wanted), content.index(wanted) + len(wanted)


@click.command()
@run_argument
@click.argument("version", type=EVENT)
@click.option("--note", "remark", default="", help="Frozen with it.")
@json_option
def accept(run_id: str, version: int, remark: str) -> None:
    """Accept and freeze that version of the deliverable, with the undecided findings that it cites."""
    actor = command_line_actor()
    deliverables.accept(actor, run_id, version, remark)
    case = open_case(actor, run_id)
    accepted = find_version(case.book)
    report({**version_json(case, accepted), **_doubts(case, accepted)}, f"Version {version} is accepted.")
