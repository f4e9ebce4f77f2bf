"""Which of a run's events are failures, milestones, calls of a tool and so on: an index held in memory.

A step pays nothing for it. Pages build it a bounded stretch at a time, and as events never change it is only ever
extended. It holds numbers and ids, and no text.
"""

import threading
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache

from runs.models import Run
from runs.record import events as e
from runs.record.reading import stored

# The most new events that one request reads: in passing, and when the index is what it came for.
GLANCE, STRETCH = 1000, 20_000
# A run takes about 12 bytes an event.
_RUNS_KEPT = 64

FAILED = "failed"
GROUPS = {
    "replies": "Replies",
    "calls": "Calls",
    "approvals": "Approvals",
    "subtasks": "Subtasks",
    "milestones": "Milestones",
    "compactions": "Compactions",
    "rollbacks": "Rollbacks and forks",
    "people": "People's actions",
    "reviewing": "Findings and versions",
    "notes": "People's notes",
}
REVIEWING = (
    *(e.DefinitionGiven, e.Invalidated, e.PriorGiven, e.FindingMade, e.FindingAccepted, e.FindingRejected),
    *(e.DeliverableWritten, e.Commented, e.ReviewSent, e.CommentAnswered, e.DeliverableAccepted),
)
_MEMBERS: dict[str, tuple[type[e.Payload], ...]] = {
    "replies": (e.ModelReplied,),
    "calls": (e.CallStarted, e.CallInterrupted, e.CallSettled, e.CallChecked, e.LateResult, e.ToolResult),
    "approvals": (e.ApprovalRequested, e.ApprovalDecided, e.ArgumentsEdited),
    "subtasks": (e.SubtaskStarted, e.SubtaskEnded),
    "milestones": (e.MilestoneReached,),
    "rollbacks": (e.RolledBack, e.Forked),
    "reviewing": REVIEWING,
    "notes": (e.Annotated,),
}
_GROUP_OF = {kind: group for group, kinds in _MEMBERS.items() for kind in kinds}
_TOOL = "tool:"


def of_tool(name: str) -> str:
    return _TOOL + name


@dataclass(frozen=True)
class Tally:
    """Sums from the run's first event through this one."""

    seq: int = 0
    step: int = 0
    at_ms: int = 0
    cost_usd: Decimal = Decimal(0)
    unpriced: int = 0
    # The phase of the agent's definition up to this event.
    phase: str = ""
    # For a milestone, its evidence.
    ref: str | None = None


class _Index:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        # By group, kind, tool and failure: the numbers of those events, in order.
        self.facets: defaultdict[str, array[int]] = defaultdict(lambda: array("i"))
        # The same for those pairs and triples of facets that have been asked for, and how far each has been worked out.
        self.overlaps: dict[tuple[str, ...], tuple[array[int], int]] = {}
        self.milestones: list[Tally] = []
        self.end = Tally()

    def extend(self, run: Run, through: int) -> None:
        rows = stored(run).filter(seq__range=(self.end.seq + 1, through))
        found = sorted(rows.values_list("seq", "step", "at_ms", "kind", "version", "payload", "evidence_ref"))
        cost, unpriced, phase = self.end.cost_usd, self.end.unpriced, self.end.phase
        step, at_ms = self.end.step, self.end.at_ms
        for seq, step, at_ms, kind, version, content, ref in found:
            # One damaged event must not take every page of its run with it.
            with suppress(e.Unreadable):
                payload = e.decode_payload(kind, version, bytes(content))
                for facet in _facets(payload):
                    self.facets[facet].append(seq)
                if isinstance(payload, e.ModelCall | e.SubtaskBilled) and payload.usage is not None:
                    cost, unpriced = cost + (payload.cost_usd or 0), unpriced + (payload.cost_usd is None)
                if isinstance(payload, e.MilestoneReached):
                    self.milestones.append(Tally(seq, step, at_ms, cost, unpriced, phase, ref))
                    phase = payload.phase or phase
                elif isinstance(payload, e.RunCreated | e.Moved):
                    phase = payload.phase
                elif isinstance(payload, e.RolledBack):
                    phase = payload.bearings.phase
        self.end = Tally(through, step, at_ms, cost, unpriced, phase)

    def overlap(self, facets: tuple[str, ...]) -> Sequence[int]:
        if not all(facet in self.facets for facet in facets):
            return ()
        with self.lock:
            found, through = self.overlaps.get(facets, (array("i"), 0))
            fewest, *others = sorted(
                (_between(self.facets[facet], through + 1, self.end.seq) for facet in facets), key=len
            )
            found.extend(sorted(set(fewest).intersection(*others)))
            self.overlaps[facets] = found, self.end.seq
            return found


def _between(found: Sequence[int], first: int, last: int) -> Sequence[int]:
    return found[bisect_left(found, first) : bisect_right(found, last)]


@dataclass(frozen=True)
class Survey:
    """The index as far as `end`. Another request may extend it meanwhile, which this does not see."""

    _index: _Index
    end: Tally
    head: int

    @property
    def is_whole(self) -> bool:
        return self.end.seq >= self.head

    @property
    def milestones(self) -> list[Tally]:
        found = self._index.milestones
        return found[: bisect_right(found, self.end.seq, key=lambda tally: tally.seq)]

    @property
    def tools(self) -> list[str]:
        return sorted(facet.removeprefix(_TOOL) for facet in list(self._index.facets) if facet.startswith(_TOOL))

    def events(self, facet: str, first: int = 1, last: int | None = None) -> Sequence[int]:
        last = self.end.seq if last is None else min(last, self.end.seq)
        return _between(self._index.facets.get(facet, ()), first, last)

    def matching(self, facets: Sequence[str]) -> Sequence[int]:
        if len(facets) == 1:
            return self.events(facets[0])
        return _between(self._index.overlap(tuple(facets)), 1, self.end.seq)


def survey(run: Run, most: int = STRETCH) -> Survey:
    index = _index_of(run.uid)
    with index.lock:
        if index.end.seq < run.head_seq:
            index.extend(run, min(run.head_seq, index.end.seq + most))
        return Survey(index, replace(index.end, seq=min(index.end.seq, run.head_seq)), run.head_seq)


@lru_cache(maxsize=_RUNS_KEPT)
def _index_of(run_id: str) -> _Index:
    return _Index()


def _facets(payload: e.Payload) -> Iterator[str]:
    yield payload.KIND
    if group := _GROUP_OF.get(type(payload)):
        yield group
    if tool := "delegate" if group == "subtasks" else getattr(payload, "tool", ""):
        yield of_tool(tool)
    if getattr(payload, "by", "") and not isinstance(payload, e.RunCreated | e.CallChecked):
        yield "people"
    # Masking rewrites the prompt at almost every step, and would hide the rest.
    if isinstance(payload, e.EpochStarted) and payload.is_compaction and payload.cause != "mask":
        yield "compactions"
    if _is_failure(payload):
        yield FAILED


def _is_failure(payload: e.Payload) -> bool:
    match payload:
        case e.ToolResult(outcome=outcome):
            return outcome != "ok"
        case e.SummaryMade(failure=failure):
            return bool(failure)
        case e.RunStopped(status=status):
            return status in ("failed", "halted")
    return isinstance(payload, e.ModelFaulted | e.CallInterrupted)
