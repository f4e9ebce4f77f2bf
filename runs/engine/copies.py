"""Text that a policy copied out of other text may not stand in an event, so it becomes evidence of its own."""

from collections.abc import Iterable

from access.secrets.screening import Screened
from compaction.messages import Copied, Part, Parts, Span
from runs.record.journal import Journal


class CopiedText:
    def __init__(self, journal: Journal, parts: Iterable[Part], sources: tuple[str, ...]) -> None:
        self._ranges: dict[str, tuple[int, int]] = {}
        content = b""
        for part in parts:
            if isinstance(part, Copied) and part not in self._ranges:
                start, content = len(content), content + part.encode(errors="replace")
                self._ranges[part] = (start, len(content))
        # None when nothing was copied.
        self.evidence = journal.prepare(Screened(content), sources=sources) if content else None

    def as_ranges(self, parts: Parts) -> Parts:
        ref = self.evidence.ref if self.evidence else ""
        return tuple(Span(ref, *self._ranges[part]) if isinstance(part, Copied) else part for part in parts)
