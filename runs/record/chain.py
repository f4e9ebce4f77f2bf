"""The hash chain. docs/record.md states this format for auditors; it cannot change."""

import hashlib
from typing import NamedTuple


class Row(NamedTuple):
    """An event as stored, in the order of its columns."""

    seq: int
    kind: str
    version: int
    step: int
    at_ms: int
    payload: bytes
    evidence_ref: str | None
    evidence_digest: bytes | None


def first_link(run_id: str) -> bytes:
    return hashlib.sha256(run_id.encode()).digest()


def next_link(previous: bytes, row: Row) -> bytes:
    evidence = f"{row.evidence_ref or ''} {(row.evidence_digest or b'').hex()}"
    header = f"{previous.hex()} {row.seq} {row.kind} {row.version} {row.step} {row.at_ms} {evidence}\n"
    return hashlib.sha256(header.encode() + row.payload).digest()
