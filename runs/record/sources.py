"""A run's evidence, newest first and a page at a time, for searching it."""

from collections.abc import Iterator

from evidence.reading import Original, originals
from runs.models import Run
from runs.record import events as e
from runs.record.reading import decoded, stored

# What people gave the run.
PEOPLES_WORDS = (
    e.RunCreated,
    e.InputsGiven,
    e.InstructionsGiven,
    e.RuleAdded,
    e.UserSaid,
    e.GoalReplaced,
    e.ApprovalDecided,
    e.ArgumentsEdited,
)
_PAGE = 100


def newest_first(run: Run, kinds: tuple[type[e.Payload], ...], before_seq: int) -> Iterator[tuple[e.Event, Original]]:
    while page := decoded(stored(run, *kinds).filter(seq__lt=before_seq).order_by("-seq")[:_PAGE]):
        found = originals(run.workspace, [event.evidence for event in page if event.evidence])
        yield from ((event, found[event.evidence]) for event in page if event.evidence in found)
        before_seq = page[-1].seq
