"""Restoring a bundle's runs as a record to read. Agents' files stay in the bundle, so no code enters by this door."""

from pathlib import Path

from django.db import DataError, IntegrityError, connections

from access import audit
from access.actors import Actor
from access.errors import BadInput, Conflict
from access.models import Role, Workspace
from access.transactions import write_transaction
from evidence import writing
from evidence.models import Erasure, Evidence
from runs.audit.bundle import Bundle, BundledRun, Piece, open_bundle
from runs.clock import as_datetime, now_ms
from runs.models import Checkpoint, Run, StoredEvent
from runs.record import events as e
from runs.record import projections
from runs.record.chain import Row, next_link
from runs.record.fold import apply
from runs.record.journal import CHECKPOINT_EVERY, listed
from runs.record.reading import load_state
from runs.record.state import STATE_VERSION, encode_state
from runs.record.verify import verify_run

AS_IT_WAS = (
    "A bundle comes as it was signed, so this workspace's rules and earlier erasures were not applied to it. Its runs"
    " have no agent here: a legal hold or a policy for an agent does not cover them."
)
_BATCH = 500
_COPIED = ("uid", "created_ms", "relation", "origin_seq", "revision", "family", "stub_ledger", "label")


def import_bundle(actor: Actor, path: Path) -> Run:
    """All or nothing. A run that is here already is left as it is, so what was erased from it stays erased."""
    actor.require(Role.ADMIN, "import an audit bundle")
    with open_bundle(path) as bundle:
        if problems := bundle.check().lines:
            raise BadInput(f"{path} fails its check, so nothing was imported. {problems[0]}")
        try:
            with write_transaction():
                return _restore_all(actor, bundle)
        except (IntegrityError, DataError, KeyError, AssertionError, Conflict, e.Unreadable) as error:
            raise BadInput(f"{path} does not fit this record, so nothing was imported: {error}") from None


def _restore_all(actor: Actor, bundle: Bundle) -> Run:
    runs: dict[str, Run] = {}
    added = []
    for bundled in bundle.manifest.runs:
        if (run := Run.objects.filter(uid=bundled.uid).first()) is None:
            added.append(run := _restore(actor, bundle, bundled, runs))
        elif run.workspace_id != actor.workspace.pk:
            raise Conflict(f"run {run.uid} is in another workspace of this install.")
        runs[run.uid] = run
    for piece in bundle.manifest.cited if added else ():
        _store(actor.workspace, bundle, piece, None, None)
    for run in added:
        if flaw := verify_run(run):
            raise Conflict(f"{run.uid}, event {flaw.seq}: {flaw.problem}.")
    for run in added:
        audit.record(actor, "run.imported", f"{run.uid}, from a bundle signed by {bundle.manifest.public_key}")
    return runs[bundle.manifest.run]


def _restore(actor: Actor, bundle: Bundle, bundled: BundledRun, runs: dict[str, Run]) -> Run:
    run = Run.objects.create(
        workspace=actor.workspace,
        origin=runs[bundled.origin] if bundled.origin else None,
        ancestry=[[runs[uid].pk, uid, through] for uid, through in bundled.ancestry],
        head_hash=b"",
        **{name: getattr(bundled, name) for name in _COPIED},
    )
    state = load_state(run, run.inherited_seq)
    batch: list[StoredEvent] = []

    def add(row: Row, link: bytes) -> None:
        batch.append(StoredEvent(run=run, hash=link, **row._asdict()))
        payload = e.decode_payload(row.kind, row.version, row.payload)
        apply(state, e.Event(row.seq, row.step, row.at_ms, payload, row.evidence_ref))
        if row.seq % CHECKPOINT_EVERY == 0:
            snapshot = encode_state(state)
            Checkpoint.objects.create(run=run, seq=row.seq, version=STATE_VERSION, reason="interval", state=snapshot)
        if len(batch) >= _BATCH:
            StoredEvent.objects.bulk_create(batch)
            batch.clear()

    for line in bundle.lines(bundled):
        if line.evidence:
            _store(actor.workspace, bundle, line.evidence, run.pk, line.seq)
        add(line.row, bytes.fromhex(line.hash))
    closing, seq = e.BundleImported(actor.id, bundle.manifest.public_key), state.seq + 1
    names = "\n".join(f"{uid} is {name}" for uid, name in bundle.manifest.people.items())
    note = writing.prepare(actor.workspace, f"Where the bundle was made:\n{names}")
    note.run_key, note.seq, note.label = run.pk, seq, run.label
    with connections["default"].cursor() as cursor:
        writing.insert(cursor, actor.workspace, [note])
    stored = e.encode_payload(closing)
    row = Row(seq, closing.KIND, closing.VERSION, state.step, now_ms(), stored, note.ref, note.salted_digest)
    add(row, head := next_link(bytes.fromhex(bundled.head_hash), row))
    StoredEvent.objects.bulk_create(batch)
    vars(run).update(listed(state), head_seq=seq, head_hash=head, updated_ms=row.at_ms)
    run.save()
    projections.rebuild(run)
    return run


def _store(workspace: Workspace, bundle: Bundle, piece: Piece, run_key: int | None, seq: int | None) -> None:
    row = Evidence.objects.filter(workspace=workspace, ref=piece.ref)
    if row.exists():
        # An earlier bundle cited it. It keeps its bytes, or its tombstone.
        if run_key and not row.filter(run_key=None).update(run_key=run_key, seq=seq):
            raise Conflict(f"evidence {piece.ref} belongs to another run.")
        return
    if piece.digest:
        draft = writing.prepare(workspace, bundle.content(piece), piece.media_type, piece.sources.split())
        draft.ref, draft.salt, draft.label = piece.ref, bytes.fromhex(piece.salt), piece.label
        draft.run_key, draft.seq = run_key, seq
        with connections["default"].cursor() as cursor:
            writing.insert(cursor, workspace, [draft])
    else:
        kept = {name: getattr(piece, name) for name in ("ref", "size", "media_type", "label", "sources")}
        Evidence.objects.create(workspace=workspace, run_key=run_key, seq=seq, **kept)
    if stone := piece.tombstone:
        facts = {"at": as_datetime(stone.at_ms), "by": stone.by, "policy": stone.policy}
        erasure, _ = Erasure.objects.get_or_create(workspace=workspace, uid=stone.erasure, defaults=facts)
        row.update(erasure=erasure, erased_ms=stone.at_ms)
