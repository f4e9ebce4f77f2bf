"""Cutting text to a number of tokens, at line ends where it can and never inside a character."""

from compaction.messages import Parts, Span, as_text, character_start
from compaction.tokens import TokenCounter

# No text has more bytes to the token, bar long runs of one character; it saves counting what cannot fit.
MAX_BYTES_A_TOKEN = 12


def fits(content: bytes, tokens: int, count: TokenCounter) -> bool:
    return len(content) <= tokens * MAX_BYTES_A_TOKEN and count(as_text(content)) <= tokens


def fitting_head(content: bytes, tokens: int, count: TokenCounter) -> int:
    """How many leading bytes fit. It ends with a line or a word if one ends near, and never inside a character."""
    size = character_start(content, max(tokens, 0) * MAX_BYTES_A_TOKEN)
    while size and (used := count(as_text(content[:size]))) > tokens:
        size = character_start(content, int(size * min(tokens / used, 0.95)))
    if size < len(content) and (line_end := content.rfind(b"\n", size // 2, size)) >= 0:
        return line_end + 1
    if size < len(content) and (word_end := content.rfind(b" ", max(size - 40, size // 2), size)) >= 0:
        return word_end + 1
    return size


def fitting_tail(content: bytes, tokens: int, count: TokenCounter) -> int:
    """Where the trailing bytes that fit start."""
    start = character_start(content, max(len(content) - max(tokens, 0) * MAX_BYTES_A_TOKEN, 0))
    while start < len(content) and (used := count(as_text(content[start:]))) > tokens:
        size = int((len(content) - start) * min(tokens / used, 0.95))
        start = character_start(content, max(len(content) - size, start + 4))
    if start and (line_end := content.find(b"\n", start - 1, (start + len(content)) // 2)) >= 0:
        return line_end + 1
    return start


def quote(span: Span, content: bytes, tokens: int, count: TokenCounter) -> Parts:
    """The whole of `content`, which starts where `span` does, or its head and where the rest is."""
    size = fitting_head(content, tokens, count)
    if size >= span.end - span.start:
        return (span,)
    return (Span(span.ref, span.start, span.start + size), f"… [the rest is in {span.ref}]")
