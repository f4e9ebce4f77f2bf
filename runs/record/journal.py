"""The only writer of events. This is the path of every step, so it speaks plain SQL."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from django.db import connections
from django.db.backends.utils import CursorWrapper

from access.batches import Batch
from access.errors import Conflict
from access.ids import new_id
from access.labels import Label
from access.models import Workspace
from access.secrets.screening import Screen, Screened, screen_of
from access.transactions import write_transaction
from evidence import writing
from evidence.clearance import current_reader
from evidence.reading import Texts
from evidence.writing import Draft
from runs.clock import now_ms
from runs.models import SUBTASK, Run
from runs.notifying import outbox
from runs.record import inbox_items, labelling
from runs.record.chain import Row, first_link, next_link
from runs.record.events import (
    Event,
    Item,
    ModelCall,
    ModelReplied,
    Payload,
    Redacted,
    RolledBack,
    RunStopped,
    Superseded,
    Unreadable,
    encode_payload,
)
from runs.record.fold import apply
from runs.record.projections import project
from runs.record.reading import events_between, load_state
from runs.record.state import FINAL, STATE_VERSION, State, encode_state
from runs.signals import run_changed

CHECKPOINT_EVERY = 50
# An event that is ready to be appended.
Entry = tuple[Payload, Draft | None]


class LeaseLost(Exception):
    """Another driver has taken the run."""


def listed(state: State) -> dict[str, Any]:
    """The columns of a run that are a projection of its state."""
    return {
        "agent_name": state.agent,
        "agent_version": state.agent_version,
        "subtask": state.subtask,
        "title_ref": state.source_name or (state.goal.ref if state.goal else ""),
        "model": state.model,
        "stand_in": state.stand_in,
        "through": state.through,
        "status": state.status,
        "cause": state.cause,
        "steps": state.step,
        "tool_calls": state.tool_calls,
        "compactions": state.compactions,
        "input_tokens": state.usage.input_tokens,
        "cached_tokens": state.usage.cached_tokens,
        "output_tokens": state.usage.output_tokens,
        "estimated": state.estimated,
        "cost_text": "" if state.cost_usd is None else f"{state.cost_usd.normalize():f}",
    }


class Journal:
    """One writer's handle on a run. With a `fence` it writes as the driver; without, as a person does.

    After a failed commit its state is ahead of the record, and it refuses further use.
    """

    def __init__(self, run: Run, fence: int | None = None) -> None:
        self.run = run
        # Whether the workspace had any hold at the latest commit.
        self.may_be_held = False
        self.fence = fence
        self.state = load_state(run) if run.head_seq else State()
        self.texts = Texts(run.workspace)
        # Told of each event as it is folded, whoever wrote it.
        self.followers: list[Callable[[Event], None]] = []
        self._head = bytes(run.head_hash)
        self._listed = listed(self.state) if run.pk else {}
        self._pending: _Pending | None = None
        self._spoiled = False

    @classmethod
    def for_new_run(cls, workspace: Workspace, uid: str = "", **columns: Any) -> "Journal":
        """The run appears with its first commit, or never."""
        uid = uid or new_id("run")
        columns = {"family": uid, "head_hash": first_link(uid), **columns}
        return cls(Run(uid=uid, workspace=workspace, created_ms=now_ms(), **columns))

    @classmethod
    def reopened(cls, run: Run, fence: int | None = None) -> "Journal":
        """From the record as it is now, whatever became of the handle that `run` came from."""
        return cls(Run.objects.select_related("workspace").get(pk=run.pk), fence)

    def catch_up(self) -> None:
        with self.commit():
            pass

    @contextmanager
    def commit(self) -> Iterator[State]:
        """Locks the run and folds what others have appended; whatever the block appends is stored at its end."""
        if self._spoiled:
            raise RuntimeError("This journal's last commit failed; open a new one.")
        pending = _Pending()
        try:
            with write_transaction(), connections["default"].cursor() as cursor:
                self._lock(cursor)
                self._pending, pending.items = pending, self.state.items if self._listed else ()
                pending.label = self.run.label
                yield self.state
                # At the end, so that nothing comes between an event and the one that it goes with.
                for redaction in pending.redactions:
                    self.append(*redaction)
                self._store(cursor, pending)
        except BaseException:
            self._spoiled = pending.appended
            raise
        finally:
            self._pending = None
        if pending.appended:
            run_changed.send_robust(Journal, run_id=self.run.uid)

    def append(self, payload: Payload, evidence: Draft | None = None) -> Event:
        pending, state = self._pending, self.state
        assert pending is not None, "append inside commit()"
        step = state.step + isinstance(payload, ModelReplied)
        event = Event(state.seq + 1, step, now_ms(), payload, evidence.ref if evidence else None)
        digest = None
        self._label(payload, evidence, pending)
        if evidence is not None:
            evidence.run_key, evidence.seq, digest = self.run.pk, event.seq, evidence.salted_digest
            pending.drafts.append(evidence)
            if evidence.label <= self.run.label:
                self.texts.remember(evidence.ref, evidence.content)
            if evidence.redacted:
                pending.redactions.append((Redacted(event.seq, dict(evidence.redacted)), evidence.original))
        stored = encode_payload(payload)
        row = Row(event.seq, payload.KIND, payload.VERSION, step, event.at_ms, stored, event.evidence, digest)
        self._head = next_link(self._head, row)
        pending.rows.append((self.run.pk, *row, self._head))
        pending.appended = True
        project(self.run, state, event)
        if _concerns_relatives(self.run, state, payload):
            pending.columns["owes_word"] = True
        ended = state.status in FINAL
        self._fold(event)
        if self.run.evaluation and ended and state.status not in FINAL:
            raise Conflict(f"Run {self.run.uid} is an evaluation's result, and stays as it ended. Fork it to go on.")
        outbox.post(self.run, state, event)
        if event.seq % CHECKPOINT_EVERY == 0:
            self.checkpoint("interval")
        return event

    def flush(self) -> None:
        """Stores what has been appended so far, still uncommitted, so that the commit's own queries see it."""
        pending = self._pending
        assert pending is not None, "flush inside commit()"
        with connections["default"].cursor() as cursor:
            self._store(cursor, pending)

    def checkpoint(self, reason: str) -> None:
        assert self._pending is not None, "checkpoint inside commit()"
        seq = self.state.seq
        self._pending.checkpoints[seq] = (self.run.pk, seq, STATE_VERSION, reason, encode_state(self.state))

    def set_columns(self, **columns: Any) -> None:
        """Changes the lease's columns as part of this commit."""
        assert self._pending is not None, "set_columns inside commit()"
        self._pending.columns.update(columns)

    @cached_property
    def screen(self) -> Screen:
        return screen_of(self.run.workspace)

    @property
    def agent_reads(self) -> int:
        """The model of an imported run has seen all of it already."""
        return self.screen.safeguards.agent_clearance(self.state.agent) if self.state.agent else Label.SECRET

    def prepare(
        self,
        content: bytes | str | Screened,
        media_type: str = writing.TEXT,
        sources: tuple[str, ...] = (),
        *,
        tool: str = "",
    ) -> Draft:
        """The draft has placeholders for any secrets, so take sizes from it. `tool` is the one that gave the text."""
        if isinstance(content, str):
            content = content.encode(errors="surrogatepass")
        if isinstance(content, bytes):
            agent = self.state.agent or self.run.agent_name
            content = self.screen(content, is_json=media_type == writing.JSON, agent=agent, tool=tool)
        return writing.prepare_screened(self.run.workspace, content, media_type, sources)

    def _label(self, payload: Payload, evidence: Draft | None, pending: "_Pending") -> None:
        reader, own = current_reader(), evidence.label if evidence else 0
        if own or self.run.label or reader.highest:
            labelling.require_sight(reader, self.run.uid, pending.label, payload)
            own, seen = labelling.labels_after(reader, self.run.label, payload, own, self.agent_reads)
            if evidence:
                evidence.label = own
            if seen > self.run.label:
                self.run.label = pending.columns["label"] = seen

    def _fold(self, event: Event) -> None:
        apply(self.state, event)
        for follower in self.followers:
            follower(event)

    def _lock(self, cursor: CursorWrapper) -> None:
        if self.run.pk is None:
            self.run.save()
            return
        # SQLite's transaction already holds the whole database.
        lock = " FOR NO KEY UPDATE" if cursor.db.vendor == "postgresql" else ""
        cursor.execute(_READ_HEAD + lock, [self.run.pk])
        head_seq, head_hash, fence, self.run.label, self.run.counted, revision, self.may_be_held = cursor.fetchone()
        if self.fence is not None and fence != self.fence:
            raise LeaseLost(self.run.uid)
        if revision != self.run.workspace.revision:
            self.run.workspace.refresh_from_db()
            vars(self).pop("screen", None)
        if head_seq != self.state.seq:
            for event in events_between(self.run, self.state.seq):
                self._fold(event)
            if head_seq != self.state.seq:
                raise Unreadable(f"Events of run {self.run.uid} are missing. Run `agentops verify {self.run.uid}`.")
            self._head, self._listed = bytes(head_hash), listed(self.state)
            self._mirror({**self._listed, "head_seq": head_seq, "head_hash": self._head})

    def _store(self, cursor: CursorWrapper, pending: "_Pending") -> None:
        columns, batch = pending.columns, Batch(cursor)
        if pending.drafts:
            writing.add_to(batch, self.run.workspace, pending.drafts)
        if pending.rows:
            batch.add(_INSERT_EVENT, pending.rows)
            was, self._listed = self._listed, listed(self.state)
            # Only what changed: SQLite rewrites the index of any column that is named.
            columns.update((name, value) for name, value in self._listed.items() if was.get(name) != value)
            columns.update(head_seq=self.state.seq, head_hash=self._head, updated_ms=now_ms())
            if self.run.counted:
                columns["counted"] = False
        if self.state.items is not pending.items:
            inbox_items.mirror(self.run, pending.items, self.state.items)
        if pending.checkpoints:
            batch.add(_INSERT_CHECKPOINT, list(pending.checkpoints.values()))
        if columns:
            assignments = ", ".join(f"{name} = %s" for name in columns)
            batch.add(f"UPDATE runs_run SET {assignments} WHERE id = %s", [[*columns.values(), self.run.pk]])
        batch.send()
        self._mirror(columns)
        pending.rows, pending.drafts, pending.checkpoints, pending.columns = [], [], {}, {}
        pending.items = self.state.items

    def _mirror(self, columns: dict[str, Any]) -> None:
        vars(self.run).update(columns)


