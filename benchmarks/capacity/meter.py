"""What each kind of process has used, read from outside it."""

import time
from collections import Counter
from contextlib import suppress

import psutil

OURS = ("Workers", "Tools", "Scheduler", "Web server")
OTHERS = ("PostgreSQL", "Redis", "Stand-in")


class Meter:
    def __init__(self, pids: dict[str, list[int]]) -> None:
        self._roots = {kind: [*map(psutil.Process, them)] for kind, them in pids.items()}
        self.peak_bytes: Counter[str] = Counter()
        self.peak_processes: Counter[str] = Counter()
        self.peak_of_ours = 0
        self._began, self._machine_began = time.monotonic(), _machine_seconds()
        self._cpu_began = self._cpu()

    def cpu_seconds(self) -> dict[str, float]:
        return {kind: seconds - self._cpu_began[kind] for kind, seconds in self._cpu().items()}

    def cores_of_other_work(self) -> float:
        others = _machine_seconds() - self._machine_began - sum(self.cpu_seconds().values())
        return max(others, 0) / (time.monotonic() - self._began)

    def weigh(self) -> None:
        """By PSS, which splits a shared page among the processes that share it."""
        sizes: Counter[str] = Counter()
        found = self._processes()
        for kind, process in found:
            with suppress(psutil.NoSuchProcess):
                sizes[kind] += process.memory_full_info().pss
        self.peak_bytes |= sizes
        self.peak_processes |= Counter(kind for kind, _ in found)
        self.peak_of_ours = max(self.peak_of_ours, sum(sizes[kind] for kind in OURS))

    def _cpu(self) -> dict[str, float]:
        seconds = dict.fromkeys((*OURS, *OTHERS), 0.0)
        for kind, process in self._processes():
            with suppress(psutil.NoSuchProcess):
                times = process.cpu_times()
                seconds[kind] += times.user + times.system
                seconds[_kind_of_children(kind)] += times.children_user + times.children_system
        return seconds

    def _processes(self) -> list[tuple[str, psutil.Process]]:
        found = []
        for kind, roots in self._roots.items():
            for root in roots:
                found += [(kind, root), *((_kind_of_children(kind), it) for it in root.children(recursive=True))]
        return found


def _kind_of_children(kind: str) -> str:
    return "Tools" if kind == "Workers" else kind


def _machine_seconds() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system
