"""What several operations take or give."""

from collections.abc import Callable, Sequence
from typing import Annotated, Generic, TypeVar

from msgspec import Meta, Struct

from access.errors import BadInput
from runs.record.reading import MAX_SEQ

MOST_A_PAGE = 1000
Number = Annotated[int, Meta(ge=0, le=MAX_SEQ)]
Limit = Annotated[int, Meta(ge=1, le=MOST_A_PAGE)]
Cursor = Annotated[str, Meta(description="The `next` of the page before.")]
Seen = Annotated[int, Meta(ge=0, le=MAX_SEQ, description="Do nothing if the run has gone past this event.")]
OffPeak = Annotated[bool | None, Meta(description="Send no request at peak hours. By default, as the agent says.")]
Row = TypeVar("Row")
Shown = TypeVar("Shown")


class Input(Struct, forbid_unknown_fields=True):
    """A misspelt field is refused, and not passed over."""


class Reason(Input):
    reason: str = ""


class Paging(Input):
    cursor: Cursor = ""
    limit: Limit = 100

    @property
    def position(self) -> int | None:
        if self.cursor and not (self.cursor.isascii() and self.cursor.isdigit() and len(self.cursor) < 19):
            raise BadInput("That cursor is not one that this list gave.")
        return int(self.cursor) if self.cursor else None


class Page(Struct, Generic[Shown]):
    items: list[Shown]
    # Null on the last page.
    next: str | None


def page_of(rows: Sequence[Row], limit: int, show: Callable[[Row], Shown], place: Callable[[Row], int]) -> Page[Shown]:
    """`rows` has one more than the limit if there is another page."""
    return Page([show(row) for row in rows[:limit]], str(place(rows[limit - 1])) if len(rows) > limit else None)
