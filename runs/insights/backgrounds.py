"""Who started each of many runs, at which version it was, and what its rollbacks have left behind."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from django.db.models import Q

from runs.insights.calls import events_by_run, owners
from runs.models import SUBTASK, Run
from runs.record import events as e
from runs.schedules.models import ScheduledStart

_KINDS = [kind.KIND for kind in (e.RunCreated, e.Forked, e.Moved, e.RolledBack)]


@dataclass(frozen=True)
class Starter:
    """For a subtask, `person` and `schedule` are those of the run that it works for."""

    # For a schedule, the one on whose authority it ran.
    person: str
    schedule: str = ""
    subtask: str = ""
    parent: str = ""
    # The parent's event that delegated it.
    parent_seq: int = 0

    @property
    def words(self) -> str:
        root = f"the schedule {self.schedule}, for {self.person}" if self.schedule else self.person
        return f"{self.parent} as its subtask {self.subtask}; that run by {root}" if self.parent else root


class Backgrounds:
    def __init__(self, runs: Iterable[Run]) -> None:
        self._runs = {run.pk: run for run in runs}
        while parents := {run.origin_id for run in self._runs.values() if run.relation == SUBTASK} - {*self._runs}:
            self._runs |= Run.objects.in_bulk(parents)
        keys = {key for run in self._runs.values() for key, _ in owners(run)}
        self._events = events_by_run([Q(run_id__in=keys, kind__in=_KINDS)])
        starts = ScheduledStart.objects.filter(run_id__in=self._runs)
        self._schedules = dict(starts.values_list("run_id", "schedule__name"))

    @property
    def people(self) -> set[str]:
        return {getattr(event.payload, "by", "") for events in self._events.values() for event in events}

    def _newest_first(self, run: Run) -> Iterator[e.Event]:
        own = (event for key, through in owners(run) for event in self._events[key] if event.seq <= through)
        return iter(sorted(own, key=lambda event: -event.seq))

    def _parent(self, run: Run) -> Run | None:
        return self._runs[run.origin_id or 0] if run.relation == SUBTASK else None

    def starter(self, run: Run, names: dict[str, str]) -> Starter:
        if parent := self._parent(run):
            root = self.starter(parent, names)
            return Starter(root.person, root.schedule, run.subtask, parent.uid, run.origin_seq)
        payloads = (event.payload for event in self._newest_first(run))
        by = next(payload.by for payload in payloads if isinstance(payload, e.RunCreated | e.Forked))
        return Starter(names.get(by, by), self._schedules.get(run.pk, ""))

    def version(self, run: Run, seq: int) -> int:
        earlier = (event.payload for event in self._newest_first(run) if event.seq <= seq)
        return next(payload.agent_version for payload in earlier if isinstance(payload, e.RunCreated | e.Moved))

    def is_left_behind(self, run: Run, seq: int) -> bool:
        """A subtask's work goes with the step that delegated it."""
        payloads = (event.payload for event in self._newest_first(run))
        abandoned = next((back.bearings.abandoned for back in payloads if isinstance(back, e.RolledBack)), ())
        if any(first <= seq <= last for first, last in abandoned):
            return True
        return (parent := self._parent(run)) is not None and self.is_left_behind(parent, run.origin_seq)
