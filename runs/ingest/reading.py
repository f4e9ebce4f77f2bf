"""Reads a transcript file, in whichever format its content shows."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO

from access.errors import BadInput
from runs.ingest.decoding import Document, decode_document
from runs.ingest.fields import UnknownFormat
from runs.ingest.formats import (
    anthropic,
    atif,
    claude_code,
    codex,
    deepseek_harness,
    langchain,
    mini_swe_agent,
    openai_chat,
    openhands,
    otlp,
    swe_agent,
)
from runs.ingest.limits import MAX_RUNS, check_count
from runs.ingest.notes import Notes
from runs.ingest.transcript import Transcript
from runs.ingest.unpacking import Allowance, plain

# Each reads nothing from a file that is not its own. Message lists come last, since other formats embed them.
FORMATS = (
    *(mini_swe_agent, swe_agent, atif, otlp, claude_code, codex, deepseek_harness, openhands, langchain),
    *(anthropic, openai_chat),
)
FORMAT_NAMES = sorted(module.FORMAT for module in FORMATS)


def read_transcript(name: str, data: bytes) -> Transcript:
    """The file's first run. Raises BadInput, naming the file, the place and the cause."""
    notes, packed = Notes(), BytesIO(data)
    with naming(name), plain(packed, Allowance(packed)) as file:
        return read_document(decode_document(file, notes), notes)[0]


@contextmanager
def naming(name: str) -> Iterator[None]:
    try:
        yield
    except UnknownFormat as error:
        raise BadInput(f"{name}: {error} AgentOps reads these formats: {', '.join(FORMAT_NAMES)}.") from None
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from None


def read_document(document: Document, notes: Notes) -> list[Transcript]:
    for module in FORMATS:
        transcripts: list[Transcript] = module.read(document, notes)
        if transcripts:
            check_count(sum(map(_runs_in, transcripts)), "runs", MAX_RUNS)
            transcripts[0].warnings[:0] = notes.warnings()
            for transcript in transcripts:
                if not transcript.goal:
                    transcript.warnings.append("The file holds no task from a user, so the run has no goal.")
            return transcripts
    raise UnknownFormat("it is JSON, but not a transcript in a known format.")


def _runs_in(transcript: Transcript) -> int:
    return 1 + sum(map(_runs_in, transcript.children))
