"""A prompt as the record keeps it: our own wording, and ranges of evidence in place of everyone else's."""

from collections.abc import Iterable, Iterator
from typing import Literal, Protocol, TypeVar

import msgspec
from msgspec import Struct

Kind = Literal["instructions", "goal", "user", "reply", "result", "notice", "earlier", "state"]
# What a role's markers, or a call's, add to the text.
MESSAGE_TOKENS = 12
CALL_TOKENS = 40
# What erasure leaves in place of part of a text. No text that tools deal in is likely to hold it.
MASK = "\N{BLACK VERTICAL RECTANGLE}"
Decoded = TypeVar("Decoded")


class Span(Struct, frozen=True, array_like=True):
    """The bytes from `start` up to `end` of one piece of evidence."""

    ref: str
    start: int
    end: int


class Copied(str):
    """Text taken from a message or a result and rearranged. The record stores it as evidence, unlike a plain `str`."""

    __slots__ = ()


Part = str | Span
Parts = tuple[Part, ...]


class Message(Struct, frozen=True, omit_defaults=True):
    kind: Kind
    tokens: int
    # A reply has no parts unless it is shortened: its evidence is the message itself.
    parts: Parts = ()
    # The event that first put it in a prompt, and its whole original; 0 and None for text that an epoch wrote.
    seq: int = 0
    ref: str | None = None
    step: int = 0
    # For a result: its call's position in the reply before it.
    call: int | None = None
    tool: str = ""
    failed: bool = False
    # A result that a baseline has hidden, or a reply without its reasoning, its arguments too, or all but names.
    shortened: Literal["", "masked", "reasoning", "arguments", "all"] = ""

    def refs(self) -> Iterator[str]:
        """The evidence needed to write it out."""
        if self.kind == "reply" and self.ref:
            yield self.ref
        yield from (part.ref for part in self.parts if isinstance(part, Span))


class Reader(Protocol):
    def __call__(self, ref: str, start: int = 0, end: int | None = None) -> bytes | None:
        """Bytes of evidence; None when it has been erased."""


def as_text(content: bytes) -> str:
    """Any bytes as text that is safe to send. Stored prompts depend on this staying as it is."""
    return content.decode(errors="replace").replace("\0", "\N{SYMBOL FOR NULL}")


def erased_mark(ref: str, read: Reader | None = None) -> str:
    """A reader with a method `loss` can give another reason than erasure."""
    return f"[{read.loss(ref) if read and hasattr(read, 'loss') else 'erased'}: {ref}]"


def read_json(ref: str, read: Reader, kind: type[Decoded]) -> Decoded | None:
    """None when it is gone, or when erasing a part of it has spoilt its form."""
    try:
        return None if (content := read(ref)) is None else msgspec.json.decode(content, type=kind)
    except msgspec.DecodeError:
        return None


def render(parts: Iterable[Part], read: Reader) -> str:
    texts = []
    for part in parts:
        if isinstance(part, str):
            texts.append(part)
        else:
            content = read(part.ref, part.start, part.end)
            texts.append(erased_mark(part.ref, read) if content is None else as_text(content))
    return "".join(texts)


def joined(parts: Iterable[Part]) -> Parts:
    """The same text in as few parts as possible."""
    result: list[Part] = []
    for part in parts:
        if isinstance(part, str) and result and isinstance(last := result[-1], str):
            result[-1] = Copied(last + part) if Copied in (type(last), type(part)) else last + part
        elif part:
            result.append(part)
    return tuple(result)


def character_start(content: bytes, offset: int) -> int:
    """The nearest offset at or before this one that is not inside a UTF-8 character."""
    if offset >= len(content):
        return len(content)
    for candidate in range(offset, max(offset - 4, -1), -1):
        if content[candidate] & 0xC0 != 0x80:
            return candidate
    return offset


def steps_of(messages: Iterable[Message]) -> list[list[Message]]:
    """Groups that a cut must not split: a reply with its results, or any other message alone."""
    groups: list[list[Message]] = []
    for message in messages:
        if message.kind == "result" and groups:
            groups[-1].append(message)
        else:
            groups.append([message])
    return groups


def total_tokens(messages: Iterable[Message]) -> int:
    return sum(message.tokens for message in messages)
