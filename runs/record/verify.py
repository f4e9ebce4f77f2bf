"""Checks a run's record against itself: the chain, the evidence, and all that is folded from them."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import msgspec

from access.models import Workspace
from evidence.reading import Damaged, Original, originals
from evidence.writing import salted_digest
from runs.models import AgentVersion, Attempt, Checkpoint, Release, Run
from runs.record import ledger_writing
from runs.record.chain import Row, first_link, next_link
from runs.record.erasures import stated_erasures
from runs.record.events import Event, Forked, Unreadable, decode_payload
from runs.record.fold import apply
from runs.record.journal import listed
from runs.record.reading import of_lineage, stored
from runs.record.state import STATE_VERSION, State, decode_state

_PAGE = 500


@dataclass(frozen=True)
class Flaw(Exception):
    seq: int
    problem: str


def verify_run(run: Run, on_progress: Callable[[int], None] = lambda seq: None) -> Flaw | None:
    """The first bad event, if any. A run that is growing is checked up to the head that `run` holds."""
    try:
        _check_run(run, on_progress)
    except Flaw as flaw:
        return flaw
    return None


def _check_run(run: Run, on_progress: Callable[[int], None]) -> None:
    state, link = State(), first_link(run.ancestry[0][1] if run.ancestry else run.uid)
    attempts: dict[tuple[int, int], tuple[int, str, str, str]] = {}
    releases: set[tuple[int, str, int, int]] = set()
    erasures = cache(stated_erasures)
    for row, stored_hash, original, snapshot in _walk(run):
        if row.seq != state.seq + 1:
            raise Flaw(state.seq + 1, "it is missing")
        link = next_link(link, row)
        if link != stored_hash:
            raise Flaw(row.seq, "its hash does not match its content and the event before it")
        if row.evidence_ref and _evidence_problem(row, original, erasures):
            # An erasure may have landed since the page was read. It commits its event with its tombstone.
            original = originals(run.workspace, [row.evidence_ref]).get(row.evidence_ref)
            erasures.cache_clear()
            if problem := _evidence_problem(row, original, erasures):
                raise Flaw(row.seq, problem)
        try:
            payload = decode_payload(row.kind, row.version, row.payload)
        except Unreadable as error:
            raise Flaw(row.seq, str(error)) from None
        event = Event(row.seq, row.step, row.at_ms, payload, row.evidence_ref)
        if row.seq > run.inherited_seq:
            if isinstance(payload, Forked) and payload.run != run.uid:
                raise Flaw(row.seq, f"it begins another run, {payload.run}")
            for attempt in ledger_writing.entries(run, state, event):
                attempts[attempt.step, attempt.call] = (attempt.seq, attempt.ledger, attempt.key, attempt.outcome)
            if released := ledger_writing.release(run, state, event):
                releases.add((released.seq, released.made_in, released.step, released.call))
        apply(state, event)
        if snapshot is not None and not _holds(snapshot, state):
            raise Flaw(row.seq, "its checkpoint differs from the fold of the events")
        on_progress(row.seq)
    if state.seq < run.head_seq:
        raise Flaw(state.seq + 1, f"it is missing: the record ends early, and the run's head is event {run.head_seq}")
    # Events are read first, so the head read after them is past each one that was appended honestly.
    beyond = stored(run).filter(seq__gt=run.head_seq).order_by("-seq").values_list("seq", flat=True).first()
    if beyond and beyond > (head := Run.objects.values_list("head_seq", flat=True).get(pk=run.pk)):
        raise Flaw(head + 1, "it lies past the run's head")
    if link != bytes(run.head_hash):
        raise Flaw(state.seq, "its hash is not the run's head")
    for name, value in listed(state).items():
        if getattr(run, name) != value:
            raise Flaw(state.seq, f"the run's listed {name} differs from the fold of the events")
    _check_ledger(run, attempts)
    found = Release.objects.filter(run=run, seq__lte=run.head_seq).values_list("seq", "made_in", "step", "call")
    if wrong := releases ^ set(found):
        raise _ledger_flaw(run, min(wrong)[0])


def _check_ledger(run: Run, expected: dict[tuple[int, int], tuple[int, str, str, str]]) -> None:
    """A row that is lost or changed would let an effect happen again."""
    rows = (
        Attempt.objects.filter(run=run)
        .exclude(ledger="")
        .values_list("step", "call", "seq", "ledger", "key", "outcome")
    )
    found = {row[:2]: row[2:] for row in rows}
    head = Run.objects.values_list("head_seq", flat=True).get(pk=run.pk)
    since_the_check_began = {call for call, row in found.items() if run.head_seq < row[0] <= head}
    calls = (expected.keys() | found.keys()) - since_the_check_began
    if wrong := [(expected.get(call) or found[call])[0] for call in calls if expected.get(call) != found.get(call)]:
        raise _ledger_flaw(run, min(wrong))


def _ledger_flaw(run: Run, seq: int) -> Flaw:
    return Flaw(seq, f"the ledger disagrees with it; `agentops verify {run.uid} --rebuild-ledger` mends that")


def _walk(run: Run) -> Iterator[tuple[Row, bytes, Original | None, bytes | None]]:
    after = 0
    events = stored(run).filter(seq__lte=run.head_seq).order_by("seq").values_list(*Row._fields, "hash")
    while page := list(events.filter(seq__gt=after)[:_PAGE]):
        rows = [Row(*columns[:-1]) for columns in page]
        evidence = originals(run.workspace, [row.evidence_ref for row in rows if row.evidence_ref])
        checkpoints = Checkpoint.objects.filter(
            of_lineage(run), version=STATE_VERSION, seq__range=(after + 1, rows[-1].seq)
        )
        snapshots = {seq: _bytes(state) for seq, state in checkpoints.values_list("seq", "state")}
        for row, columns in zip(rows, page, strict=True):
            row = row._replace(payload=_bytes(row.payload), evidence_digest=_bytes(row.evidence_digest))
            yield row, _bytes(columns[-1]), evidence.get(row.evidence_ref or ""), snapshots.get(row.seq)
        after = rows[-1].seq


def _bytes(value: object) -> bytes:
    # SQLite lets an edit put any type in any column.
    return bytes(value) if isinstance(value, bytes | memoryview) else str(value or "").encode()


def _holds(snapshot: bytes, state: State) -> bool:
    try:
        return decode_state(snapshot) == state
    except msgspec.DecodeError:
        return False


def _content_hash(original: Original) -> bytes:
    hasher = hashlib.sha256()
    for chunk in original.chunks():
        hasher.update(chunk)
    return hasher.digest()


def _evidence_problem(
    row: Row, original: Original | None, erasures: Callable[[int], dict[str, bytes | None]]
) -> str | None:
    if original is None:
        return f"its evidence {row.evidence_ref} is missing"
    evidence, expected = original.evidence, row.evidence_digest
    if evidence.erasure_id:
        expected = erasures(evidence.run_key or 0).get(evidence.ref, expected)
    if evidence.erased:
        return None if expected is None else f"its evidence {row.evidence_ref} is gone, and no event erased it"
    try:
        if salted_digest(_bytes(evidence.salt), _content_hash(original)) != expected:
            return f"its evidence {row.evidence_ref} has changed"
    except Damaged as error:
        return str(error).rstrip(".")
    return None


def verify_version(workspace: Workspace, version: AgentVersion) -> str | None:
    """What is wrong with an agent version's stored files, if anything."""
    files: dict[str, list[str]] = version.files
    found = originals(workspace, [ref for ref, _ in files.values()])
    for path, (ref, digest) in files.items():
        try:
            if ref not in found or workspace.digest(_content_hash(found[ref])).hex() != digest:
                return f"its file {path} has changed or is missing"
        except Damaged as error:
            return f"its file {path}: {error}"
    return None
