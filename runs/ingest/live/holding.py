"""Spans wait here until their trace has ended: a parent ends last, and the record cannot be put in order afterwards."""

import os
from collections import defaultdict
from collections.abc import Sequence

import zstandard
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.utils.crypto import salted_hmac

from access.actors import Actor
from access.models import Role
from access.transactions import write_transaction
from runs.clock import now_ms
from runs.ingest.live.models import HeldSpan, Trace
from runs.ingest.live.wire import Sent

# For stragglers once the root has come, and for a root that may never come.
AFTER_ROOT_MS = 5_000
WITHOUT_ROOT_MS = 600_000
# A batch is assembled in memory, so one of this size does not wait.
FULL_BYTES = 50_000_000
_NONCE_BYTES = 12


def hold(actor: Actor, sent: Sequence[Sent]) -> int:
    """Returns how many spans were left out for want of sound ids. Of a repeated span, the first copy counts."""
    actor.require(Role.OPERATOR, "send traces")
    traces: dict[str, dict[str, tuple[Sent, bytes]]] = defaultdict(dict)
    cipher = _cipher()
    for one in filter(lambda one: one.has_ids, sent):
        nonce = os.urandom(_NONCE_BYTES)
        sealed = nonce + cipher.encrypt(nonce, zstandard.compress(one.line, 1), None)
        traces[one.span.trace_id].setdefault(one.span.span_id, (one, sealed))
    # One commit for each, so that a request of many traces keeps no other writer waiting.
    for trace_id, spans in traces.items():
        with write_transaction():
            _add(actor, trace_id, spans)
    return sum(not one.has_ids for one in sent)


def _add(actor: Actor, trace_id: str, spans: dict[str, tuple[Sent, bytes]]) -> None:
    trace, _ = Trace.objects.select_for_update().get_or_create(
        workspace=actor.workspace, trace_id=trace_id, defaults={"sender": actor.id}
    )
    seen = set(trace.spans.filter(span_id__in=spans).values_list("span_id", flat=True))
    if not (new := [pair for span_id, pair in spans.items() if span_id not in seen]):
        return
    rows = (
        HeldSpan(
            trace=trace,
            span_id=one.span.span_id,
            batch=trace.closed + 1,
            start_ns=max(0, min(one.span.start_ns, 2**63 - 1)),
            size=len(one.line),
            sealed=sealed,
        )
        for one, sealed in new
    )
    HeldSpan.objects.bulk_create(rows, batch_size=100)
    trace.has_root |= any(one.is_root for one, _ in new)
    trace.open_bytes += sum(len(one.line) for one, _ in new)
    due = next_due(trace)
    trace.due_ms = min(due, trace.due_ms or due) if trace.has_root else due
    trace.save()


def next_due(trace: Trace) -> int:
    wait = 0 if trace.open_bytes >= FULL_BYTES else AFTER_ROOT_MS if trace.has_root else WITHOUT_ROOT_MS
    return now_ms() + wait


def opened(sealed: bytes) -> bytes | None:
    """None if the install's secret key has changed since."""
    try:
        return zstandard.decompress(_cipher().decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None))
    except InvalidTag:
        return None


def _cipher() -> AESGCM:
    return AESGCM(salted_hmac("agentops.held-spans", "", algorithm="sha256").digest())
