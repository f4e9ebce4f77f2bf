import sys
from pathlib import Path

import click

from access.actors import command_line_actor
from access.errors import BadInput
from agentops.cli.output import json_option, note, progress
from agentops.cli.reading import print_runs
from runs.audit.bundle import is_bundle
from runs.audit.importing import import_bundle
from runs.ingest.importing import import_transcript
from runs.ingest.reading import MAX_FILE_BYTES


@click.command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@json_option
def import_(files: tuple[Path, ...]) -> None:
    """Import transcripts as runs. A file that cannot be read is reported, and the others still import."""
    actor = command_line_actor()
    runs = []
    files_done = progress("Files")
    for done, path in enumerate(files, 1):
        try:
            if is_bundle(path):
                runs.append(import_bundle(actor, path))
                continue
            imported = import_transcript(actor, str(path), _read(path), progress(f"{path}, messages"))
        except BadInput as error:
            note(f"Error: {error}")
            continue
        runs.append(imported.run)
        for warning in imported.warnings:
            note(f"Warning: {path}: {warning}")
        if not imported.created:
            note(f"{path} was imported before, as {imported.run.uid}.")
        files_done(done, len(files))
    print_runs(actor, runs)
    sys.exit(0 if len(runs) == len(files) else 1)


def _read(path: Path) -> bytes:
    if path.is_dir():
        raise BadInput(f"{path} is a folder. Name the files in it, as in {path / '*.json'}.")
    try:
        with path.open("rb") as file:
            # One byte too many is enough for the reader to refuse it.
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.") from None
