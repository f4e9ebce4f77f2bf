"""Rollbacks, forks and new versions, and the pieces of state that a rollback puts back."""

from typing import Literal

from msgspec import Struct

from compaction.messages import Parts, Span
from runs.record.events.base import Payload

ItemKind = Literal["approval", "question", "exception", "stop", "finding", "deliverable"]


class Letter(Struct, frozen=True, omit_defaults=True):
    """Something that the agent has yet to be told. The driver appends it once no call is open."""

    kind: Literal["user", "notice"]
    parts: Parts
    ref: str | None = None
    from_person: bool = False
    # Not worth a request of its own: it goes with the next.
    quiet: bool = False


class Milestone(Struct, frozen=True):
    span: Span
    seq: int
    step: int


class Item(Struct, frozen=True, omit_defaults=True):
    """Something that waits for a person."""

    kind: ItemKind
    seq: int
    step: int
    at_ms: int
    # The call's arguments, the question, or why the run stopped.
    text: Span | None = None
    # For a finding, its metric.
    tool: str = ""
    reply: str = ""
    asked_again: str = ""
    due_ms: int | None = None
    # A user's id or a group; empty while the owners in the definition have it.
    assignee: str = ""


class CurrentVersion(Struct, frozen=True):
    """The deliverable's current version."""

    version: int
    span: Span
    seq: int


class Bearings(Struct, frozen=True, omit_defaults=True):
    """The fields of the state, by the same names, that a rollback sets."""

    goal: Span | None
    superseded_goal: Span | None
    rules: list[Span]
    pins: list[Span]
    letters: list[Letter]
    items: tuple[Item, ...]
    phase: str
    milestone: Milestone | None
    allowed_tools: tuple[str, ...] | None
    result: Span | None
    deliverable: CurrentVersion | None
    abandoned: tuple[tuple[int, int], ...]
    dropped: tuple[int, ...]


class RolledBack(Payload, frozen=True):
    """The person's reason. A new epoch follows."""

    KIND = "rolled_back"
    by: str
    size: int
    # The last event that still counts, and the last step that the prompt shows.
    to: int
    to_step: int
    # A keyed digest of what was asked for.
    request: str
    bearings: Bearings


class Forked(Payload, frozen=True):
    """The person's reason. The events before it are the origin's, and a new epoch follows."""

    KIND = "forked"
    by: str
    size: int
    run: str
    origin: str
    # The origin's last event at that time; effects up to it are known to the fork.
    origin_head: int
    stubbed: bool = False


class HandedOver(Payload, frozen=True):
    """The handoff, with which this version starts in place of the last one's history."""

    KIND = "handoff"
    by: str
    size: int
    origin: str
    origin_head: int
    superseded_goal: Span


class Superseded(Payload, frozen=True):
    """The person's reason for a new version of the run."""

    KIND = "superseded"
    by: str
