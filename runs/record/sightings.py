"""The fingerprints that a run has seen: a projection, in plain SQL as every result asks it."""

import re
from collections.abc import Iterable

from django.db import connections

from access.models import Workspace
from runs.models import Run, Sighting
from runs.record import events as e

_ERROR_BYTES = 4000


def _number(workspace: Workspace, content: bytes) -> int:
    """A keyed digest that JSON readers keep exact."""
    return int.from_bytes(workspace.digest(content)[:7]) >> 3 or 1


def fingerprint(workspace: Workspace, asked: str, output: bytes) -> int:
    return _number(workspace, workspace.digest(output) + asked.encode(errors="surrogatepass"))


def error_kind(workspace: Workspace, tool: str, error: bytes, argument_values: Iterable[str]) -> int:
    """Equal for errors that differ only in the arguments they repeat, and in their numbers."""
    text = error[:_ERROR_BYTES]
    for value in sorted((value for value in argument_values if len(value) > 1), key=len, reverse=True)[:50]:
        text = text.replace(value.encode(errors="surrogatepass"), b"")
    return _number(workspace, tool.encode() + b" " + re.sub(rb"\d+", b"", text))


def first_seen(run: Run, fingerprint: int) -> int | None:
    with connections["default"].cursor() as cursor:
        cursor.execute("SELECT seq FROM runs_sighting WHERE run_id = %s AND fingerprint = %s", [run.pk, fingerprint])
        row = cursor.fetchone()
    return int(row[0]) if row else None


def project(run: Run, event: e.Event) -> None:
    if isinstance(result := event.payload, e.ToolResult) and result.fingerprint and not result.repeats:
        with connections["default"].cursor() as cursor:
            insert = "INSERT INTO runs_sighting (run_id, fingerprint, seq) VALUES (%s, %s, %s)"
            cursor.execute(insert, [run.pk, result.fingerprint, event.seq])
    elif isinstance(back := event.payload, e.RolledBack):
        # Work that is done again after a rollback is no repeat.
        Sighting.objects.filter(run=run, seq__gt=back.to).delete()
