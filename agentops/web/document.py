"""A deliverable's Markdown as HTML in which every mark is shown, and that can run nothing and fetch nothing.

The parser does not say where in the source a piece of text came from. So a tag is put into each mark before parsing,
just after its first digit, where it cannot change how emphasis or a table is read. Only the rules for text turn a
tag into HTML; an address loses its tags, and no other attribute holds anything of the source.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import accumulate
from typing import Any
from urllib.parse import urlsplit

from django.utils.safestring import SafeString
from markdown_it.rules_inline import StateInline, entity
from markdown_it.token import Token

from agentops.web.document_charts import chart_html
from agentops.web.markdown import SafeMarkdown, aligned_cell
from runs.review.marks import Mark
from runs.views.excerpts import visible
from runs.views.reviewing.links import Links

# `visible` spells this character out and no named entity stands for it, so a text cannot forge a tag.
_EDGE = "\U000e0001"
_TAG = re.compile(rf"{_EDGE}(\d+){_EDGE}")
_CITATION = re.compile(rf"( ?)\[((?:F\d{_EDGE}\d+{_EDGE}\d*(?:, ?)?)+)\]")
# A line of a table can stand for thousands of empty cells.
MAX_HTML_CHARACTERS = 5_000_000


@dataclass(frozen=True)
class Block:
    """A paragraph, heading, list, table or chart, with its range in bytes of the source."""

    start: int
    end: int
    html: SafeString


@dataclass
class Document:
    text: str
    marks: Sequence[Mark]
    links: Links
    blocks: list[Block] = field(default_factory=list)
    # By their place among the marks. One inside an address is not shown.
    _shown: dict[int, Mark] = field(default_factory=dict)
    _made: dict[object, str] = field(default_factory=dict)

    @property
    def sourced(self) -> int:
        return sum(mark.is_number and bool(mark.finding) for mark in self._shown.values())

    @property
    def unsourced(self) -> list[str]:
        return [self.text[m.start : m.end] for m in self._shown.values() if m.is_number and not m.finding]

    def plain(self, tagged: str) -> str:
        return _TAG.sub("", tagged)

    def html(self, tagged: str) -> str:
        # A citation loses its brackets, and stays on the line of the word before it.
        pieces = _TAG.split(_CITATION.sub(lambda found: "\xa0" * len(found[1]) + re.sub(", ?", " ", found[2]), tagged))
        html, before = [], pieces[0]
        for index, after in zip(map(int, pieces[1::2]), pieces[2::2], strict=True):
            mark = self._shown[index] = self.marks[index]
            cut = _after_first_digit(self.text, mark)
            head, tail = self.text[mark.start : cut], self.text[cut : mark.end]
            head, tail = head if before.endswith(head) else before[-1:], tail if after.startswith(tail) else ""
            html += [escape(visible(before.removesuffix(head))), self._mark_html(mark, head + tail)]
            before = after.removeprefix(tail)
        return "".join([*html, escape(visible(before))])

    def _mark_html(self, mark: Mark, words: str) -> str:
        key = (words, mark.finding and mark.finding.name, mark.figure, mark.source)
        if key not in self._made:
            self._made[key] = self.links.html(mark, words)
        return self._made[key]


def render_document(text: str, marks: Sequence[Mark], links: Links) -> Document:
    document, pieces, at = Document(text, marks, links), [], 0
    for index, mark in enumerate(marks):
        cut = _after_first_digit(text, mark)
        pieces += [visible(text[at:cut]), f"{_EDGE}{index}{_EDGE}"]
        at = cut
    tagged = "".join([*pieces, visible(text[at:])])
    size = len(text.encode())
    line_starts = [0, *accumulate(len(line.encode()) + 1 for line in text.split("\n"))]
    tokens, first, room = _parser.parse(tagged), 0, MAX_HTML_CHARACTERS
    for last, token in enumerate(tokens):
        if token.level == 0 and token.nesting <= 0:
            start, end = (min(line_starts[line], size) for line in tokens[first].map or (0, 0))
            html = _parser.renderer.render(tokens[first : last + 1], _parser.options, {"document": document})
            document.blocks.append(Block(start, end, SafeString(html)))
            first, room = last + 1, room - len(html)
            if room < 0:
                document.blocks = [Block(0, size, SafeString(f"<pre>{document.html(tagged)}</pre>"))]
                break
    return document


def _after_first_digit(text: str, mark: Mark) -> int:
    return next(at + 1 for at in range(mark.start, mark.end) if text[at].isdigit())


class _Parser(SafeMarkdown):
    def normalizeLink(self, url: str) -> str:
        return super().normalizeLink(_TAG.sub("", url))

    def normalizeLinkText(self, link: str) -> str:
        """Decoding it could forge a tag."""
        return link


def _named_entity(state: StateInline, silent: bool) -> bool:
    """A numeric one could spell a number that was never checked."""
    return not state.src.startswith("&#", state.pos) and entity(state, silent)


def _text(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    return str(env["document"].html(tokens[index].content))


def _code(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    return f"<code>{_text(renderer, tokens, index, options, env)}</code>"


def _code_block(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    token, warning = tokens[index], ""
    language, _, heading = token.info.strip().partition(" ")
    if language.casefold() == "chart":
        try:
            return chart_html(f"{heading}\n{token.content}", env["document"])
        except ValueError as error:
            warning = f'<p class="hint">This chart cannot be drawn, so it is shown as written: {escape(str(error))}</p>'
    return f"{warning}<pre>{_code(renderer, tokens, index, options, env)}</pre>"


def _link_open(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    env["address"] = str(tokens[index].attrs["href"])
    return ""


def _link_close(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    """It follows its words and names its host, so that a link elsewhere cannot pass for a number's source."""
    try:
        host = urlsplit(env["address"]).hostname
    except ValueError:
        host = None
    address, name = escape(env["address"]), escape(host or "link")
    return f' <a class="outside" href="{address}" title="{address}" rel="noopener noreferrer nofollow">{name} ↗</a>'


def _heading(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    """The page has a title of its own."""
    token = tokens[index]
    if token.tag == "h1" and not env["document"].links.within_file:
        return '<h2 class="title">' if token.nesting > 0 else "</h2>"
    return str(renderer.renderToken(tokens, index, options, env))


# Without definitions of references, which would hide their lines and could turn [F1] into a link elsewhere.
_parser = _Parser("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable(["image", "reference"])
_parser.inline.ruler.at("entity", _named_entity)
_RULES: dict[str, Any] = {
    "text": _text,
    "code_inline": _code,
    "code_block": _code_block,
    "fence": _code_block,
    "link_open": _link_open,
    "link_close": _link_close,
    "heading_open": _heading,
    "heading_close": _heading,
    "th_open": aligned_cell,
    "td_open": aligned_cell,
    "table_open": lambda *_: '<div class="scrolls" tabindex="0" role="group" aria-label="Table"><table>',
    "table_close": lambda *_: "</table></div>",
}
for _name, _rule in _RULES.items():
    _parser.add_render_rule(_name, _rule)
