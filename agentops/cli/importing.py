import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import click

from access.actors import Actor, command_line_actor
from access.errors import BadInput
from agentops.cli.output import json_option, note, print_bytes, progress
from agentops.cli.reading import print_runs
from runs.audit.bundle import ends_as_bundle
from runs.audit.importing import AS_IT_WAS, import_bundle
from runs.ingest.exporting import export_messages
from runs.ingest.importing import Imported, Outcome, import_file
from runs.ingest.limits import MAX_UNPACKED_BYTES
from runs.ingest.unpacking import BLOCK_BYTES, SUFFIXES, is_transcript_name


@click.command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@json_option
def import_(files: tuple[Path, ...]) -> None:
    """Import transcripts as runs, from files, folders and archives. One that cannot be read does not stop the rest."""
    actor, paths = command_line_actor(), [found for path in files for found in _files_in(path)]
    runs, refused, files_done = [], False, progress("Files")
    for done, path in enumerate(paths, 1):
        for outcome in _outcomes(actor, path):
            if (imported := outcome.imported) is None:
                note(f"Error: {outcome.refusal}")
                refused = True
                continue
            runs.append(imported.run)
            for warning in imported.warnings:
                note(f"Warning: {outcome.name}: {warning}")
            if not imported.created:
                note(f"{outcome.name} was imported before, as {imported.run.uid}.")
        files_done(done, len(paths))
    print_runs(actor, runs)
    sys.exit(int(refused))


@click.command()
@click.argument("run_id", metavar="RUN")
@json_option
def messages(run_id: str) -> None:
    """Print a run's whole history as an OpenAI-style message list."""
    print_bytes(export_messages(command_line_actor(), run_id))


def _files_in(path: Path) -> list[Path]:
    """A folder without any stays, to be reported in its turn."""
    inside = path.rglob("*") if path.is_dir() else ()
    return sorted(found for found in inside if is_transcript_name(found.name) and found.is_file()) or [path]


def _outcomes(actor: Actor, path: Path) -> Iterator[Outcome]:
    try:
        if path.is_dir():
            raise BadInput(f"{path}: the folder holds no file that ends in {', '.join(sorted(SUFFIXES))}.")
        with path.open("rb") as file, TemporaryFile() as copy:
            if path.is_file() and ends_as_bundle(file):
                yield Outcome(str(path), Imported(import_bundle(actor, path), True, [AS_IT_WAS]))
                return
            source = file if path.is_file() else _copied(file, copy)
            yield from import_file(actor, str(path), source, progress(f"{path}, parts stored"))
    except BadInput as error:
        yield Outcome(str(path), refusal=str(error))
    except OSError as error:
        yield Outcome(str(path), refusal=f"{path}: {error.strerror}.")


def _copied(pipe: IO[bytes], copy: IO[bytes]) -> IO[bytes]:
    """A pipe can be read only once. A little too much of it is enough to refuse it."""
    while copy.tell() <= MAX_UNPACKED_BYTES and (block := pipe.read(BLOCK_BYTES)):
        copy.write(block)
    return copy
