"""Stores a transcript in short commits. Until the last of them its run is `importing`, and cannot be opened."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

from django.db import IntegrityError

from access.actors import Actor
from compaction.prices import Usage
from runs.ingest.appending import Append, Appender, priced
from runs.ingest.spool import size_of
from runs.ingest.transcript import Transcript
from runs.models import SUBTASK, Run
from runs.record import events as e
from runs.record.journal import Journal

# A commit of either size holds SQLite's write lock for a fraction of a second.
BATCH_BYTES = 2_000_000
BATCH_PARTS = 1000
PIECE_BYTES = 2_000_000
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Imported:
    run: Run
    created: bool
    warnings: list[str]


@dataclass(frozen=True)
class Original:
    """The file in UTF-8. It is kept in pieces that end with a line, so that none cuts a secret in two."""

    file: IO[bytes]
    ends: Sequence[int]

    @classmethod
    def of(cls, file: IO[bytes]) -> "Original":
        ends = []
        file.seek(0)
        while file.read(PIECE_BYTES):
            file.readline()
            ends.append(file.tell())
        return cls(file, ends)

    def piece(self, number: int) -> bytes:
        start = self.file.seek(self.ends[number - 1] if number else 0)
        return self.file.read(self.ends[number] - start)


def store(
    actor: Actor,
    name: str,
    digest: str,
    transcript: Transcript,
    original: Original | None = None,
    on_progress: Progress | None = None,
    **columns: Any,
) -> Imported:
    """The same `digest` again gives the existing run, and first finishes it if its import was cut short."""
    existing = Run.objects.filter(workspace=actor.workspace, request_digest=digest).select_related("workspace")
    while (run := existing.first()) is None or run.status == "importing":
        journal = Journal(run) if run else Journal.for_new_run(actor.workspace, request_digest=digest, **columns)
        try:
            if _Import(actor, name, transcript, original, journal).finish(on_progress):
                return Imported(journal.run, True, transcript.warnings)
        except IntegrityError:
            if run or not existing.exists():
                raise
    return Imported(run, False, [])


class _Import:
    """Its parts are the turns, the sub-agents and the file, which comes last so as to bear the highest label."""

    def __init__(
        self, actor: Actor, name: str, transcript: Transcript, original: Original | None, journal: Journal
    ) -> None:
        self._actor, self._name, self._transcript, self._original = actor, name, transcript, original
        self._journal, self._appender = journal, Appender(journal)
        self._turns = len(transcript.turns)
        self._before_pieces = self._turns + len(transcript.children)

    def finish(self, on_progress: Progress | None) -> bool:
        """False if another import of the same content got ahead."""
        journal = self._journal
        total = self._before_pieces + (len(self._original.ends) if self._original else 0)
        while journal.state.status != "imported":
            start = done = journal.state.imported_parts
            batch, size = [] if journal.state.seq else self._opening(), 0
            while done < total and size < BATCH_BYTES and done - start < BATCH_PARTS:
                if self._turns <= done < self._before_pieces and journal.run.pk is None:
                    break
                append, part_size = self._part(done)
                batch.append(append)
                done, size = done + 1, size + part_size
            batch.append(partial(journal.append, e.ImportAdvanced(done, total)) if done < total else self._ending())
            with journal.commit() as state:
                if state.imported_parts != start or state.status == "imported":
                    return False
                for append in batch:
                    append()
            journal.texts.forget()
            if on_progress:
                on_progress(done, total)
        return True

    def _opening(self) -> list[Append]:
        journal, transcript, parent = self._journal, self._transcript, self._journal.run.origin
        goal, name = journal.prepare(transcript.goal), journal.prepare(self._name)
        created = e.RunCreated(
            self._actor.id,
            len(goal.content),
            e.as_name(transcript.model),
            subtask=(e.as_name(transcript.name) or "sub-agent") if parent else "",
            parent=parent.uid if parent else "",
        )
        return [partial(journal.append, created, goal), partial(journal.append, e.SourceNamed(), name)]

    def _ending(self) -> Append:
        transcript = self._transcript
        report = self._journal.prepare("\n".join(transcript.warnings)) if transcript.warnings else None
        bill = priced(self._journal.run.workspace, transcript.model, transcript.total_usage)
        cost = transcript.total_cost_usd or bill.get("cost_usd")
        return partial(self._journal.append, e.ImportFinished(transcript.total_usage, cost), report)

    def _part(self, number: int) -> tuple[Append, int]:
        if number < self._turns:
            turn = self._transcript.turns[number]
            return self._appender.prepare(turn), size_of(turn)
        if number < self._before_pieces:
            return self._child(number - self._turns), 0
        assert self._original is not None
        piece = self._journal.prepare(self._original.piece(number - self._before_pieces))
        if self._transcript.children:
            piece.label = max(
                piece.label, *Run.objects.filter(family=self._journal.run.family).values_list("label", flat=True)
            )
        return partial(self._journal.append, e.SourceFile(self._transcript.format), piece), len(piece.content)

    def _child(self, number: int) -> Append:
        parent = self._journal.run
        digest = parent.workspace.digest(f"{parent.request_digest}/{number}".encode()).hex()
        kinship = {"origin": parent, "relation": SUBTASK, "origin_seq": parent.head_seq, "family": parent.family}
        name, transcript = f"{self._name}, sub-agent {number + 1}", self._transcript.children[number]
        child = store(self._actor, name, digest, transcript, None, None, **kinship).run
        usage = Usage(child.input_tokens, child.cached_tokens, child.output_tokens)
        billed = e.SubtaskImported(run=child.uid, usage=usage, cost_usd=child.cost_usd, estimated=child.estimated)
        return partial(self._journal.append, billed)
