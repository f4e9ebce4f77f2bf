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
from runs.views.excerpts import fitting, indented_json, visible

WINDOW_BYTES = 32 * 1024
WINDOW_LINES = 300
HEX_ROW_BYTES = 16
HEX_WINDOW_BYTES = 128 * HEX_ROW_BYTES
_WINDOW_ROOM = 100_000
# What is shown before a marked range.
_LEAD_BYTES = 1000
_LEAD_LINES = 8
_PRINTABLE = bytes(byte if 0x20 <= byte < 0x7F else ord(".") for byte in range(256))

Range = tuple[int, int]


@dataclass(frozen=True)
class Line:
    label: str
    start: int
    end: int
    before: str
    marked: str = ""
    after: str = ""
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
    content = content[: fitting(content[: character_start(content, WINDOW_BYTES)], _WINDOW_ROOM)]
    pieces = content.split(b"\n")
    unfinished = pieces.pop()
    pieces = [piece + b"\n" for piece in pieces]
    # A line that the window would cut is left for the next one, unless that would leave this one half empty.
    if unfinished and (start + len(content) in (original.size, end) or len(unfinished) > len(content) // 2):
        pieces.append(unfinished)
    lines, offset = [], start
    for number, piece in enumerate(pieces[:WINDOW_LINES], original.line_at(start)):
        text = piece.removesuffix(b"\r\n").removesuffix(b"\n")
        low, high = (character_start(text, edge) for edge in _within(marked, offset, len(text)))
        shown = visible(text[:low]), visible(text[low:high]), visible(text[high:])
        lines.append(Line(str(number), offset, offset + len(piece), *shown))
        offset += len(piece)
    return Window(lines, start, offset, start > 0 and original.read(start - 1, start) != b"\n")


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
        cut = 3 * low, max(3 * high - 1, 3 * low)
        shown = digits[: cut[0]], digits[cut[0] : cut[1]], digits[cut[1] :]
        lines.append(Line(f"{offset:08x}", offset, offset + len(row), *shown, row.translate(_PRINTABLE).decode()))
    return Window(lines, start, start + len(content))


def json_window(original: Original) -> Window | None:
    """The whole, indented, if it is small JSON. Its lines are not the original's, so they have no ranges."""
    indented = indented_json(original.read(), WINDOW_BYTES * 2) if original.size <= WINDOW_BYTES else None
    if indented is None or indented.count(b"\n") > WINDOW_LINES * 3:
        return None
    lines = [Line(str(number), 0, 0, visible(line)) for number, line in enumerate(indented.split(b"\n"), 1)]
    return Window(lines, 0, original.size)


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
