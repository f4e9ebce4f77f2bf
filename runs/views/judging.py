"""A finding or a verdict on one, read from its evidence within bounds."""

from typing import TypeVar

import msgspec

from runs.record.finding_text import FindingText, VerdictText
from runs.views.excerpts import Shelf

_MOST_BYTES = 64 * 1024
Text = TypeVar("Text", FindingText, VerdictText)


def read_text(shelf: Shelf, ref: str | None, kind: type[Text]) -> Text | None:
    """None when it is lost or too long; the evidence is then shown as it is."""
    try:
        return msgspec.json.decode(shelf.read(ref, 0, _MOST_BYTES)[0], type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
