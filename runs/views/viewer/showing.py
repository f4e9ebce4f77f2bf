"""Choosing the view and the window that an address asks for."""

from dataclasses import dataclass, replace

from django.utils.safestring import SafeString

from evidence.reading import Original
from runs.views import windows
from runs.views.viewer import formats, markup
from runs.views.viewer.formats import Format
from runs.views.viewer.marking import ROOM, Range, Unfit, touches
from runs.views.viewer.tables import table_window
from runs.views.viewer.trees import tree_window
from runs.views.windows import HEX_ROW_BYTES, HEX_WINDOW_BYTES, WINDOW_BYTES

VIEWS = {"table": "Table", "json": "JSON", "diff": "Diff", "log": "Log", "text": "Text", "hex": "Hex"}
_TONES = {"diff": formats.diff_tone, "log": formats.log_tone}
# What a tree or a table shows before a marked range.
_LEAD_BYTES = 400
_LEAST_BYTES = 3000


@dataclass(frozen=True)
class Wanted:
    view: str = ""
    marked: Range | None = None
    # Where the window starts, or where it ends.
    at: int | None = None
    before: int | None = None


@dataclass(frozen=True)
class Shown:
    view: str
    html: SafeString
    start: int
    end: int
    # The views on offer, with their names.
    views: tuple[tuple[str, str], ...] = ()
    # Why this is not the view that was asked for.
    unfit: str = ""


def show(original: Original, wanted: Wanted) -> Shown:
    """Where a view cannot show the place, the next plainer one does."""
    found = formats.detect(original)
    view, unfit = wanted.view or found.views[0], ""
    if view in ("table", "json") and view not in found.views:
        view, unfit = "text", "its start does not look like that"
    while True:
        try:
            shown = (_structured if view in ("table", "json") else _lines)(original, found, replace(wanted, view=view))
        except Unfit as why:
            view, unfit = "json" if view == "table" and "json" in found.views else "text", str(why)
        else:
            views = tuple((name, label) for name, label in VIEWS.items() if name in (*found.views, view))
            return replace(shown, views=views, unfit=unfit)


def _lines(original: Original, found: Format, wanted: Wanted) -> Shown:
    marked, at = wanted.marked, wanted.at
    if wanted.view == "hex":
        if wanted.before is not None:
            at = -(-min(wanted.before, original.size) // HEX_ROW_BYTES) * HEX_ROW_BYTES - HEX_WINDOW_BYTES
        elif at is None:
            at = marked[0] - 4 * HEX_ROW_BYTES if marked else 0
        window = windows.hex_window(original, max(at, 0), marked)
    elif wanted.before:
        window = windows.text_window_before(original, wanted.before, marked)
    else:
        if at is None:
            at = windows.start_for(original, marked[0]) if marked else 0
        window = windows.text_window(original, at, marked)
    html = markup.lines_html(window, wanted.view, _TONES.get(wanted.view), marked)
    return Shown(wanted.view, html, window.start, window.end)


def _structured(original: Original, found: Format, wanted: Wanted) -> Shown:
    if wanted.before:
        # The window must end here, so that paging back skips nothing.
        end = min(wanted.before, original.size)
        reach = min(WINDOW_BYTES // 2, end)
        while (shown := _window(original, found, wanted, end - reach, end)).end < end and reach > 1:
            reach = max(min(reach * 3 // 4, (shown.end - shown.start) * 9 // 10), 1)
        return shown
    if wanted.at is not None or wanted.marked is None:
        return _window(original, found, wanted, min(wanted.at or 0, original.size - 1))
    start = min(wanted.marked[0], original.size - 1)
    shown = _window(original, found, wanted, max(start - _LEAD_BYTES, 0))
    if shown.end <= start:
        shown = _window(original, found, wanted, start)
    unmarked = "<mark>" not in shown.html and 'hit"' not in shown.html
    if unmarked and touches(wanted.marked, 0, original.size):
        raise Unfit("the range lies outside what that view shows")
    return shown


def _window(original: Original, found: Format, wanted: Wanted, start: int, end: int | None = None) -> Shown:
    size = WINDOW_BYTES
    while size >= _LEAST_BYTES:
        if wanted.view == "table" and found.table:
            table = table_window(original, found.table, start, size, end)
            shown = Shown("table", markup.table_html(table, wanted.marked), table.start, table.end)
        else:
            tree = tree_window(original, start, size, end)
            shown = Shown("json", markup.tree_html(tree, wanted.marked), tree.start, tree.end)
        if len(shown.html.encode()) <= ROOM:
            return shown
        size //= 2
    raise Unfit("it would make too large a page")
