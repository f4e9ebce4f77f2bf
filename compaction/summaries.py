"""Asking for a summary, and checking the one that comes back."""

import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal

from compaction.epochs import FIXED, history
from compaction.fitting import MAX_BYTES_A_TOKEN, fitting_head
from compaction.identifiers import identifiers, message_text
from compaction.messages import MESSAGE_TOKENS, Message, Part, Span, steps_of, total_tokens
from compaction.policy import Context, Summary, SummaryRequest

SUMMARY_TOKENS = 500
MOST_FLAGS = 12
# With less room than this for the text to summarise, a window is of no use.
_LEAST_PART_TOKENS = 200
_NUMBER = re.compile(r"(?<![\w.-])\d{1,3}(?:,\d{3})+(?:\.\d+)?(?![\w-])|(?<![\w.-])\d+(?:\.\d+)?(?![\w-])", re.ASCII)


def summary_requests(
    context: Context, cut: int, window: int | None, question: Callable[[int, int, int], str]
) -> list[SummaryRequest]:
    """One request on the cached prefix, or several if that is over the summariser's window.

    `question` gets the first and last step, and the number of requests.
    """
    leaving = context.messages[:cut]
    if not (steps := [message.step for message in history(leaving) if message.kind == "reply"]):
        return []
    window = min(window or context.budget, context.budget)
    ask = context.message("notice", [question(steps[0], steps[-1], 1)])
    if (context.overhead + total_tokens(leaving)) * context.gauge.ratio + ask.tokens <= window:
        return [SummaryRequest(cut, ask, steps[0], steps[-1])]
    prefix = next(position for position, message in enumerate(leaving) if message.kind not in FIXED)
    room = int(window * 0.9 / context.gauge.scale) - context.overhead - total_tokens(leaving[:prefix]) - ask.tokens
    if room < _LEAST_PART_TOKENS:
        return []
    parts = list(_packed(context, leaving[prefix:], room))
    requests = []
    for part in parts:
        first, last = (bound(message.step or steps[0] for message in part) for bound in (min, max))
        ask = context.message("notice", [question(first, last, len(parts))])
        requests.append(SummaryRequest(prefix, ask, first, last, tuple(part)))
    return requests


def _packed(context: Context, messages: Sequence[Message], room: int) -> Iterator[list[Message]]:
    part: list[Message] = []
    for step in steps_of(messages):
        pieces = [step] if total_tokens(step) <= room else [[p] for m in step for p in _as_text(context, m, room)]
        for piece in pieces:
            if part and total_tokens([*part, *piece]) > room:
                yield part
                part = []
            part += piece
    yield part


def _as_text(context: Context, message: Message, room: int) -> Iterator[Message]:
    """A step too large for one request cannot stay a call and its results, so it is quoted piece by piece."""
    label = f"[Part of a {message.kind} of step {message.step}]\n"
    parts: Sequence[Part] = message.parts
    if message.kind == "reply" and message.ref:
        parts = [Span(message.ref, 0, len(context.read(message.ref) or b""))]
    for span in (part for part in parts if isinstance(part, Span)):
        start = span.start
        while start < span.end and (
            content := context.read(span.ref, start, min(start + room * MAX_BYTES_A_TOKEN + 4, span.end))
        ):
            size = fitting_head(content, room - 3 * MESSAGE_TOKENS, context.count)
            piece = (label, Span(span.ref, start, start + size))
            yield Message("notice", MESSAGE_TOKENS + context.tokens(piece), piece, step=message.step)
            start += size


def checked(context: Context, request: SummaryRequest, ref: str, text: str) -> Summary:
    """Flags the identifiers and numbers that the summary's sources lack. Earlier summaries are not sources."""
    names = {text.index(name): name for name in identifiers(text) if not name.isdigit()}
    # Small whole numbers are mostly the model's own counting, and step numbers are in the question.
    numbers = {
        match[0]: match.start()
        for match in reversed(list(_NUMBER.finditer(text)))
        if not (len(match[0]) < 10 and match[0].isdigit() and int(match[0]) <= max(request.last_step, 20))
    }
    read = request.messages(context.messages) if names or numbers else ()
    sources = "\n".join(message_text(message, context.read) for message in read)
    for earlier in context.summaries:
        sources = sources.replace(context.text([earlier.span]), "")
    sources = sources.lower()
    missing = {position: name for position, name in names.items() if name.lower() not in sources}
    missing |= {position: number for number, position in numbers.items() if not _holds_number(sources, number)}
    flags = []
    for position, word in sorted(missing.items())[:MOST_FLAGS]:
        start = len(text[:position].encode())
        flags.append(Span(ref, start, start + len(word)))
    return Summary(Span(ref, 0, len(text.encode())), request.first_step, request.last_step, tuple(flags))


def _holds_number(text: str, written: str) -> bool:
    """With or without separators of thousands, and trailing zeros."""
    number = Decimal(written.replace(",", "")).normalize()
    is_fraction = number != number.to_integral_value()
    for form in {written, f"{number:f}", f"{number:,f}"}:
        start = -1
        while (start := text.find(form, start + 1)) >= 0:
            after = text[start + len(form) : start + len(form) + 20]
            if (
                not text[start - 1 : start].isdigit()
                and not (after.lstrip("0") if is_fraction else after)[:1].isdigit()
            ):
                return True
    return False
