"""A model's summary with its unsupported words marked, and what people have corrected since."""

from collections.abc import Sequence
from dataclasses import dataclass

from compaction.messages import Span
from runs.models import Run
from runs.record import events as e
from runs.record.reading import decoded, stored
from runs.views.excerpts import Excerpt, Shelf, fitting, visible
from runs.views.timeline import Row, rows_of

# Shared among the summaries on one page.
_ROOM = 24_000
# No index leads from a compaction to its corrections, so they are looked for among this many later events.
_SEARCHED = 1000
_MOST_CORRECTIONS = 100


@dataclass(frozen=True)
class ShownSummary:
    event: e.Event
    # For a summary that failed, this says why.
    text: Excerpt | None
    # The same text in pieces, each with whether its sources lack it.
    pieces: list[tuple[str, bool]]
    # Oldest first; `corrected` is the text of the last.
    corrections: list[Row]
    corrected: Excerpt | None

    @property
    def draft(self) -> str:
        """What a correction starts from."""
        failed = isinstance(self.event.payload, e.SummaryMade) and self.event.payload.failure
        latest = self.corrected or (None if failed else self.text)
        return latest.text if latest else ""


def corrections_of(run: Run, event: e.Event, summary_seqs: Sequence[int]) -> list[Row]:
    """The items restored from this compaction, and the corrections of these summaries; oldest first."""
    later = stored(run, e.Pinned, e.SummaryCorrected).filter(step__gte=event.step).order_by("-step", "-seq")
    found = [
        other
        for other in decoded(later[:_SEARCHED])
        if (isinstance(other.payload, e.Pinned) and other.payload.restored_from == event.seq)
        or (isinstance(other.payload, e.SummaryCorrected) and other.payload.summary in summary_seqs)
    ]
    return rows_of(run, found[:_MOST_CORRECTIONS][::-1])


def shown_summaries(run: Run, events: Sequence[e.Event], corrections: Sequence[Row]) -> list[ShownSummary]:
    fixes: dict[int, list[Row]] = {event.seq: [] for event in events}
    for row in corrections:
        if isinstance(fix := row.event.payload, e.SummaryCorrected) and fix.summary in fixes:
            fixes[fix.summary].append(row)
    latest = {seq: rows[-1].event.evidence for seq, rows in fixes.items() if rows}
    shelf = Shelf(run.workspace, [*(event.evidence for event in events), *latest.values()])
    room = _ROOM // max(len(events), 2)
    shown = []
    for event in events:
        assert isinstance(event.payload, e.SummaryMade)
        head, _ = shelf.read(event.evidence, 0, room + 4)
        pieces = _marked(head[: fitting(head, room)], event.payload.unsupported)
        text, corrected = shelf.excerpt(event.evidence, room), shelf.excerpt(latest.get(event.seq), room)
        shown.append(ShownSummary(event, text, pieces, fixes[event.seq], corrected))
    return shown


def _marked(content: bytes, flags: Sequence[Span]) -> list[tuple[str, bool]]:
    pieces, done = [], 0
    for flag in flags:
        # A number can be flagged again inside a flagged name.
        start, end = max(flag.start, done), max(flag.end, done)
        pieces += [(content[done:start], False), (content[start:end], True)]
        done = end
    return [(visible(piece), flagged) for piece, flagged in [*pieces, (content[done:], False)] if piece]
