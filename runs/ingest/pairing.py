"""Builds a transcript's turns, putting each tool result after the reply that called for it."""

from collections import defaultdict, deque
from dataclasses import dataclass, replace

from runs.ingest.limits import check_count
from runs.ingest.notes import Notes
from runs.ingest.transcript import Reply, Result, Said, Turn


@dataclass
class _Slot:
    # The reply, then its results so far.
    group: list[Turn]
    position: int
    answered: bool = False


class Turns:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._groups: list[list[Turn]] = []
        self._replies = 0
        self._calls = 0
        # A reused id means the latest reply that used it.
        self._by_id: dict[str, deque[_Slot]] = {}
        # The latest reply's calls, for results that cannot be matched by id. The empty name lists them all.
        self._by_name: dict[str, deque[_Slot]] = {}
        self._without_id: dict[str, deque[_Slot]] = {}

    def add_said(self, said: Said) -> None:
        self._groups.append([said])

    def add_reply(self, reply: Reply) -> None:
        self._replies += 1
        self._calls += len(reply.calls)
        check_count(self._calls, "tool calls")
        calls = tuple(
            call if call.id else replace(call, id=f"imported_{self._replies}_{number}")
            for number, call in enumerate(reply.calls, 1)
        )
        group: list[Turn] = [replace(reply, calls=calls)]
        self._groups.append(group)
        by_id: dict[str, deque[_Slot]] = defaultdict(deque)
        self._by_name, self._without_id = defaultdict(deque), defaultdict(deque)
        for position, call in enumerate(reply.calls):
            slot = _Slot(group, position)
            if call.id:
                by_id[call.id].append(slot)
            for name in {call.name, ""}:
                self._by_name[name].append(slot)
                if not call.id:
                    self._without_id[name].append(slot)
        self._by_id.update(by_id)

    def add_result(self, text: str, place: str, *, call_id: str = "", name: str = "", failed: bool = False) -> None:
        if call_id:
            slot = _take(self._by_id.get(call_id)) or _take(self._without_id.get(name))
        else:
            slot = _take(self._by_name.get(name))
        if slot is None:
            self._notes.add(place, "a tool result answers no open call, and is shown on its own")
            self._groups.append([Result(text, None, failed)])
            return
        if slot.group is not self._groups[-1]:
            self._notes.add(place, "a tool result does not follow its call, and was moved up to it")
        slot.group.append(Result(text, slot.position, failed))

    def in_order(self) -> list[Turn]:
        return [turn for group in self._groups for turn in group]


def _take(slots: deque[_Slot] | None) -> _Slot | None:
    while slots:
        slot = slots.popleft()
        if not slot.answered:
            slot.answered = True
            return slot
    return None
