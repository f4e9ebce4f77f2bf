"""Any run as a plain OpenAI-style message list: all of its history, whatever compactions and rollbacks left out."""

from collections.abc import Iterator
from itertools import islice

from access import audit
from access.actors import Actor
from compaction.messages import Message
from compaction.wire import MessageEncoder
from evidence.clearance import require_clearance
from evidence.reading import Texts
from runs.finding import find_run
from runs.models import Run
from runs.record import events as e
from runs.record.prompts import message_of
from runs.record.reading import events_between

PAGE_MESSAGES = 100


def export_messages(actor: Actor, run_id: str) -> Iterator[bytes]:
    """A JSON list, in pieces. The export is allowed and recorded before this returns."""
    run = find_run(actor, run_id)
    require_clearance(actor, run.label, f"Run {run_id}")
    audit.record_export(actor, "messages", run.uid)
    return _encoded(run)


def _encoded(run: Run) -> Iterator[bytes]:
    texts, messages, separator = Texts(run.workspace), _history(run), b"\n"
    encoder = MessageEncoder(texts)
    yield b"["
    while page := list(islice(messages, PAGE_MESSAGES)):
        texts.preload(ref for message in page for ref in message.refs())
        for message in page:
            yield separator + encoder.encode(message)
            separator = b",\n"
        texts.forget()
    yield b"\n]\n"


def _history(run: Run) -> Iterator[Message]:
    for event in events_between(run, 0, run.head_seq):
        if isinstance(event.payload, e.EpochStarted) and event.payload.cause == "start":
            yield from event.payload.messages
        elif message := message_of(event):
            yield message