def _concerns_relatives(run: Run, before: State, payload: Payload) -> bool:
    if isinstance(payload, ModelCall):
        return run.relation == SUBTASK and before.status in FINAL and not before.through
    if not isinstance(payload, RunStopped | RolledBack | Superseded):
        return False
    return run.relation == SUBTASK or bool(before.delegations)


class _Pending:
    def __init__(self) -> None:
        self.appended = False
        # The run's, when the commit began.
        self.label = 0
        self.redactions: list[Entry] = []
        # Those that the inbox's table holds.
        self.items: tuple[Item, ...] = ()
        self.rows: list[tuple[Any, ...]] = []
        self.drafts: list[Draft] = []
        self.checkpoints: dict[int, tuple[Any, ...]] = {}
        self.columns: dict[str, Any] = {}


_READ_HEAD = (
    "SELECT head_seq, head_hash, fence, label, counted,"
    " (SELECT revision FROM access_workspace WHERE id = workspace_id),"
    " EXISTS (SELECT 1 FROM runs_hold WHERE workspace_id = runs_run.workspace_id) FROM runs_run WHERE id = %s"
)
_INSERT_EVENT = f"INSERT INTO runs_event (run_id, {', '.join(Row._fields)}, hash) VALUES ({', '.join(['%s'] * 10)})"
_INSERT_CHECKPOINT = (
    "INSERT INTO runs_checkpoint (run_id, seq, version, reason, state) VALUES (%s, %s, %s, %s, %s)"
    " ON CONFLICT DO NOTHING"
)
