"""Reads a transcript file, in whichever format its content shows."""

from access.errors import BadInput
from runs.ingest.decoding import decode_document
from runs.ingest.fields import UnknownFormat
from runs.ingest.formats import openai_chat, swe_agent
from runs.ingest.limits import MAX_FILE_BYTES
from runs.ingest.notes import Notes
from runs.ingest.transcript import Transcript

__all__ = ["MAX_FILE_BYTES", "read_transcript"]

# Each returns None for a file that is not its own. Message lists come last, since other formats embed them.
READERS = {swe_agent.DESCRIPTION: swe_agent.read, openai_chat.DESCRIPTION: openai_chat.read}


def read_transcript(name: str, data: bytes) -> Transcript:
    """Raises BadInput, naming the file, the place and the cause. `name` is used for nothing else."""
    try:
        return _read(data)
    except UnknownFormat as error:
        raise BadInput(f"{name}: {error} AgentOps reads {' and '.join(sorted(READERS))}.") from None
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from None


def _read(data: bytes) -> Transcript:
    if len(data) > MAX_FILE_BYTES:
        raise BadInput(f"it is larger than {MAX_FILE_BYTES // 1_000_000} MB, which is the limit for one transcript.")
    notes = Notes()
    document = decode_document(data, notes)
    for reader in READERS.values():
        if transcript := reader(document, notes):
            transcript.warnings = notes.warnings()
            if not transcript.goal:
                transcript.warnings.append("The file holds no task from a user, so the run has no goal.")
            return transcript
    raise UnknownFormat("it is JSON, but not a transcript in a known format.")
