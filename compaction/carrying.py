"""What a `structured` epoch keeps of the steps that leave: pins, summaries, needed lines, names, references."""

import re
from collections.abc import Iterator, Sequence

from compaction.fitting import quote
from compaction.identifiers import argument_text, identifiers, worth_listing
from compaction.memory import LOOKUPS
from compaction.messages import Copied, Message, Part, Span
from compaction.policy import Context, Summary, Treatment
from compaction.previews import name_list
from compaction.wire import shown_reply
from compaction.wording import Wording

HEADING = '[Earlier steps] They have left your context; search, read_evidence and read_ledger("steps") reach them.'
_USED = "\n\nNames that you used, latest first: "
_SEEN = "\n\nOther names that you saw: "
_LINE_BYTES = 400
_LINES_A_NAME = 2
_MOST_SUMMARIES = 10
# Results further back than this would hardly get a name in, and are not read for them.
_RESULT_TOKENS_READ = 12_000
_OUR_HEADER = re.compile(r"\A\[ev_.*")
_USED_SHARE = 0.6
# What a mention of a name counts for, against one that is a step later.
_FADING = 0.95


class Carried:
    """Each method adds one section, within the tokens that it is given."""

    def __init__(self, context: Context, leaving: Sequence[Message]) -> None:
        self._context = context
        self._leaving = leaving
        self.parts: list[Part] = [HEADING]
        self.summaries: list[Summary] = []
        # By reference: how a piece of evidence was carried, why, and its tokens.
        self.kept: dict[str, tuple[Treatment, str, int]] = {}

    def add_summaries(self, summaries: Sequence[Summary], tokens: int, most_each: int) -> None:
        """The newest that fit, each as it was first written. The older ones give way to their references."""
        context = self._context
        entries: list[Part] = []
        for summary in reversed(summaries[-_MOST_SUMMARIES:]):
            author = "a person corrected the summary" if summary.corrected else "a model summarised them; not a rule"
            entry: list[Part] = [f"\n\nSteps {summary.first_step} to {summary.last_step}, as {author}:\n"]
            entry += quote(summary.span, context.read(summary.span.ref) or b"", most_each, context.count)
            if summary.unsupported:
                entry += [
                    "\n[Not found in those steps:",
                    *(part for s in summary.unsupported for part in (" ", s)),
                    "]",
                ]
            tokens -= context.tokens(entry)
            if self.summaries and tokens < 0:
                break
            self.summaries.insert(0, summary)
            entries[:0] = entry
        if self.summaries and (first := self.summaries[0].first_step) > 1:
            self.parts.append(f'\n\nSteps before {first}: read_ledger("summaries") has the references.')
        self.parts += entries

    def add_pins(self, tokens: int) -> None:
        """The newest first, if they do not all fit; the others are named."""
        context = self._context
        entries: list[Part] = []
        for pin in reversed(context.task.pins()):
            text = Wording(context.read, context.count, context.budget).quoted(pin, max(tokens - 30, 0))
            entry: list[Part] = [f"\n\nPinned from {pin.ref}:\n", *text]
            size = context.tokens(entry)
            tokens -= size
            self.kept[pin.ref] = (
                ("verbatim", "what was pinned of it", size)
                if text == (pin,)
                else ("referenced", "pinned, but too large", size)
            )
            entries[:0] = entry
        self.parts += entries

    def add_needed_lines(self, tokens: int) -> None:
        """The lines of results that hold a value which the latest milestone's remaining work names."""
        context = self._context
        wanted = dict.fromkeys(identifiers(context.task.pending()), _LINES_A_NAME)
        lines: dict[Span, None] = {}
        for span, content in self._quoted_results() if wanted else ():
            for name in [name for name, lines_left in wanted.items() if lines_left]:
                if match := re.search(rb"(?<!\w)%s(?!\w)" % re.escape(name.encode()), content):
                    start = max(content.rfind(b"\n", 0, match.start()) + 1, match.start() - _LINE_BYTES // 2)
                    end = min((content + b"\n").index(b"\n", match.end()), start + _LINE_BYTES)
                    lines[Span(span.ref, span.start + start, span.start + end)] = None
                    wanted[name] -= 1
        heading = ["\n\nLines that your remaining work needs:"]
        for line in lines:
            entry: list[Part] = [*heading, f"\n{line.ref}: ", line]
            if (size := context.tokens(entry)) <= tokens:
                tokens -= size
                self.parts += entry
                heading = []
                self.kept.setdefault(line.ref, ("verbatim", "the lines that pending work needs", size))

    def _quoted_results(self) -> Iterator[tuple[Span, bytes]]:
        """Newest first, with what the last epoch carried, so that a needed line stays for as long as it is needed."""
        not_sources = {summary.span.ref for summary in self._context.summaries} | set(self.kept)
        for message in reversed(self._leaving):
            if message.kind in ("result", "earlier"):
                for part in message.parts:
                    if isinstance(part, Span) and part.ref not in not_sources:
                        content = self._context.read(part.ref, part.start, part.end) or b""
                        if _USED.encode() not in content and _SEEN.encode() not in content:
                            yield part, content

    def add_references(self, tokens: int) -> None:
        lines: list[str] = []
        for message in reversed(self._leaving):
            if (
                message.kind == "result"
                and message.ref not in self.kept
                and message.tool not in LOOKUPS
                and message.tokens > 100
            ):
                line = f"\n- step {message.step} {message.tool}: {message.ref}"
                if (tokens := tokens - self._context.count(line)) < 0:
                    break
                lines.insert(0, line)
        self.parts += ["\n\nThe latest large results:", *lines] if lines else []

    def add_names(self, tokens: int, elsewhere: str) -> None:
        """Identifiers cost a few tokens each, and a forgotten one costs a request. The recently used come first."""
        context = self._context
        present = set[str]().union(*map(_and_pieces, identifiers(elsewhere + context.text(self.parts))))
        for heading, names, share in zip((_USED, _SEEN), self._ranked_names(), (_USED_SHARE, 1), strict=True):
            chosen = name_list(_without_repeats(names, present, tokens), int(tokens * share) - 12, context.count)
            if chosen:
                text = Copied(heading + " ".join(chosen))
                self.parts.append(text)
                if heading == _USED:
                    present.update(*map(_and_pieces, chosen))
                tokens -= context.count(text)

    def _ranked_names(self) -> tuple[list[str], list[str]]:
        context = self._context
        used: dict[str, None] = {}
        seen: dict[str, float] = {}
        weight, unread = 1.0, _RESULT_TOKENS_READ
        for message in reversed(self._leaving):
            if message.kind == "reply":
                reply = shown_reply(message, context.read)
                used.update(dict.fromkeys(identifiers("\n".join(map(argument_text, reply.tool_calls)))))
                for name in identifiers(f"{reply.content}\n{reply.reasoning_content}"):
                    seen[name] = seen.get(name, 0) + 2 * weight
                weight *= _FADING
            elif message.kind == "result" and unread > 0:
                unread -= message.tokens
                for name in identifiers(_OUR_HEADER.sub("", context.text(message.parts))):
                    seen[name] = seen.get(name, 0) + weight
            elif message.kind == "earlier":
                text = context.text(message.parts)
                before_used, before_seen = (text.partition(h)[2].partition("\n")[0].split() for h in (_USED, _SEEN))
                used.update(dict.fromkeys(before_used))
                for name in before_seen:
                    seen[name] = seen.get(name, 0) + weight
        # A name is worth more for being short, and for having come up often and lately.
        return list(used), sorted(seen, key=lambda name: -seen[name] / (len(name) + 4))


def _and_pieces(name: str) -> list[str]:
    """A path or a dotted name also shows each of its starts, ends and parts."""
    parts = name.replace(".", "/").split("/")
    pieces, at = [name, *parts], -1
    for part in parts[:-1]:
        at += len(part) + 1
        pieces += (name[:at], name[at:], name[at + 1 :])
    return pieces


def _without_repeats(names: Sequence[str], present: set[str], tokens: int) -> list[str]:
    chosen: list[str] = []
    present, size = set(present), 0
    for name in names:
        if name not in present and worth_listing(name):
            chosen.append(name)
            present.update(_and_pieces(name))
            # More characters than the tokens can hold.
            if (size := size + len(name)) > tokens * 5:
                break
    return chosen
