"""From held spans to runs. Each move can be repeated, so a kill or a second sweeper adds nothing twice."""

from dataclasses import dataclass, field, replace
from functools import partial
from io import BytesIO

from access.actors import Actor
from access.errors import BadInput
from access.models import Role, Workspace
from access.transactions import write_transaction
from runs.clock import HOUR_MS, now_ms
from runs.describing import counted
from runs.ingest.appending import Appender
from runs.ingest.live import holding
from runs.ingest.live.lateness import added_turns
from runs.ingest.live.models import HeldSpan, Trace
from runs.ingest.live.wire import span_in
from runs.ingest.notes import Notes
from runs.ingest.storing import Original, store
from runs.ingest.traces.assembling import FORMAT, transcripts_of
from runs.ingest.traces.spans import Span
from runs.ingest.transcript import Transcript
from runs.models import Run
from runs.record import events as e
from runs.record.journal import Journal

# The newest spans are kept for a while after they are recorded, to place late ones by.
KEPT_MS, KEPT_BYTES = HOUR_MS, 20_000_000
# After which a batch that a sweeper took, and did not finish, is tried again.
RETRY_MS = 120_000


@dataclass
class _Batch:
    earlier: list[Span] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    file: BytesIO = field(default_factory=BytesIO)
    unreadable: int = 0


def settle_due(at_ms: int | None = None) -> int:
    """Returns how many traces were due."""
    due = Trace.objects.filter(due_ms__lte=at_ms or now_ms()).order_by("due_ms")
    keys = list(due.values_list("pk", flat=True)[:100])
    for key in keys:
        _settle(key, at_ms or now_ms())
    return len(keys)


def empty(workspace: Workspace) -> None:
    """Records all that waits and keeps no content, so that an erasure finds every copy in the record."""
    for key in Trace.objects.filter(workspace=workspace, due_ms__isnull=False).values_list("pk", flat=True):
        # At most: a batch that was cut short, the open one, and letting go.
        for _ in range(3):
            _settle(key, 2**63 - 1)


def _settle(key: int, at_ms: int) -> None:
    with write_transaction():
        if not (trace := Trace.objects.select_for_update().filter(pk=key, due_ms__lte=at_ms).first()):
            return
        if trace.closed == trace.recorded:
            if not trace.open_bytes:
                _let_go(trace)
                return
            trace.closed, trace.open_bytes = trace.closed + 1, 0
        trace.due_ms = now_ms() + RETRY_MS
        trace.save()
    batch = _read(trace)
    if trace.run:
        _add_late(trace, trace.run, batch)
    else:
        _add_first(trace, batch)


def _let_go(trace: Trace) -> None:
    if trace.run_id is None:
        trace.delete()
        return
    trace.spans.update(sealed=None)
    trace.due_ms = None
    trace.save()


def _read(trace: Trace) -> _Batch:
    batch = _Batch()
    held = trace.spans.filter(batch__lte=trace.closed, sealed__isnull=False).order_by("start_ns", "span_id")
    for number, sealed in held.values_list("batch", "sealed").iterator(100):
        is_new = number == trace.closed or trace.run_id is None
        if (line := holding.opened(bytes(sealed or b""))) is None:
            batch.unreadable += is_new
        elif is_new:
            batch.spans.append(span_in(line))
            batch.file.write(line)
        else:
            batch.earlier.append(span_in(line))
    return batch


def _assembled(spans: list[Span], unreadable: int = 0) -> Transcript | None:
    notes = Notes()
    lost = [f"{counted(unreadable, 'span')} could not be read: the secret key has changed."] * bool(unreadable)
    try:
        found = transcripts_of(spans, notes)
    except BadInput as error:
        return Transcript(FORMAT, "", [], warnings=[f"Only the trace's spans are kept: {error}"])
    return replace(found[0], warnings=notes.warnings() + lost) if found else None


def _add_first(trace: Trace, batch: _Batch) -> None:
    if (transcript := _assembled(batch.spans, batch.unreadable)) is None:
        # No model call so far: one of the application's other traces.
        with write_transaction():
            _mark_recorded(trace)
        return
    if not trace.has_root:
        transcript.warnings.append("The trace's root span had not come when it was recorded.")
    actor, digest = Actor(trace.workspace, Role.OPERATOR, trace.sender), f"trace {trace.trace_id}".encode()
    name = f"{batch.spans[0].name}, trace {trace.trace_id}"
    run = store(actor, name, trace.workspace.digest(digest).hex(), transcript, Original.of(batch.file)).run
    journal = Journal.reopened(run)
    with journal.commit():
        if _mark_recorded(trace, run):
            journal.append(e.Connected("traces"))


def _add_late(trace: Trace, run: Run, batch: _Batch) -> None:
    journal, after = Journal.reopened(run), _assembled(batch.earlier + batch.spans, batch.unreadable)
    appender, original = Appender(journal), Original.of(batch.file)
    appends = [appender.prepare(turn) for turn in (added_turns(_assembled(batch.earlier), after) if after else ())]
    late = f"{counted(len(batch.spans), 'span')} came after the trace was recorded. What is new is at its end."
    report = journal.prepare("\n".join([*(after.warnings if after else ()), late]))
    for number in range(len(original.ends)):
        appends.append(partial(journal.append, e.SourceFile(FORMAT), journal.prepare(original.piece(number))))
    with journal.commit():
        if _mark_recorded(trace, run):
            for append in appends:
                append()
            journal.append(e.ImportFinished(None, None), report)


def _mark_recorded(taken: Trace, run: Run | None = None) -> bool:
    """False if another sweeper got ahead."""
    if not (trace := Trace.objects.select_for_update().filter(pk=taken.pk, recorded=taken.recorded).first()):
        return False
    trace.recorded, trace.run = taken.closed, run
    trace.due_ms = holding.next_due(trace) if trace.open_bytes else now_ms() + KEPT_MS
    trace.save()
    held, room = HeldSpan.objects.filter(trace=trace, batch__lte=trace.recorded, sealed__isnull=False), KEPT_BYTES
    for start_ns, size in held.order_by("-start_ns").values_list("start_ns", "size"):
        if (room := room - size) < 0:
            held.filter(start_ns__lte=start_ns).update(sealed=None)
            break
    return True
