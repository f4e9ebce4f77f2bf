"""A model's Markdown as HTML that can run nothing and fetch nothing."""

from collections.abc import Sequence
from typing import Any

from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.token import Token

# A table or a list can grow many times over as HTML.
MAX_HTML_CHARACTERS = 60_000
# The page's own headings come first.
_HEADING_SHIFT = 3


class SafeMarkdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("https://", "http://"))


def _link(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    link = tokens[index]
    link.attrs.update(rel="noopener noreferrer nofollow", title=link.attrs["href"])
    return str(renderer.renderToken(tokens, index, options, env))


def aligned_cell(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    """The content security policy would refuse the inline style that carries a column's alignment."""
    if style := tokens[index].attrs.pop("style", None):
        tokens[index].attrs["class"] = f"align-{str(style).removeprefix('text-align:')}"
    return str(renderer.renderToken(tokens, index, options, env))


def _heading(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    tokens[index].tag = f"h{min(int(tokens[index].tag[1]) + _HEADING_SHIFT, 6)}"
    return str(renderer.renderToken(tokens, index, options, env))


_parser = SafeMarkdown("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("image")
_parser.add_render_rule("link_open", _link)
_parser.add_render_rule("th_open", aligned_cell)
_parser.add_render_rule("td_open", aligned_cell)
_parser.add_render_rule("heading_open", _heading)
_parser.add_render_rule("heading_close", _heading)


def render_markdown(text: str) -> SafeString | None:
    """None when it would be too large."""
    html: str = _parser.render(text)
    return mark_safe(html) if len(html) <= MAX_HTML_CHARACTERS else None
