"""A cited range, shown small and plainly for someone who is no engineer: rows, labelled values or lines."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from django.urls import reverse
from django.utils.safestring import SafeString

from access.models import Workspace
from compaction.messages import Span
from evidence.reading import Damaged, Original, originals
from runs.views.excerpts import Loss
from runs.views.viewer import formats, markup
from runs.views.viewer.marking import Range, Text, Unfit, touches
from runs.views.viewer.tables import MAX_ROW_BYTES, Row, Shape, table_window
from runs.views.viewer.trees import Node, tree_window

# A page may quote dozens of sources, so each shows at most this much of what is cited.
MAX_CITED_ROWS = 12
MAX_CITED_BYTES = 2000
_MARGIN_BYTES = 160
_LEAD_BYTES = 1000
_VALUES_AROUND = 6


@dataclass(frozen=True)
class Entry:
    """A line and its number, or a value and its label."""

    label: str
    html: SafeString
    cited: bool


@dataclass(frozen=True)
class ShownSource:
    span: Span
    # Of the range in the full viewer.
    url: str
    kind: Literal["table", "values", "lines", "binary", "lost"]
    table: SafeString | None = None
    entries: tuple[Entry, ...] = ()
    # In words, such as "Row 4" or "Line 12".
    where: str = ""
    # Whether more is cited than is shown.
    cut: bool = False
    loss: Loss = ""


def span_url(span: Span) -> str:
    return f"{reverse('evidence', args=[span.ref])}?range={span.start}-{span.end}"


def shown_source(workspace: Workspace, span: Span, context_lines: int = 2) -> ShownSource:
    """For templates/evidence/source.html. The caller has checked access. What is lost is reported, never raised."""
    blank = ShownSource(span, span_url(span), "lost")
    if (original := originals(workspace, [span.ref]).get(span.ref)) is None:
        return replace(blank, loss="damaged")
    if original.evidence.erased:
        return replace(blank, loss=original.evidence.loss)
    marked = min(span.start, original.size), min(span.end, original.size)
    try:
        found = formats.detect(original)
        if found.views[0] == "hex":
            return replace(blank, kind="binary")
        if found.table:
            with suppress(Unfit):
                return _rows(blank, original, found.table, marked, context_lines)
        if "json" in found.views:
            with suppress(Unfit):
                return _values(blank, original, marked)
        return _lines(blank, original, marked, context_lines)
    except Damaged:
        return replace(blank, loss="damaged")


def _rows(blank: ShownSource, original: Original, shape: Shape, marked: Range, context: int) -> ShownSource:
    table = table_window(original, shape, marked[0], MAX_ROW_BYTES)
    cited = [row for row in table.rows if touches(marked, row.start, row.end)][:MAX_CITED_ROWS]
    if not cited and not touches(marked, table.header.start, table.header.end):
        raise Unfit("the range lies outside the table")
    first, last = (cited[0].number, cited[-1].number) if cited else (0, 0)
    cut = bool(cited) and any(touches(marked, row.start, row.end) for row in table.rows if row.number > last)
    cut = cut or marked[1] > table.end
    while table.start and table.rows[0].number > first - context:
        # Back over the comma or the line's end, into the row before.
        gap = original.read(max(table.start - _LEAD_BYTES, 0), table.start)
        back = 1 if shape.delimiter else len(gap) - len(gap.rstrip(b" \t\r\n,")) + 1
        earlier = table_window(original, shape, table.start - back, MAX_ROW_BYTES)
        if earlier.start >= table.start or earlier.rows[-1].number < last:
            break
        table = earlier
    rows = [
        _shortened(row, marked) for row in table.rows if first - context <= row.number <= last + context * (not cut)
    ]
    html = markup.table_html(replace(table, rows=rows), marked, links=False)
    return replace(blank, kind="table", table=html, where=_where("Row", first, last) if cited else "Header", cut=cut)


def _shortened(row: Row, marked: Range) -> Row:
    def short(text: Text) -> Text:
        part = text.around(marked, _MARGIN_BYTES, len(text.content))
        before, after = ("…".encode() * more for more in (part.at > text.at, part.end < text.end))
        return Text(before + part.content + after, part.at - len(before), part.quoting)

    return replace(row, cells=[cell and replace(cell, text=short(cell.text)) for cell in row.cells])


def _values(blank: ShownSource, original: Original, marked: Range) -> ShownSource:
    tree = tree_window(original, max(marked[0] - _LEAD_BYTES, 0), 4 * MAX_CITED_BYTES)
    if tree.end <= marked[0]:
        tree = tree_window(original, marked[0], 4 * MAX_CITED_BYTES)
    holder, path, inner_path = tree.root, [], []
    node = holder
    while len(inner := [c for c in node.children if touches(marked, c.start, c.end)]) == 1 and inner[0].bracket:
        inner_path.append(_label(inner[0], node))
        node = inner[0]
        if node.bracket == b"{":
            holder, path = node, list(inner_path)
    leaves = list(_leaves(holder, ()))
    cited = [at for at, (_, leaf) in enumerate(leaves) if touches(marked, leaf.start, leaf.end)]
    if not cited:
        raise Unfit("the range holds no value")
    cut = len(cited) > MAX_CITED_ROWS or marked[1] > tree.end
    last = cited[:MAX_CITED_ROWS][-1] + _VALUES_AROUND * (not cut)
    entries = []
    for label, leaf in leaves[max(cited[0] - _VALUES_AROUND, 0) : last + 1]:
        text = leaf.value or Text(b"", leaf.end)
        html, short = _excerpt(text, marked, leaf.began, leaf.goes_on)
        entries.append(Entry(label, html or SafeString("(empty)"), touches(marked, leaf.start, leaf.end)))
        cut = cut or short
    return replace(blank, kind="values", entries=tuple(entries), where=" › ".join(filter(None, path)), cut=cut)


def _label(node: Node, parent: Node) -> str:
    if node.key:
        return node.key.plain()[:80].replace("_", " ")
    return f"item {node.index + 1:,}" if parent.bracket or node.index else ""


def _leaves(node: Node, path: tuple[str, ...]) -> Iterator[tuple[str, Node]]:
    for child in node.children:
        labels = (*path, _label(child, node))
        if child.children:
            yield from _leaves(child, labels)
        else:
            yield " › ".join(filter(None, labels)), child


def _lines(blank: ShownSource, original: Original, marked: Range, context: int) -> ShownSource:
    end = min(marked[1], marked[0] + MAX_CITED_BYTES)
    first = original.line_at(marked[0])
    last = min(original.line_at(max(end - 1, marked[0])), first + MAX_CITED_ROWS - 1)
    reach = _LEAD_BYTES * (context + 1)
    at = max(marked[0] - reach, 0)
    content = original.read(at, end + reach)
    base, stop, number = at, at + len(content), first - content.count(b"\n", 0, marked[0] - at)
    entries, cut = [], end < marked[1]
    for line in content.removesuffix(b"\n").split(b"\n"):
        after = at + len(line) + 1
        if first - context <= number <= last + context:
            if number > last and touches(marked, at, after):
                cut = True
                break
            began, goes_on = 0 < base == at, stop < min(after, original.size)
            html, _ = _excerpt(Text(line.removesuffix(b"\r"), at), (marked[0], end), began, goes_on)
            entries.append(Entry(str(number), html, touches(marked, at, after)))
        at, number = after, number + 1
    return replace(blank, kind="lines", entries=tuple(entries), where=_where("Line", first, last), cut=cut)


def _excerpt(text: Text, marked: Range, began: bool, goes_on: bool) -> tuple[SafeString, bool]:
    """With whether some of what is marked in it was left out."""
    part = text.around(marked, _MARGIN_BYTES, MAX_CITED_BYTES + 2 * _MARGIN_BYTES)
    before, after = "…" * (began or part.at > text.at), "…" * (goes_on or part.end < text.end)
    return SafeString(f"{before}{part.html(marked)}{after}"), touches(marked, part.end, text.end)


def _where(noun: str, first: int, last: int) -> str:
    return f"{noun} {first:,}" if first == last else f"{noun}s {first:,}–{last:,}"
