"""What all events share, and how a stored one is read."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Literal

import msgspec
from msgspec import Struct

from access.errors import Refusal
from compaction.messages import Span
from runs.clock import as_datetime

Status = Literal[
    "queued", "running", "waiting", "paused", "halted", "failed", "completed", "cancelled", "importing", "imported"
]
# ok and failed came from the tool; passing is a failure that may be tried again; a refused call never ran.
Outcome = Literal["ok", "failed", "passing", "refused"]


KINDS: dict[str, type["Payload"]] = {}
# Each turns a payload of that kind and version into one of the next version.
UPCASTS: dict[tuple[str, int], Callable[[dict[str, Any]], dict[str, Any]]] = {}


class Payload(Struct, frozen=True, omit_defaults=True):
    KIND: ClassVar[str]
    VERSION: ClassVar[int] = 1

    def __init_subclass__(cls) -> None:
        if "KIND" in vars(cls):
            KINDS[cls.KIND] = cls


@dataclass(frozen=True, slots=True)
class Event:
    seq: int
    # The latest reply's number, this event included.
    step: int
    at_ms: int
    payload: Payload
    evidence: str | None

    @property
    def kind(self) -> str:
        return self.payload.KIND

    @property
    def at(self) -> datetime:
        return as_datetime(self.at_ms)

    def span(self, size: int) -> Span:
        assert self.evidence is not None
        return Span(self.evidence, 0, size)


class Unreadable(Refusal):
    pass


encode_payload = msgspec.json.Encoder().encode


def decode_payload(kind: str, version: int, stored: bytes) -> Payload:
    cls = KINDS.get(kind)
    if cls is None or version > cls.VERSION:
        raise Unreadable(f"An event of kind {kind!r}, version {version}, was written by a newer release. Upgrade.")
    try:
        for old in range(version, cls.VERSION):
            stored = encode_payload(UPCASTS[kind, old](msgspec.json.decode(stored)))
        return msgspec.json.decode(stored, type=cls)
    except (msgspec.DecodeError, KeyError) as error:
        raise Unreadable(f"An event of kind {kind!r} cannot be read ({error}). Run `agentops verify`.") from None


def as_name(text: str | None) -> str:
    """A model's or tool's name from outside, if it is an id; free text may not enter a payload."""
    return text if text and re.fullmatch(r"[\w.:/@+-]{1,64}", text, re.ASCII) else ""


def as_period(period: object) -> str:
    """A period as an id, which keeps the order of those that begin with their year."""
    return "-".join(re.findall(r"\w+", str(period).casefold()))[:64]
