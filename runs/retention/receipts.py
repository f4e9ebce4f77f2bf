"""What an erasure reached and what it did not. A receipt never holds the text."""

from collections.abc import Iterator
from typing import Literal

import msgspec
from django.db.models import Count, QuerySet, Sum
from msgspec import Struct

from access.actors import Actor
from access.errors import NotFound
from access.models import Role
from evidence.models import Erasure, Evidence
from runs.describing import counted
from runs.models import Run

MOST_RUNS_SHOWN = 50


class Receipt(Struct):
    """Stored as JSON, so a field added later needs a default."""

    of: Literal["text", "run", "evidence"]
    # Pieces of evidence, by run; under "" those of agents' versions and definitions.
    texts: dict[str, int] = {}
    # Other places, each in words, with how many entries there.
    elsewhere: dict[str, int] = {}
    # Pieces of evidence that stay, by legal hold.
    held: dict[str, int] = {}
    # Other places where it stays, in words.
    left: list[str] = []
    # The runs that were at work meanwhile and had seen it.
    working: list[str] = []
    scanned_blobs: int = 0
    scanned_bytes: int = 0
    # Those of its runs that have an accepted deliverable.
    accepted: list[str] = []

    @property
    def total(self) -> int:
        return sum(self.texts.values())

    @property
    def runs(self) -> list[tuple[str, int]]:
        return [(run, texts) for run, texts in self.texts.items() if run]

    @property
    def in_agents(self) -> int:
        return self.texts.get("", 0)

    @property
    def found_any(self) -> bool:
        return bool(self.texts or self.elsewhere)

    @property
    def exceptions(self) -> list[str]:
        held = [f"The legal hold {hold} keeps {counted(texts, 'text')}." for hold, texts in self.held.items()]
        working = [
            f"{run} was at work, and may yet repeat it. Erase again once it has stopped." for run in self.working
        ]
        accepted = [
            f"{run} has an accepted deliverable, which loses the text and any figure that rests on it."
            for run in self.accepted
        ]
        return [*held, *self.left, *working, *accepted]

    @property
    def limits(self) -> Iterator[str]:
        if self.of == "text":
            yield (
                "It cannot reach a paraphrase, a translation or an abbreviation; a part of the text on its own;"
                " or a copy that is encoded, compressed or inside an image."
            )
        else:
            yield "It does not reach what other texts quote of it. For each copy of some words, erase the text."
        yield (
            "It cannot reach what has left this install: backups, bundles, downloads, PostgreSQL's log and replicas,"
            " a bucket's older versions, the model's provider, and whatever tools have read or written."
        )


def erasures(actor: Actor) -> QuerySet[Erasure]:
    actor.require(Role.ADMIN, "see erasures")
    return Erasure.objects.filter(workspace=actor.workspace).order_by("-pk")


def find_erasure(actor: Actor, uid: str) -> Erasure:
    if (erasure := erasures(actor).filter(uid=uid).first() if uid.isprintable() else None) is None:
        raise NotFound(f"There is no erasure {uid!r:.40}.")
    return erasure


def receipt_of(erasure: Erasure) -> Receipt | None:
    """None for the retention job's, and for one that has not finished."""
    return None if erasure.receipt is None else msgspec.convert(erasure.receipt, Receipt)


def tombstones(found: list[Erasure]) -> dict[int, tuple[int, int]]:
    """By the key of each erasure: the texts that it was the last to touch, and their bytes."""
    rows = Evidence.objects.filter(erasure__in=found, erasure__isnull=False).values_list("erasure")
    return {key: (texts, size) for key, texts, size in rows.annotate(Count("pk"), Sum("size"))}


def runs_touched(erasure: Erasure) -> list[tuple[str, int]]:
    """The runs with the most of its tombstones, and how many each has."""
    by_run = Evidence.objects.filter(erasure=erasure, run_key__isnull=False).values_list("run_key")
    counts = dict(by_run.annotate(texts=Count("pk")).order_by("-texts", "run_key")[:MOST_RUNS_SHOWN])
    runs = Run.objects.in_bulk(filter(None, counts))
    return [(runs[key].uid, texts) for key, texts in counts.items() if key]
