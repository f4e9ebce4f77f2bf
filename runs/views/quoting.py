"""Prompt text in pieces, so that each quoted range can lead to its evidence."""

from dataclasses import dataclass

from compaction.messages import Parts, Span
from runs.views.excerpts import Shelf, fitting, visible, weight

# What the link around a quoted range weighs; it also bounds their number.
_LINK_WEIGHT = 150


@dataclass(frozen=True)
class Piece:
    text: str
    # None for our own wording.
    span: Span | None = None

    @property
    def weight(self) -> int:
        return weight(self.text) + (_LINK_WEIGHT if self.span else 0)


@dataclass(frozen=True)
class Quoted:
    pieces: list[Piece]
    cut: bool

    @property
    def weight(self) -> int:
        return sum(piece.weight for piece in self.pieces)


def refs_shown(parts: Parts, room: int) -> list[str]:
    return [part.ref for part in parts if isinstance(part, Span)][: room // _LINK_WEIGHT + 1]


def quoted(parts: Parts, shelf: Shelf, room: int) -> Quoted:
    pieces: list[Piece] = []
    for part in parts:
        if room <= 0:
            return Quoted(pieces, cut=True)
        if isinstance(part, str):
            content, span = part.encode(), None
        else:
            content, loss = shelf.read(part.ref, part.start, min(part.end, part.start + room + 4))
            content, span = f"[{loss}: {part.ref}]".encode() if loss else content, part
        size = fitting(content, room)
        pieces.append(Piece(visible(content[:size]), span))
        if size < len(content):
            return Quoted(pieces, cut=True)
        room -= pieces[-1].weight
    return Quoted(pieces, cut=False)
