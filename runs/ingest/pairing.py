"""Builds a transcript's turns, putting each tool result after the reply that called for it."""

from collections import defaultdict, deque
from dataclasses import dataclass, replace
from decimal import Decimal

from compaction.prices import Usage
from runs.ingest.limits import MAX_FATES, check_count
from runs.ingest.notes import Notes
from runs.ingest.spool import Kept
from runs.ingest.transcript import Compacted, Faulted, Reply, Result, Said, Transcript, Turn


@dataclass(slots=True)
class _Slot:
    # The reply, then its results so far.
    group: list[Kept]
    position: int
    answered: bool = False


class Turns:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._spool = notes.spool
        self._groups: list[list[Kept]] = []
        self._count = self._replies = self._calls = 0
        self._in_prompt = self._system = self._fates = 0
        self._has_usage = False
        self.goal = ""
        self.model: str | None = None
        # Of the latest reply, which may still grow.
        self._group: list[Kept] = []
        self._pieces: list[Reply] = []
        self._positions = 0
        # A reused id means the latest reply that used it.
        self._by_id: dict[str, deque[_Slot]] = {}
        # The latest reply's calls, for results that cannot be matched by id. The empty name lists them all.
        self._by_name: dict[str, deque[_Slot]] = {}
        self._without_id: dict[str, deque[_Slot]] = {}

    def add_said(self, said: Said, *, may_be_goal: bool = True) -> None:
        if may_be_goal and said.role == "user":
            self.goal = self.goal or said.text
        self._system += said.role == "system"
        self._groups.append([self._kept(said)])

    def add_compaction(self, compacted: Compacted) -> None:
        self._fates += self._in_prompt
        check_count(self._fates, "messages in the prompts that were compacted", MAX_FATES)
        if compacted.dropped is None:
            self._in_prompt = min(self._in_prompt, self._system)
        else:
            self._in_prompt -= len(range(self._in_prompt)[slice(*compacted.dropped)])
        self._groups.append([self._kept(compacted)])

    def add_fault(self, fault: Faulted) -> None:
        self.model = self.model or fault.model
        self._groups.append([self._kept(fault)])

    def add_reply(self, reply: Reply) -> None:
        self._close_reply()
        self._replies += 1
        self._group, self._positions = [], 0
        self._groups.append(self._group)
        self._by_name, self._without_id = defaultdict(deque), defaultdict(deque)
        self._group.append(reply)
        self.extend_reply(reply)

    def extend_reply(self, piece: Reply) -> None:
        """More of the latest reply. Usage replaces what came before, since logs repeat it with each piece."""
        self._calls += len(piece.calls)
        check_count(self._calls, "tool calls")
        self.model, self._has_usage = self.model or piece.model, self._has_usage or bool(piece.usage)
        self._pieces.append(piece)
        for call in piece.calls:
            slot = _Slot(self._group, self._positions)
            self._positions += 1
            if call.id:
                if not (same := self._by_id.get(call.id)) or same[0].group is not self._group:
                    same = self._by_id[call.id] = deque()
                same.append(slot)
            for name in {call.name, ""}:
                self._by_name[name].append(slot)
                if not call.id:
                    self._without_id[name].append(slot)

    def awaits(self, call_id: str, name: str = "") -> bool:
        """Whether `add_result` would find a call."""
        return any(_open(slots) for slots in self._candidates(call_id, name))

    def add_result(self, text: str, place: str, *, call_id: str = "", name: str = "", failed: bool = False) -> None:
        slot = next((slots.popleft() for slots in self._candidates(call_id, name) if _open(slots)), None)
        if not self._by_id.get(call_id):
            self._by_id.pop(call_id, None)
        if slot is None:
            self._notes.add(place, "a tool result answers no open call, and is shown on its own")
            self.add_observation(text, failed=failed)
            return
        slot.answered = True
        if slot.group is not self._groups[-1]:
            self._notes.add(place, "a tool result does not follow its call, and was moved up to it")
        slot.group.append(self._kept(Result(text, slot.position, failed)))

    def add_observation(self, text: str, *, failed: bool = False) -> None:
        """A result of something that was no tool call."""
        self._groups.append([self._kept(Result(text, None, failed))])

    def transcript(
        self, format_name: str, model: str | None = None, usage: Usage | None = None, cost_usd: Decimal | None = None
    ) -> Transcript:
        """`usage` is the file's total, which counts only if no reply has its own."""
        self._close_reply()
        turns = self._spool.sequence([turn for group in self._groups for turn in group])
        return Transcript(
            format_name, self.goal, turns, model or self.model, None if self._has_usage else usage, cost_usd
        )

    def _candidates(self, call_id: str, name: str) -> list[deque[_Slot]]:
        found = (self._by_id.get(call_id), self._without_id.get(name)) if call_id else (self._by_name.get(name),)
        return [slots for slots in found if slots]

    def _kept(self, turn: Turn) -> Kept:
        self._count += 1
        self._in_prompt += 1
        check_count(self._count, "messages")
        return self._spool.keep(turn)

    def _close_reply(self) -> None:
        pieces, self._pieces = self._pieces, []
        if not pieces:
            return
        calls = enumerate((call for piece in pieces for call in piece.calls), 1)
        reply = Reply(
            "\n".join(piece.content for piece in pieces if piece.content),
            "\n".join(piece.reasoning for piece in pieces if piece.reasoning),
            tuple(call if call.id else replace(call, id=f"imported_{self._replies}_{n}") for n, call in calls),
            next((piece.usage for piece in reversed(pieces) if piece.usage), None),
            next((piece.model for piece in pieces if piece.model), None),
        )
        self._group[0] = self._kept(reply)


def _open(slots: deque[_Slot]) -> bool:
    while slots and slots[0].answered:
        slots.popleft()
    return bool(slots)
