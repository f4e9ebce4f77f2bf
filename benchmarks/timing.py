"""Wall time and CPU time, always together: on a busy machine the second is the steadier."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Time:
    wall_ms: float
    cpu_ms: float

    def per(self, count: int) -> "Time":
        return Time(self.wall_ms / count, self.cpu_ms / count)


class Stopwatch:
    def __init__(self) -> None:
        self._wall, self._cpu = time.perf_counter(), time.process_time()

    def read(self) -> Time:
        return Time((time.perf_counter() - self._wall) * 1000, (time.process_time() - self._cpu) * 1000)


def total(times: Sequence[Time]) -> Time:
    return Time(sum(each.wall_ms for each in times), sum(each.cpu_ms for each in times))


def median(times: Sequence[Time]) -> Time:
    return Time(statistics.median(each.wall_ms for each in times), statistics.median(each.cpu_ms for each in times))
