"""A long run's charges, stored a hundred to a row, so that a page of them is found without reading the run."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import overload

import msgspec
import zstandard

from runs.insights.costs.charges import Charge
from runs.insights.costs.models import ChargeSheet
from runs.models import Run

SHEET_CHARGES = 100
# A shorter run is read in a few tens of milliseconds, and is not worth the space.
LONG_RUN_EVENTS = 500
_decode = msgspec.json.Decoder(list[Charge]).decode


def sheets(run: Run, charges: Sequence[Charge]) -> Iterator[ChargeSheet]:
    if run.head_seq - run.inherited_seq < LONG_RUN_EVENTS:
        return
    for misses, series in ((False, charges), (True, [charge for charge in charges if charge.miss])):
        for start in range(0, len(series), SHEET_CHARGES):
            part = series[start : start + SHEET_CHARGES]
            content = zstandard.compress(msgspec.json.encode(part))
            yield ChargeSheet(run=run, misses=misses, start=start, end=start + len(part), content=content)


class StoredCharges(Sequence[Charge]):
    """All of a run's charges, or those that missed the cache. Empty for a run that has no sheets."""

    def __init__(self, run: Run, misses: bool) -> None:
        self._sheets = ChargeSheet.objects.filter(run=run, misses=misses).order_by("start")

    @cached_property
    def _length(self) -> int:
        return self._sheets.values_list("end", flat=True).last() or 0

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, place: int) -> Charge: ...
    @overload
    def __getitem__(self, place: slice) -> list[Charge]: ...
    def __getitem__(self, place: int | slice) -> Charge | list[Charge]:
        places = range(len(self))[place]
        if isinstance(places, int):
            return self[places : places + 1][0]
        if not places:
            return []
        low, high = sorted((places[0], places[-1]))
        first = low - low % SHEET_CHARGES
        contents = self._sheets.filter(start__range=(first, high)).values_list("content", flat=True)
        found = [charge for content in contents for charge in _decode(zstandard.decompress(content))]
        return [found[one - first] for one in places]

    def __iter__(self) -> Iterator[Charge]:
        return iter(self[:])
