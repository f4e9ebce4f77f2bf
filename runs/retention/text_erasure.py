"""Erasing one text everywhere in a workspace. The text is never stored, so after a crash a person asks again."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from django.db.models import Q

from access import safeguards
from access.actors import Actor
from access.errors import Conflict
from access.models import Role
from access.transactions import write_transaction
from compaction.messages import MASK
from evidence import erasing, writing
from evidence.masking import Wanted
from evidence.models import Blob, Erasure, Evidence
from evidence.scanning import scan
from runs.clock import now_ms
from runs.describing import counted
from runs.models import Acceptance, Run
from runs.record.journal import Journal
from runs.record.state import ACTIVE
from runs.retention import outside
from runs.retention.erasing import BATCH, Held, erase_in
from runs.retention.legal_holds import hold_covering, hold_on_files
from runs.retention.receipts import Receipt
from runs.retention.requests import begin, finish

Progress = Callable[[int, int], None]
# Each pass after the first reads only what runs have written meanwhile.
_MOST_PASSES = 5
_BATCH_BYTES = 16 * 1024 * 1024


@dataclass(frozen=True)
class _Copy:
    ref: str
    blob: int
    content: bytes


def find_copies(actor: Actor, text: str, on_progress: Progress | None = None) -> Receipt:
    """What `erase_text` would do now."""
    search = _Search(actor, text, on_progress)
    for run, copies in search.copies():
        for agent, group in search.by_agent(run, copies):
            hold = hold_covering(actor.workspace, agent, run.family) if run else hold_on_files(actor.workspace, agent)
            if hold:
                search.held.update(dict.fromkeys((copy.ref for copy in group), hold.uid))
            else:
                search.note(run, len(group))
    return search.receipt(outside.in_columns(actor, search.wanted, erase=False))


def erase_text(actor: Actor, text: str, reason: str, on_progress: Progress | None = None) -> Erasure:
    search = _Search(actor, text, on_progress)
    erasure = begin(actor, "a text", search.wanted.masked_text(reason))
    for _ in range(_MOST_PASSES):
        if not sum(_mask(search, erasure, run, copies) for run, copies in search.copies()):
            break
    elsewhere = outside.in_columns(actor, search.wanted, erase=True)
    outside.rewrite_unpacked(actor.workspace)
    return finish(actor, erasure, search.receipt(elsewhere))


def _mask(search: "_Search", erasure: Erasure, run: Run | None, copies: list[_Copy]) -> int:
    """Returns how many were dealt with, or have changed since they were read and need another look."""
    workspace, done = erasure.workspace, 0
    for agent, group in search.by_agent(run, copies):
        drafts = {copy.ref: writing.prepare(workspace, search.wanted.masked(copy.content)) for copy in group}
        journal = Journal.reopened(run) if run else None
        try:
            with journal.commit() if journal else write_transaction():
                safeguards.touch(workspace)
                # Masking a text that another erasure has changed would bring back what that one took out.
                now = dict(Evidence.objects.filter(ref__in=drafts).values_list("ref", "blob"))
                successors = {copy.ref: drafts[copy.ref] for copy in group if now[copy.ref] == copy.blob}
                if journal and successors:
                    erase_in(journal, erasure, (), successors)
                elif hold := hold_on_files(workspace, agent):
                    raise Held(hold, agent)
                elif successors:
                    erasing.let_go(erasure, (), successors, now_ms())
                    outside.follow_files(workspace, successors)
        except Held as refusal:
            search.held.update(dict.fromkeys(drafts, refusal.hold))
        else:
            search.note(run, len(successors))
            done += len(group)
    return done


class _Search:
    def __init__(self, actor: Actor, text: str, on_progress: Progress | None) -> None:
        actor.require(Role.ADMIN, "erase a text")
        self.workspace, self.wanted, self._on_progress = actor.workspace, Wanted(text.strip(), MASK), on_progress
        if hold := hold_covering(actor.workspace):
            raise Conflict(f"The legal hold {hold.uid} covers the whole workspace, so nothing can be erased.")
        # The hold on each copy that must stay.
        self.held: dict[str, str] = {}
        self._texts, self._working = Counter[str](), set[str]()
        self._matching, self._damaged = set[int](), set[int]()
        self._newest = self._blobs = self._bytes = 0

    def copies(self) -> Iterator[tuple[Run | None, list[_Copy]]]:
        """A few at a time, by run. A later call reads the blobs that are new, and again those that matched."""
        waiting, size = defaultdict[int | None, list[_Copy]](list), 0
        blobs = Blob.objects.filter(workspace=self.workspace)
        total, again, self._matching = blobs.count(), sorted(self._matching), set()
        pages = [Q(pk__in=again[start : start + BATCH]) for start in range(0, len(again), BATCH)]
        for blob in (blob for page in (*pages, Q(pk__gt=self._newest)) for blob in scan(blobs.filter(page))):
            self._count(blob.key, blob.content, total)
            if blob.content is not None and self.wanted.is_in(blob.content):
                self._matching.add(blob.key)
                for ref, run_key in Evidence.objects.filter(blob=blob.key).values_list("ref", "run_key"):
                    waiting[run_key].append(_Copy(ref, blob.key, blob.content))
                if (size := size + len(blob.content)) > _BATCH_BYTES:
                    yield from self._batches(waiting)
                    size = 0
        yield from self._batches(waiting)

    def _count(self, key: int, content: bytes | None, total: int) -> None:
        if key > self._newest:
            self._newest, self._blobs, self._bytes = key, self._blobs + 1, self._bytes + len(content or b"")
            if self._on_progress:
                self._on_progress(min(self._blobs, total), total)
        if content is None and Evidence.objects.filter(blob=key).exists():
            self._damaged.add(key)

    def _batches(self, waiting: dict[int | None, list[_Copy]]) -> Iterator[tuple[Run | None, list[_Copy]]]:
        while waiting:
            key, copies = waiting.popitem()
            run, rest = Run.objects.get(pk=key) if key else None, iter(copies)
            while batch := list(islice(rest, BATCH)):
                yield run, batch

    def by_agent(self, run: Run | None, copies: list[_Copy]) -> Iterator[tuple[str, list[_Copy]]]:
        if run:
            yield run.agent_name, copies
            return
        agents = outside.agents_by_ref(self.workspace)
        for agent in {agents.get(copy.ref, "") for copy in copies}:
            yield agent, [copy for copy in copies if agents.get(copy.ref, "") == agent]

    def note(self, run: Run | None, texts: int) -> None:
        self._texts[run.uid if run else ""] += texts
        if run:
            at_work = Run.objects.filter(family=run.family, status__in=ACTIVE)
            self._working.update(at_work.values_list("uid", flat=True))

    def receipt(self, elsewhere: dict[str, int]) -> Receipt:
        left = list(outside.beyond_reach(self.workspace, self.wanted))
        if self._damaged:
            left.append(f"{counted(len(self._damaged), 'damaged blob')} could not be read. Run `agentops verify`.")
        held, texts = dict(Counter(self.held.values())), dict(+self._texts)
        accepted = Acceptance.objects.filter(run__workspace=self.workspace).values_list("run__uid", flat=True)
        return Receipt(
            "text",
            texts,
            elsewhere,
            held,
            left,
            sorted(self._working),
            self._blobs,
            self._bytes,
            sorted(texts.keys() & set(accepted)),
        )
