"""A milestone's lists, bounded and ready to show."""

from dataclasses import dataclass

import msgspec

from runs.record.task import MilestoneText
from runs.views.excerpts import Shelf, one_line

_MOST_BYTES = 64 * 1024
_MOST_ENTRIES = 30
_ENTRY_ROOM = 400


@dataclass(frozen=True)
class ShownMilestone:
    # Each list's heading, its last entries, and how many come before those.
    lists: list[tuple[str, list[str], int]]
    # The last thing that it lists as done.
    gist: str


def shown_milestone(shelf: Shelf, ref: str | None) -> ShownMilestone:
    content, loss = shelf.read(ref, 0, _MOST_BYTES)
    try:
        text = msgspec.json.decode(content, type=MilestoneText)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return ShownMilestone([], f"[{loss or 'too long to show'}]")
    named = (("Done", text.done), ("Remaining", text.remaining), ("Open questions", text.open_questions))
    lists = [
        (name, [one_line(entry, _ENTRY_ROOM) for entry in entries[-_MOST_ENTRIES:]], len(entries[:-_MOST_ENTRIES]))
        for name, entries in named
        if entries
    ]
    return ShownMilestone(lists, one_line(text.done[-1]) if text.done else "")
