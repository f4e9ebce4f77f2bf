"""The HTML of a window. A template would take longer over a thousand cells than all the rest of the page."""

import re
from collections.abc import Callable, Iterator
from html import escape

from django.utils.safestring import SafeString

from runs.views.viewer.marking import Range, Text, touches
from runs.views.viewer.tables import Cell, Row, Table
from runs.views.viewer.trees import Node, Tree
from runs.views.windows import Window

_NUMBER = re.compile(r"[-+(]?[$€£¥]?[0-9][0-9,.]*(?:[eE][-+]?[0-9]+)?[%)]?".encode())
_CLOSING = {b"{": "}", b"[": "]"}
# A longer cell wraps.
_LONG_CELL_BYTES = 60


def lines_html(window: Window, view: str, tone: Callable[[bytes], str] | None, marked: Range | None) -> SafeString:
    html = []
    for line in window.lines:
        rest = line.start == window.start and window.starts_mid_line
        # A range of nothing but a line's end has no character to mark.
        hit = touches(marked, line.start, line.end) and "<mark>" not in line.html
        classes = _classes(tone(line.content) if tone and not rest else "", "hit" * hit)
        link = _link(view, line.start, line.end, "…" * rest + line.label)
        characters = f"<code>{escape(line.characters, False)}</code>" if view == "hex" else ""
        html.append(f"<div{classes}>{link}<code data-at={line.start}>{line.html}</code>{characters}</div>\n")
    return SafeString("".join(html))


def table_html(table: Table, marked: Range | None, *, links: bool = True) -> SafeString:
    width = max(len(row.cells) for row in (table.header, *table.rows))
    numeric = [_is_numeric(table.rows[:10], column) for column in range(width)]

    def cells(row: Row, tag: str) -> Iterator[str]:
        for cell, right in zip([*row.cells, *[None] * (width - len(row.cells))], numeric, strict=True):
            if cell is None:
                yield "<td></td>"
            elif not row.end:
                yield f"<th{_classes('num' * right)}>{cell.text.html(None)}</th>"
            else:
                long = len(cell.text.content) > _LONG_CELL_BYTES
                classes = _classes("num" * right, "long" * long, "hit" * touches(marked, cell.start, cell.end))
                yield f"<{tag}{classes} data-at={cell.text.at}>{cell.text.html(marked)}</{tag}>"

    def tr(row: Row, label: str, tag: str) -> str:
        classes = _classes("hit" * touches(marked, row.start, row.end))
        return f"<tr{classes}><th>{label}</th>{''.join(cells(row, tag))}</tr>\n"

    body = (
        tr(row, _link("table", row.start, row.end, str(row.number)) if links else str(row.number), "td")
        for row in table.rows
    )
    return SafeString(f"<thead>{tr(table.header, 'Row', 'th')}</thead><tbody>{''.join(body)}</tbody>")


def tree_html(tree: Tree, marked: Range | None) -> SafeString:
    many = len(tree.root.children) > 1 or any(node.index for node in tree.root.children)
    return SafeString("".join(_node(node, many, marked) for node in tree.root.children))


def _node(node: Node, numbered: bool, marked: Range | None) -> str:
    label = f"{_run('b', node.key, marked)}: " if node.key else f"<i>{node.index}</i> " * numbered
    if node.value is not None:
        quoted = node.value.quoting == "json"
        opening, closing = ("…" if cut else '"' * quoted for cut in (node.began, node.goes_on))
        classes = _classes("leaf", "string" * quoted, "hit" * touches(marked, node.start, node.end))
        link = _link("json", node.start, node.end, "#")
        return f"<div{classes}>{link}{label}{opening}{_run('span', node.value, marked)}{closing}</div>\n"
    # Where an object ends is not known until a window reaches it.
    link = _link("json", node.start, node.opens + 1 if node.goes_on else node.end, "#")
    children = "".join(_node(child, node.bracket == b"[", marked) for child in node.children)
    count = node.children[-1].index + 1 if node.children else 0
    noun = ("key" if node.bracket == b"{" else "item") + "s" * (count != 1)
    size = "" if node.goes_on else f" <i>{count:,} {noun}</i>"
    # A range of nothing but punctuation is shown on what holds it.
    hit = touches(marked, node.start, node.opens + 1) or (
        touches(marked, node.start, node.end) and not any(touches(marked, c.start, c.end) for c in node.children)
    )
    brackets = _run("span", Text(node.bracket, node.opens), marked) + "…" * bool(count) + _CLOSING[node.bracket]
    earlier = "<p>… earlier</p>" * bool(node.began and node.children and node.children[0].index)
    return (
        f"<div>{link}<details open><summary{_classes('hit' * hit)}>{label}{brackets}{size}</summary>"
        f"{earlier}{children}{'<p>… more</p>' * node.goes_on}</details></div>\n"
    )


def _run(tag: str, text: Text, marked: Range | None) -> str:
    return f"<{tag} data-at={text.at}>{text.html(marked)}</{tag}>"


def _link(view: str, start: int, end: int, label: str) -> str:
    return f'<a href="?view={view}&amp;range={start}-{end}" tabindex="-1">{label}</a>'


def _classes(*names: str) -> str:
    return f' class="{joined}"' if (joined := " ".join(filter(None, names))) else ""


def _is_numeric(rows: list[Row], column: int) -> bool:
    cells: list[Cell | None] = [row.cells[column] for row in rows if column < len(row.cells)]
    values = [cell.text.content for cell in cells if cell and cell.text.content not in (b"", b"null")]
    return bool(values) and all(map(_NUMBER.fullmatch, values))
