"""Holds a long transcript's turns in a temporary file, so that memory does not grow with it."""

import json
import weakref
from collections.abc import Sequence
from os import SEEK_END
from tempfile import TemporaryFile
from typing import IO, Any, overload

from msgspec.structs import astuple

from compaction.prices import Usage
from runs.ingest.transcript import Call, Compacted, Faulted, Reply, Result, Said, Turn

IN_MEMORY_CHARS = 8_000_000
# About what a turn takes beside its text.
TURN_CHARS = 300
# A turn, or where it lies in the file.
Kept = Turn | int
_KINDS: dict[str, type[Turn]] = {kind.__name__: kind for kind in (Said, Reply, Result, Compacted, Faulted)}


class Spool:
    def __init__(self) -> None:
        self._room = IN_MEMORY_CHARS
        self._file: IO[bytes] | None = None

    def keep(self, turn: Turn) -> Kept:
        if self._room > 0:
            self._room -= size_of(turn)
            return turn
        if self._file is None:
            self._file = TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        offset = self._file.seek(0, SEEK_END)
        self._file.write(json.dumps([type(turn).__name__, turn], default=_plain).encode() + b"\n")
        return offset

    def fetch(self, kept: Kept) -> Turn:
        if not isinstance(kept, int):
            return kept
        assert self._file is not None
        self._file.seek(kept)
        kind, fields = json.loads(self._file.readline())
        for name, restore in _RESTORERS.items():
            if fields.get(name) is not None:
                fields[name] = restore(fields[name])
        return _KINDS[kind](**fields)

    def sequence(self, kept: list[Kept]) -> Sequence[Turn]:
        return _Spooled(self, kept) if self._file else [self.fetch(turn) for turn in kept]


def size_of(turn: Turn) -> int:
    if isinstance(turn, Reply):
        calls = sum(TURN_CHARS + len(call.arguments) for call in turn.calls)
        return TURN_CHARS + len(turn.content) + len(turn.reasoning) + calls
    return TURN_CHARS + len(turn.summary if isinstance(turn, Compacted) else turn.text)


def _plain(value: object) -> object:
    return astuple(value) if isinstance(value, Usage) else vars(value)


_RESTORERS: dict[str, Any] = {
    "usage": lambda counts: Usage(*counts),
    "calls": lambda calls: tuple(Call(**call) for call in calls),
    "dropped": tuple,
}


class _Spooled(Sequence[Turn]):
    def __init__(self, spool: Spool, kept: list[Kept]) -> None:
        self._spool, self._kept = spool, kept

    def __len__(self) -> int:
        return len(self._kept)

    @overload
    def __getitem__(self, index: int) -> Turn: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Turn]: ...
    def __getitem__(self, index: int | slice) -> Turn | Sequence[Turn]:
        if isinstance(index, slice):
            return _Spooled(self._spool, self._kept[index])
        return self._spool.fetch(self._kept[index])
