"""What people write beside an action."""

from access.actors import Actor
from access.errors import BadInput
from compaction.fitting import MAX_BYTES_A_TOKEN
from compaction.wire import encodable
from runs.clock import now_ms
from runs.engine.counting import token_counter
from runs.record import events as e
from runs.record.journal import Journal
from runs.record.reading import decoded, stored

MAX_NOTE_CHARACTERS = 10_000
# The same message again within this time is a double click.
_ECHO_MS = 10_000


def checked_note(note: str) -> str:
    if len(note) > MAX_NOTE_CHARACTERS:
        raise BadInput(f"The note has {len(note):,} characters; the most is {MAX_NOTE_CHARACTERS:,}.")
    return encodable(note).replace("\r\n", "\n").strip()


def required_reason(reason: str) -> str:
    if not (reason := checked_note(reason)):
        raise BadInput("Give a reason: it goes into the record, and the agent is told.")
    return reason


def fitting(text: str, noun: str, most: int) -> str:
    """A person's words for the prompt are refused when they have more than `most` tokens, and never cut."""
    text = encodable(text).replace("\r\n", "\n").strip()
    if not text:
        raise BadInput(f"The {noun} is empty.")
    if len(text) > most * MAX_BYTES_A_TOKEN or token_counter()(text) > most:
        raise BadInput(
            f"The {noun} is too long: this run has room for one of {most:,} tokens, about {most // 2:,} words."
        )
    return text


def was_just_said(journal: Journal, actor: Actor, text: bytes) -> bool:
    for event in decoded(stored(journal.run, e.UserSaid).order_by("-step", "-seq")[:1]):
        unread = any(letter.ref == event.evidence for letter in journal.state.letters)
        if getattr(event.payload, "by", "") == actor.id and (unread or now_ms() - event.at_ms < _ECHO_MS):
            return journal.texts(event.evidence or "") == text
    return False
