"""Finding a quote or a JSON field in the original, as a range of its bytes."""

import difflib
import json
import re
from decimal import Decimal

from compaction.jsonpaths import MAX_JSON_BYTES, parse_path
from compaction.messages import Span, as_text
from evidence.reading import Original
from runs.review.numbers import MARGIN, printed, rounds_to

MAX_QUOTE_CHARACTERS = 4000
_HINT_BYTES = 300
_LINES_COMPARED = 200
_SPACE = re.compile(r"[\s,:]*")
_TABLES = ("text/csv", "text/tab-separated-values")


class NotCited(Exception):
    """The message says what to cite instead."""


def locate(original: Original, quote: str = "", path: str = "") -> Span:
    """With both, the quote is looked for inside the field."""
    ref, content = original.evidence.ref, original.read()
    if original.evidence.erased:
        raise NotCited(f"{ref} has been erased.")
    if not (quote.strip() or path):
        raise NotCited(f"Give a quote from {ref}, or the path of a field in it.")
    start, end = _field(ref, content, path) if path else (0, len(content))
    return Span(ref, *(_quoted(ref, content, start, end, quote.strip()) if quote.strip() else (start, end)))


def number_within(original: Original, span: Span, value: Decimal) -> tuple[Decimal, Span]:
    """The number there that `value` is, or is rounded from."""
    lead = min(span.start, MARGIN)
    content, base = original.read(span.start - lead, span.end + MARGIN), span.start - lead
    found = list(printed(content, lead, span.end - base, original.evidence.media_type in _TABLES))
    if not (near := [one for one in found if rounds_to(one[0], value)]):
        there = ", ".join(dict.fromkeys(f"{number:f}" for number, _, _ in found[:10])) or "none"
        raise NotCited(
            f"{value:f} is not in what it cites; the numbers there are: {there}. If computed, give a formula."
        )
    number, start, end = min(near, key=lambda one: abs(one[0] - value))
    return number, Span(span.ref, base + start, base + end)


def _quoted(ref: str, content: bytes, start: int, end: int, quote: str) -> tuple[int, int]:
    if len(quote) > MAX_QUOTE_CHARACTERS:
        raise NotCited(f"A quote may have {MAX_QUOTE_CHARACTERS:,} characters.")
    # As it is, or as a JSON string holds it; line breaks and runs of spaces may differ.
    for form in dict.fromkeys([quote, json.dumps(quote, ensure_ascii=False)[1:-1], json.dumps(quote)[1:-1]]):
        words = form.encode(errors="replace").split()
        body = rb"\s+".join(map(re.escape, words))
        # Whole words and numbers only: 120 is not in 4120, nor in 120.5.
        before = rb"(?:(?<!\w)(?<!\d\.)|(?<=\\[nt]))" if words[0][:1].isalnum() else b""
        after = rb"(?!\w|\.\d)" if words[-1][-1:].isalnum() else b""
        pattern = re.compile(before + body + after)
        if first := pattern.search(content, start, end):
            if pattern.search(content, first.end(), end):
                raise NotCited(f"{ref} has that quote more than once. Quote more, such as its whole row.")
            return first.span()
    raise NotCited(f"{ref} does not hold that quote.{_hint(content[start:end], quote)} Copy it exactly.")


def _hint(content: bytes, quote: str) -> str:
    """The nearest line among those that share a word with the quote."""
    candidates: dict[str, None] = {}
    lowered = content.lower()
    for word in sorted(set(re.findall(r"\w{2,}", quote.lower())), key=lambda word: (-len(word), word))[:5]:
        position = 0
        while len(candidates) < _LINES_COMPARED and (
            position := lowered.find(word.encode(errors="replace"), position) + 1
        ):
            start = max(
                content.rfind(b"\n", max(position - _HINT_BYTES // 2, 0), position) + 1, position - _HINT_BYTES // 2
            )
            line = content[start : start + _HINT_BYTES].partition(b"\n")[0]
            candidates[as_text(line).strip()] = None
            position = max(position, start + len(line))
            if position > len(content) or len(candidates) % (_LINES_COMPARED // 5) == 0:
                break
    nearest = difflib.get_close_matches(quote[:_HINT_BYTES], candidates, 1, 0.2)
    return f" The nearest line is: {nearest[0]}\n" if nearest else ""


def _field(ref: str, content: bytes, path: str) -> tuple[int, int]:
    if len(content) > MAX_JSON_BYTES:
        raise NotCited(f"{ref} is too large to be cited by path. Give a quote.")
    text, decoder = content.decode(errors="surrogateescape"), json.JSONDecoder()

    def skip(position: int) -> int:
        space = _SPACE.match(text, position)
        return space.end() if space else position

    def members(position: int) -> dict[str, int]:
        """Where each value of the object or array at that position begins."""
        if text[position] not in "[{":
            return {}
        is_object, found, position = text[position] == "{", dict[str, int](), skip(position + 1)
        while text[position] not in "]}":
            key = str(len(found))
            if is_object:
                key, position = decoder.raw_decode(text, position)
                position = skip(position)
            found[key] = position
            position = skip(decoder.raw_decode(text, position)[1])
        return found

    try:
        steps = parse_path(path)
    except ValueError as error:
        raise NotCited(f"{str(error).capitalize()}.") from None
    try:
        position = skip(int(text.startswith("\ufeff")))
        end = decoder.raw_decode(text, position)[1]
        for step in steps:
            inside = members(position)
            key = str(step + len(inside) if isinstance(step, int) and step < 0 else step)
            if key not in inside:
                has = ", ".join(list(inside)[:20]) or "nothing inside"
                raise NotCited(f"{ref} has no single field at that path. Where it fails, there is: {has}.")
            position = inside[key]
        end = decoder.raw_decode(text, position)[1] if steps else end
    except (ValueError, IndexError, RecursionError):
        raise NotCited(f"{ref} is not JSON, so it has no fields. Give a quote.") from None
    start = len(text[:position].encode(errors="surrogateescape"))
    return start, start + len(text[position:end].encode(errors="surrogateescape"))
