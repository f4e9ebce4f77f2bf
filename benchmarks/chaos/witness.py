"""What was known to be committed, kept outside the database until the end."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator

import msgspec

from runs.models import Run
from runs.record.events import Event
from runs.record.reading import events_between, stored


def fingerprint(event: Event) -> bytes:
    content = [event.step, event.at_ms, event.kind, event.payload, event.evidence]
    return hashlib.sha256(msgspec.json.encode(content)).digest()


class Witness:
    def __init__(self) -> None:
        # By run: the number and fingerprint of each event whose commit a worker reported.
        self.told: dict[str, set[tuple[int, bytes]]] = defaultdict(set)
        # By run: the number and chain hash of each head that the harness read.
        self.seen: dict[str, set[tuple[int, bytes]]] = defaultdict(set)

    def see(self, run: Run) -> None:
        self.seen[run.uid].add((run.head_seq, bytes(run.head_hash)))

    def count(self, uid: str) -> int:
        return len({seq for seq, _ in self.told[uid] | self.seen[uid]})

    def lost(self, run: Run) -> Iterator[str]:
        events = {(event.seq, fingerprint(event)) for event in events_between(run)}
        links = {(seq, bytes(link)) for seq, link in stored(run).values_list("seq", "hash")}
        for seq in sorted({seq for seq, _ in (self.told[run.uid] - events) | (self.seen[run.uid] - links)}):
            yield f"event {seq} was committed, and is now missing or different"
