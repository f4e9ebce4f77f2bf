"""A window of a run's events, as rows that read as a story. A row never changes once its event is written."""

import re
from dataclasses import dataclass
from typing import Literal

import msgspec

from runs.describing import describe
from runs.models import Run
from runs.record import events as e
from runs.record.reading import decoded, stored
from runs.views.excerpts import Shelf, one_line
from runs.views.replies import reply_within

PAGE_ROWS = 60
_HEAD_BYTES = 4096
_LINE = 240
_HEADING = re.compile(r"^#{1,6} (.+)(?=\n)", re.MULTILINE)
_BOLD = re.compile(r"\*\*(\w[^*\n]*)\*\*")

Look = Literal["reply", "call", "result", "message", "compaction", "notice", "problem", "done", "quiet"]
# Their evidence is long, and its first line says nothing.
_UNQUOTED = (e.RequestSettings, e.SourceFile)
_STOP_LOOKS: dict[str, Look] = {"completed": "done", "failed": "problem"}


@dataclass(frozen=True)
class Row:
    event: e.Event
    look: Look
    label: str
    text: str = ""
    # The text is the model's reasoning, as it said nothing aloud.
    thought: bool = False
    failed: bool = False

    @property
    def latency_ms(self) -> int | None:
        payload = self.event.payload
        return payload.latency_ms if isinstance(payload, e.ModelCall | e.ToolResult) else None


@dataclass(frozen=True)
class Timeline:
    rows: list[Row]
    first: int
    last: int
    head: int
    page_rows: int = PAGE_ROWS

    @property
    def earlier(self) -> int | None:
        return max(self.first - PAGE_ROWS, 1) if self.first > 1 else None

    @property
    def at_tail(self) -> bool:
        return self.last >= self.head


def timeline(run: Run, first: int | None = None, around: int | None = None) -> Timeline:
    """From `first`, else around an event, else the tail."""
    tail = max(run.head_seq - PAGE_ROWS + 1, 1)
    if first is None:
        first = tail if around is None else around - PAGE_ROWS // 2
    first = max(min(first, tail), 1)
    last = min(first + PAGE_ROWS - 1, run.head_seq)
    return Timeline(rows_between(run, first, last), first, last, run.head_seq)


def rows_between(run: Run, first: int, last: int) -> list[Row]:
    events = decoded(stored(run).filter(seq__range=(first, last)).order_by("seq"))
    shelf = Shelf(run.workspace, (event.evidence for event in events if not isinstance(event.payload, _UNQUOTED)))
    return [_row(event, shelf) for event in events]


def _row(event: e.Event, shelf: Shelf) -> Row:
    ref = event.evidence
    match event.payload:
        case e.ModelReplied():
            reply, _ = reply_within(shelf, ref, _HEAD_BYTES)
            if said := reply.content.strip() or reply.reasoning_content.strip():
                return Row(event, "reply", "", one_line(_unmarked(said), _LINE), thought=not reply.content.strip())
            return Row(event, "reply", "", describe(event), thought=True)
        case e.CallStarted(tool=tool):
            return Row(event, "call", tool or "call", _arguments(shelf, ref))
        case e.ToolResult() as result:
            plain = result.outcome == "ok" and not result.earlier
            label = result.tool if plain else describe(event)
            return Row(event, "result", label, shelf.line(ref, _LINE, result.size), failed=result.outcome != "ok")
        case e.EpochStarted(cause=cause) if cause != "start":
            return Row(event, "compaction", "Compacted")
        case e.RunCreated() | e.MessageAdded(kind="user"):
            return Row(event, "message", describe(event), shelf.line(ref, _LINE))
    text = "" if isinstance(event.payload, _UNQUOTED) else shelf.line(ref, _LINE)
    return Row(event, _look(event.payload), describe(event), text)


def _unmarked(markdown: str) -> str:
    """Headings and bold marks are only noise on one line."""
    return _BOLD.sub(r"\1", _HEADING.sub(r"\1 ·", markdown))


def _look(payload: e.Payload) -> Look:
    match payload:
        case e.RunStopped(status=status):
            return _STOP_LOOKS.get(status, "notice")
        case e.ModelFaulted() | e.CallInterrupted():
            return "problem"
        case e.SummaryMade(failure=failure) if failure:
            return "problem"
        case e.CallSettled() | e.LateResult() | e.RunResumed() | e.DriverStarted(took_over=True):
            return "notice"
    return "quiet"


def _arguments(shelf: Shelf, ref: str | None) -> str:
    try:
        values = msgspec.json.decode(shelf.read(ref, 0, _HEAD_BYTES)[0], type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return shelf.line(ref, _LINE)
    return one_line(b", ".join(name.encode() + b"=" + bytes(value) for name, value in values.items()), _LINE)
