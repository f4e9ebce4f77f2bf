"""Which pieces hold which hashed terms: FTS5 with no content or positions on SQLite, a GIN index on PostgreSQL."""

import time
from collections.abc import Collection, Sequence
from typing import Any

from django.db import connections

from evidence.search.pieces import FRAME_BITS, LARGE, UNREAD

TABLE = "evidence_terms"
Entry = tuple[int, Collection[int]]
# How long to wait for transactions that are adding blobs, before leaving them to the next sweep.
_SETTLE_SECONDS = 0.2
_WRITERS = (
    "SELECT virtualtransaction FROM pg_locks WHERE relation = 'evidence_blob'::regclass AND mode = 'RowExclusiveLock'"
    " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)


def _on_sqlite() -> bool:
    return connections["default"].vendor == "sqlite"


def _run(sql: str, values: Sequence[Any] = ()) -> list[Any]:
    with connections["default"].cursor() as cursor:
        cursor.execute(sql, values)
        return [row[0] for row in cursor.fetchall()] if cursor.description else []


def _stored(hashes: Collection[int]) -> str:
    return " ".join(map("{:06x}".format, hashes)) if _on_sqlite() else f"{{{','.join(map(str, hashes))}}}"


def add(entries: Sequence[Entry]) -> None:
    # In order of key, as FTS5 starts a new segment whenever a key is lower than the last.
    rows = [(key, _stored(hashes)) for key, hashes in sorted(entries, key=lambda entry: entry[0]) if hashes]
    with connections["default"].cursor() as cursor:
        cursor.executemany("INSERT INTO evidence_terms (rowid, terms) VALUES (%s, %s)", rows)
    if not _on_sqlite():
        # Merged as a batch, a common term's list is rewritten and logged once, and not once for each blob.
        _run("SELECT gin_clean_pending_list('evidence_by_term')")


def remove(entries: Sequence[Entry]) -> None:
    for key, hashes in entries:
        if not _on_sqlite():
            _run("DELETE FROM evidence_terms WHERE rowid = %s", [key])
            continue
        # With no content of its own, FTS5 must be told the very terms that it was given, and only once.
        for given in filter(None, ([UNREAD], hashes)):
            present = "SELECT rowid FROM evidence_terms WHERE evidence_terms MATCH %s AND rowid = %s"
            if _run(present, [_stored([min(given)]), key]):
                delete = "INSERT INTO evidence_terms (evidence_terms, rowid, terms) VALUES ('delete', %s, %s)"
                _run(delete, [key, _stored(given)])


def clear() -> None:
    _run(
        "INSERT INTO evidence_terms (evidence_terms) VALUES ('delete-all')"
        if _on_sqlite()
        # TRUNCATE would wait for a running backup, with every search behind it.
        else "DELETE FROM evidence_terms"
    )


def purge() -> None:
    """Rewrites SQLite's index without what was removed from it. PostgreSQL's is rewritten with its table."""
    if _on_sqlite():
        _run("INSERT INTO evidence_terms (evidence_terms) VALUES ('optimize')")


def _holding(hashes: Collection[int]) -> tuple[str, list[Any]]:
    if _on_sqlite():
        return "FROM evidence_terms WHERE evidence_terms MATCH %s", [f"({_stored(hashes)}) OR {_stored([UNREAD])}"]
    return "FROM evidence_terms WHERE (terms @> %s OR terms @> %s)", [_stored(hashes), _stored([UNREAD])]


def blobs_query(hashes: Collection[int], unindexed_from: int) -> tuple[str, list[Any]]:
    """SQL for the blobs that may hold all of these, which includes any that the index has yet to reach."""
    holding, values = _holding(hashes)
    blob = f"CASE WHEN rowid >= {LARGE} THEN (rowid - {LARGE}) >> {FRAME_BITS} ELSE rowid END"
    return f"SELECT {blob} {holding} UNION ALL SELECT id FROM evidence_blob WHERE id >= %s", [*values, unindexed_from]


def blobs_with(hashes: Collection[int], unindexed_from: int, limit: int) -> list[int]:
    """A large blob is listed once for each of its pieces."""
    sql, values = blobs_query(hashes, unindexed_from)
    return _run(f"{sql} LIMIT %s", [*values, limit])


def frames_with(hashes: Collection[int], blob_key: int) -> list[int]:
    """Of a blob of more than one frame."""
    (holding, values), first = _holding(hashes), LARGE + (blob_key << FRAME_BITS)
    keys = _run(f"SELECT rowid {holding} AND rowid >= %s AND rowid < %s", [*values, first, first + (1 << FRAME_BITS)])
    return sorted(key - first for key in keys)


def all_committed() -> bool:
    """Whether no blob can still appear with a key below those that could be seen before this call.

    PostgreSQL hands out keys before the commit, so a slow import may commit a low key after a quick step's high one.
    """
    if _on_sqlite():
        return True
    writers, deadline = set(_run(_WRITERS)), time.monotonic() + _SETTLE_SECONDS
    while writers and time.monotonic() < deadline:
        time.sleep(0.005)
        writers &= set(_run(_WRITERS))
    return not writers
