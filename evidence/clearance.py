"""Who is reading now. Every read of evidence asks this, so that no page, export or look-up can forget a label.

A request, a command and a driver each set it for their own span. Code outside any of them reads everything.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

from access import audit
from access.actors import Actor
from access.errors import Denied
from access.labels import Label
from access.safeguards import safeguards_of
from access.transactions import write_transaction

# As many references as an entry's reason holds.
_REFS_AN_ENTRY = 500
Item = TypeVar("Item")


@dataclass
class Reader:
    clearance: int = Label.SECRET
    # None for an agent, and for the product itself.
    actor: Actor | None = None
    # The highest label that it has read. Whatever it records next takes that label.
    highest: int = 0
    # What a person has read above `internal`, and has yet to be logged; and what has been.
    unlogged: dict[str, int] = field(default_factory=dict)
    logged: set[str] = field(default_factory=set)

    def become(self, actor: Actor) -> "Reader":
        self.clearance, self.actor = clearance_of(actor), actor
        return self

    def note(self, ref: str, label: int) -> None:
        self.highest = max(self.highest, label)
        if self.actor and ref not in self.logged:
            self.unlogged[ref] = label

    def log(self, where: str) -> None:
        """Call before the text leaves the process, so that a read which cannot be logged does not happen."""
        if not (self.actor and self.unlogged):
            return
        refs, label = sorted(self.unlogged), Label(max(self.unlogged.values())).label
        with write_transaction():
            for start in range(0, len(refs), _REFS_AN_ENTRY):
                subject = f"{label} text, through {where}"[:255]
                audit.record(self.actor, "evidence.read", subject, " ".join(refs[start : start + _REFS_AN_ENTRY]))
        self.logged.update(refs)
        self.unlogged.clear()


_reader: ContextVar[Reader | None] = ContextVar("reader", default=None)


def current_reader() -> Reader:
    return _reader.get() or Reader()


@contextmanager
def reading_as(reader: Reader) -> Iterator[Reader]:
    token = _reader.set(reader)
    try:
        yield reader
    finally:
        _reader.reset(token)


@contextmanager
def reading_for(actor: Actor, where: str, reader: Reader | None = None) -> Iterator[Reader]:
    """`where` is the page or command, for the audit log. A `reader` that is used again logs no text twice."""
    with reading_as((reader or Reader()).become(actor)) as reader:
        try:
            yield reader
        finally:
            reader.log(where)


def read_later(items: Iterator[Item], where: str) -> Iterator[Item]:
    """For a stream that is drawn from after its request's own span has ended."""
    reader = current_reader()

    def drawn() -> Iterator[Item]:
        while True:
            with reading_as(reader):
                try:
                    item = next(items)
                except StopIteration:
                    return
            reader.log(where)
            yield item

    return drawn()


def clearance_of(actor: Actor) -> Label:
    return safeguards_of(actor.workspace).clearance(actor.role)


def require_clearance(actor: Actor, label: int, what: str) -> None:
    if label > (clearance := clearance_of(actor)):
        raise Denied(
            f"{what} is labelled {Label(label).label}, and the {actor.role} role reads up to {clearance.label}."
        )
