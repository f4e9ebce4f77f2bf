"""People's notes on events. They are for other people: no note enters a prompt or changes where a run stands."""

from access.actors import Actor
from access.errors import BadInput, Conflict
from access.models import Role
from runs.finding import find_run
from runs.models import Run
from runs.operating.notes import checked_note
from runs.record import events as e
from runs.record.journal import Journal
from runs.record.reading import decoded, event_at, stored

# A page finds the notes on its events by reading all of the run's.
MOST_NOTES = 2000


def annotate(actor: Actor, run_id: str, seq: int, text: str) -> e.Event:
    """The same words on the same event by the same person are one note, however often they are sent."""
    actor.require(Role.REVIEWER, "write a note")
    run = find_run(actor, run_id)
    if not (text := checked_note(text)):
        raise BadInput("The note is empty.")
    event_at(run, seq)
    journal = Journal(run)
    evidence = journal.prepare(text)
    note = e.Annotated(seq, actor.id, len(evidence.content))
    with journal.commit():
        notes = notes_by_event(run)
        for earlier in notes.get(seq, ()):
            if earlier.payload == note and journal.texts(earlier.evidence or "") == evidence.content:
                return earlier
        if sum(map(len, notes.values())) >= MOST_NOTES:
            raise Conflict(f"Run {run.uid} has {MOST_NOTES:,} notes, which is the most that a run takes.")
        return journal.append(note, evidence)


def notes_by_event(run: Run) -> dict[int, list[e.Event]]:
    """Oldest first, under the number of the event that each is on."""
    notes: dict[int, list[e.Event]] = {}
    for event in sorted(decoded(stored(run, e.Annotated)), key=lambda event: event.seq):
        assert isinstance(event.payload, e.Annotated)
        notes.setdefault(event.payload.event, []).append(event)
    return notes
