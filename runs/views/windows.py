"""A window on one piece of evidence: numbered lines or rows of hex, with a range marked."""

from dataclasses import dataclass

from access.actors import Actor
from compaction.messages import character_start
from evidence.models import Evidence
from evidence.reading import Original
from runs.describing import describe
from runs.finding import list_runs
from runs.models import Run
from runs.record.reading import event_at
from runs.views.viewer.marking import ROOM, Range, Text

WINDOW_BYTES = 32 * 1024
WINDOW_LINES = 300
HEX_ROW_BYTES = 16
HEX_WINDOW_BYTES = 128 * HEX_ROW_BYTES
# What is shown before a marked range.
_LEAD_BYTES = 1000
_LEAD_LINES = 8
_PRINTABLE = bytes(byte if 0x20 <= byte < 0x7F else ord(".") for byte in range(256))


@dataclass(frozen=True)
class Line:
    label: str
    start: int
    end: int
    content: bytes
    html: str
    # Beside a row of hex: the same bytes as characters.
    characters: str = ""


@dataclass(frozen=True)
class Window:
    lines: list[Line]
    start: int
    end: int
    starts_mid_line: bool = False


@dataclass(frozen=True)
class Origin:
    run: Run
    seq: int
    step: int
    description: str


def origin_of(actor: Actor, evidence: Evidence) -> Origin | None:
    run = list_runs(actor).filter(pk=evidence.run_key).first() if evidence.run_key else None
    if run is None or evidence.seq is None:
        return None
    event = event_at(run, evidence.seq)
    return Origin(run, event.seq, event.step, describe(event))


def text_window(original: Original, start: int, marked: Range | None = None, end: int | None = None) -> Window:
    start = _aligned(original, min(start, original.size))
    content = original.read(start, min(start + WINDOW_BYTES + 4, original.size if end is None else end))
    size = WINDOW_BYTES
    while True:
        lines = _lines(original, content[: character_start(content, size)], start, marked, end)
        if (used := sum(len(line.html.encode()) for line in lines)) <= ROOM:
            mid_line = start > 0 and original.read(start - 1, start) != b"\n"
            return Window(lines, start, lines[-1].end if lines else start, mid_line)
        size = int((lines[-1].end - start) * 0.9 * ROOM / used)


def _lines(original: Original, content: bytes, start: int, marked: Range | None, end: int | None) -> list[Line]:
    pieces = content.split(b"\n")
    unfinished = pieces.pop()
    pieces = [piece + b"\n" for piece in pieces]
    # A line that the window would cut is left for the next one, unless that would leave this one half empty.
    if unfinished and (start + len(content) in (original.size, end) or len(unfinished) > len(content) // 2):
        pieces.append(unfinished)
    lines, offset = [], start
    for number, piece in enumerate(pieces[:WINDOW_LINES], original.line_at(start)):
        text = piece.removesuffix(b"\r\n").removesuffix(b"\n")
        lines.append(Line(str(number), offset, offset + len(piece), text, Text(text, offset).html(marked)))
        offset += len(piece)
    return lines


def text_window_before(original: Original, end: int, marked: Range | None = None) -> Window:
    """The window that ends exactly here, so that paging back skips nothing."""
    end = _aligned(original, min(end, original.size))
    reach = WINDOW_BYTES - 4
    while (window := text_window(original, _start_before(original, end, reach, WINDOW_LINES), marked, end)).end < end:
        reach //= 2
    return window


def start_for(original: Original, offset: int) -> int:
    """Where a window starts that shows this byte with a little of what comes before."""
    return _start_before(original, min(offset, original.size), _LEAD_BYTES, _LEAD_LINES)


def hex_window(original: Original, start: int, marked: Range | None = None) -> Window:
    start = min(start, max(original.size - 1, 0)) // HEX_ROW_BYTES * HEX_ROW_BYTES
    content = original.read(start, start + HEX_WINDOW_BYTES)
    lines = []
    for at in range(0, len(content), HEX_ROW_BYTES):
        row, offset = content[at : at + HEX_ROW_BYTES], start + at
        low, high = _within(marked, offset, len(row))
        digits = row.hex(" ")
        if low < high:
            digits = f"{digits[: 3 * low]}<mark>{digits[3 * low : 3 * high - 1]}</mark>{digits[3 * high - 1 :]}"
        lines.append(Line(f"{offset:08x}", offset, offset + len(row), row, digits, row.translate(_PRINTABLE).decode()))
    return Window(lines, start, start + len(content))


def _within(marked: Range | None, offset: int, size: int) -> Range:
    low, high = marked or (0, 0)
    return min(max(low - offset, 0), size), min(max(high - offset, 0), size)


def _aligned(original: Original, offset: int) -> int:
    base = max(offset - 3, 0)
    return base + character_start(original.read(base, offset + 1), offset - base)


def _start_before(original: Original, end: int, most_bytes: int, most_lines: int) -> int:
    base = max(end - most_bytes, 0)
    pieces = original.read(base, end).split(b"\n")
    # The first piece is the rest of a line that began earlier.
    partial = base > 0 and len(pieces) > 1 and len(pieces[0]) < most_bytes // 2
    return end - len(b"\n".join(pieces[partial:][-most_lines:]))
