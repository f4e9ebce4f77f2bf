"""What a run's own events say was erased from it. Evidence that is gone or changed without their word is damage."""

from runs.models import StoredEvent
from runs.record import events as e
from runs.record.reading import decoded


def stated_erasures(run_key: int) -> dict[str, bytes | None]:
    """Each reference, with the salted digest of its masked successor, or None if it is gone."""
    stated: dict[str, bytes | None] = {}
    events = decoded(StoredEvent.objects.filter(run_id=run_key, kind=e.Erased.KIND))
    for event in sorted(events, key=lambda event: event.seq):
        erased = event.payload
        assert isinstance(erased, e.Erased)
        stated |= {ref: bytes.fromhex(digest) for ref, digest in erased.masked.items()} | dict.fromkeys(erased.gone)
    return stated
