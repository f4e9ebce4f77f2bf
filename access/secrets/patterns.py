"""Patterns that admins write. RE2 takes time in step with the text, so that no pattern can stall a run."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import re2

from access.errors import BadInput
from access.secrets.escapes import Unescaped

MAX_PATTERN_CHARACTERS = 1000
Range = tuple[int, int]


@lru_cache(maxsize=512)
def compiled(pattern: str, bytewise: bool = False) -> Any:
    options = re2.Options()
    options.log_errors = False
    if bytewise:
        options.encoding = re2.Options.Encoding.LATIN1
    return re2.compile(pattern.encode(), options)


def checked_pattern(pattern: str) -> str:
    if not pattern.strip() or len(pattern) > MAX_PATTERN_CHARACTERS or not pattern.isprintable():
        raise BadInput(f"A pattern is one line of 1 to {MAX_PATTERN_CHARACTERS:,} characters.")
    try:
        found = compiled(pattern).search(b"")
    except re2.error as error:
        why = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        raise BadInput(f"The pattern cannot be read: {why}. It is RE2, which has no look-around or \\1.") from None
    if found:
        raise BadInput("The pattern matches empty text, and so it would match everything.")
    return pattern


def ranges(pattern: str, content: bytes) -> Iterator[Range]:
    """Of each match, or of its group `secret` if the pattern has one."""
    regex = compiled(pattern)
    group = regex.groupindex.get(b"secret", 0)
    for match in regex.finditer(content):
        start, end = match.span(group)
        if start < end:
            yield start, end


def ranges_as_read(pattern: str, content: bytes, unescaped: Unescaped | None = None) -> list[Range]:
    """Also those that show only once JSON's escapes are read. Give `unescaped` to share it between patterns."""
    found = set(ranges(pattern, content))
    if b"\\" in content:
        view = unescaped or Unescaped(content)
        found.update((view.raw_offset(start), view.raw_offset(end)) for start, end in ranges(pattern, view.content))
    return sorted(found)


def literal(text: str) -> str:
    escaped: str = re2.escape(text)
    return escaped
