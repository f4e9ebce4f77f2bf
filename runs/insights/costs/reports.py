"""What runs have cost, by step, run, agent, model and day. Each amount counts once."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from functools import lru_cache, reduce
from operator import add
from typing import Any, Literal

import msgspec
from django.conf import settings
from django.db.models import F, FloatField, QuerySet, Sum
from django.db.models.functions import Cast

from access.actors import Actor, actor_names
from access.errors import BadInput
from runs.insights.costs.charges import BOOKS, KINDS, ZERO, Book, Charge, Kind
from runs.insights.costs.counting import GATEWAY, sums
from runs.insights.costs.misses import Difference, first_difference
from runs.insights.costs.models import SUMS, PooledSpend, RunProfile, Spend
from runs.insights.costs.pools import unpacked
from runs.insights.costs.profiles import Profile, examine
from runs.insights.costs.sheets import LONG_RUN_EVENTS, StoredCharges
from runs.models import SUBTASK, Run
from runs.money.amounts import PLACES, as_usd, plain

Grouping = Literal["day", "agent", "model", "run"]
MOST_DIFFERENCES = 10
_SHOWN_BY_BYTE = ("instructions", "tools", "settings", "rewritten")
# SQLite's SUM fails past 64 bits, so each column is summed in two halves.
_HALF = 2**32


@dataclass(frozen=True)
class CostFilter:
    # None for all, each apart.
    book: Book | None = None
    agent: str = ""
    model: str = ""
    # Days in UTC, both included.
    since: date | None = None
    until: date | None = None

    def __post_init__(self) -> None:
        if self.since and self.until and self.since > self.until:
            raise BadInput(f"The first day, {self.since}, is after the last, {self.until}.")
        if not (self.agent + self.model).isprintable():
            raise BadInput("The name of an agent or a model has no control characters.")


@dataclass(frozen=True)
class Spent:
    key: str
    book: Book
    runs: int
    requests: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    # Of the requests that have a price; null if none has.
    cost_usd: Decimal | None
    parts_usd: dict[Kind, Decimal]
    unpriced_requests: int
    estimated_requests: int
    stored_bytes: int
    # An estimate, and no part of `cost_usd`.
    storage_usd_a_month: Decimal

    @classmethod
    def of(cls, key: str, book: Book, runs: int, totals: Mapping[str, int]) -> "Spent":
        counts = {name: value for name, value in totals.items() if name not in KINDS}
        parts = {kind: as_usd(totals[kind]) for kind in KINDS}
        cost = plain(sum(parts.values(), ZERO))
        storage = Decimal(str(settings.AGENTOPS_STORAGE_USD_A_GB_MONTH)) * counts["stored_bytes"] / 10**9
        return cls(
            key,
            book,
            runs,
            cost_usd=None if counts["unpriced_requests"] and not cost else cost,
            parts_usd=parts,
            storage_usd_a_month=plain(round(storage, PLACES)),
            **counts,
        )


def _lookups(actor: Actor, wanted: CostFilter) -> dict[str, object]:
    given = {"book": wanted.book, "model": wanted.model}
    given |= {"agent__startswith": GATEWAY} if wanted.agent == "gateway" else {"agent": wanted.agent}
    given |= {"day__gte": str(wanted.since or ""), "day__lte": str(wanted.until or "")}
    return {"workspace": actor.workspace, **{name: value for name, value in given.items() if value}}


def _rows(actor: Actor, wanted: CostFilter) -> QuerySet[PooledSpend]:
    return PooledSpend.objects.filter(**_lookups(actor, wanted))


def spend_rows(actor: Actor, wanted: CostFilter) -> QuerySet[Spend]:
    return Spend.objects.filter(**_lookups(actor, wanted))


def spender_names(keys: Iterable[str]) -> dict[str, str]:
    """With the name of a gateway's token in place of its id."""
    keys = list(keys)
    tokens = actor_names(key.removeprefix(GATEWAY) for key in keys if key.startswith(GATEWAY))
    named = {GATEWAY + uid: f"gateway, with {name}" for uid, name in tokens.items()}
    return {key: named.get(key, key) for key in keys}


def spent(actor: Actor, by: Grouping, wanted: CostFilter, skip: int = 0, most: int | None = None) -> Iterator[Spent]:
    """The latest days first, and of the others the dearest. Call `counting.catch_up` before."""
    page = slice(skip, None if most is None else skip + most)
    if by == "run":
        return _by_run(actor, wanted, page)
    found = sorted(_pooled(_rows(actor, wanted), by), key=lambda row: (row.key, row.book))
    found.sort(key=lambda row: row.key if by == "day" else row.cost_usd or ZERO, reverse=True)
    return iter(found[page])


def totals(actor: Actor, wanted: CostFilter) -> dict[Book, Spent]:
    found = {row.book: replace(row, key="") for row in _pooled(_rows(actor, wanted), "book")}
    return {book: found[book] for book in BOOKS if book in found}


def _pooled(rows: QuerySet[PooledSpend], column: str) -> Iterator[Spent]:
    groups: dict[tuple[object, Any], tuple[dict[str, int], list[list[int]]]] = {}
    for key, book, pool, tasks, packed in rows.values_list(F(column), "book", "pool", "tasks", "sums"):
        pools, figures = groups.setdefault((key, book), ({}, []))
        pools[pool] = tasks
        figures.append(unpacked(packed))
    for (key, book), (pools, figures) in groups.items():
        added = map(sum, zip(*figures, strict=True))
        yield Spent.of(str(key), book, sum(pools.values()), dict(zip(SUMS, added, strict=True)))


def _by_run(actor: Actor, wanted: CostFilter, page: slice) -> Iterator[Spent]:
    halves = {f"{name}_high": Sum(F(name) / _HALF) for name in SUMS}
    halves |= {f"{name}_low": Sum(F(name) % _HALF) for name in SUMS}
    cost = Sum(reduce(add, (Cast(kind, FloatField()) for kind in KINDS)))
    rows: Any = spend_rows(actor, wanted).values("task", "book")
    ranked = rows.annotate(cost=cost).order_by("-cost", "task", "book")
    if page.stop is None:
        found = ranked.annotate(**halves)[page]
    else:
        # Every task is ranked, but only those of the page are worth all the sums.
        keys = [(row["task"], row["book"]) for row in ranked[page]]
        summed = rows.filter(task__in=[task for task, _ in keys]).annotate(**halves).order_by()
        by_key = {(row["task"], row["book"]): row for row in summed}
        found = [by_key[key] for key in keys if key in by_key]
    for row in found:
        added = {name: int(row[f"{name}_high"]) * _HALF + int(row[f"{name}_low"]) for name in SUMS}
        yield Spent.of(row["task"], row["book"], 1, added)


def usual_book(actor: Actor, wanted: CostFilter) -> CostFilter:
    """For a view that shows one book: the one that was asked for, or else the first that has anything."""
    found = wanted.book or next((book for book in BOOKS if _rows(actor, replace(wanted, book=book)).exists()), "real")
    return replace(wanted, book=found)


def choices(actor: Actor, column: Literal["agent", "model"]) -> list[str]:
    return list(filter(None, _rows(actor, CostFilter()).values_list(column, flat=True).distinct().order_by(column)))


@dataclass(frozen=True)
class Bill:
    """One run's. `totals` include its subtasks, and the rest is its own."""

    totals: list[Spent]
    profile: Profile
    charges: Sequence[Charge]
    # Those of them that missed the cache.
    missed: Sequence[Charge]
    subtasks: list[tuple[Run, Spent]]


@dataclass(frozen=True)
class _Own:
    profile: Profile
    charges: Sequence[Charge]
    missed: Sequence[Charge]
    sums: list[tuple[str, Mapping[str, int]]]


def bill(run: Run) -> Bill:
    own = _own(run)
    children = run.offspring.filter(relation=SUBTASK).select_related("workspace").order_by("pk")
    theirs = [(child, _all_sums(child)) for child in children]
    everything = [*own.sums, *(one for _, found in theirs for one in found)]
    subtasks = [(child, total) for child, found in theirs for total in _by_book(child, found)]
    return Bill(_by_book(run, everything), own.profile, own.charges, own.missed, subtasks)


@dataclass(frozen=True)
class Line:
    charge: Charge
    spent: Spent
    # For a miss that a change of the prompt's start caused.
    difference: Difference | None


def lines(run: Run, charges: Sequence[Charge]) -> list[Line]:
    """Each difference takes two prompts to find, so only the first few are given."""
    changed = [one.seq for one in charges if one.miss and one.miss.cause in _SHOWN_BY_BYTE][:MOST_DIFFERENCES]
    return [Line(one, as_spent(one), first_difference(run, one.seq) if one.seq in changed else None) for one in charges]


def as_spent(charge: Charge) -> Spent:
    spent = Spent.of(str(charge.seq), charge.book, 1, sums([charge]))
    return replace(spent, cost_usd=None) if charge.in_total else spent


def _all_sums(run: Run) -> list[tuple[str, Mapping[str, int]]]:
    below = run.offspring.filter(relation=SUBTASK).select_related("workspace")
    return [*_own(run).sums, *(one for child in below for one in _all_sums(child))]


def _by_book(run: Run, found: Iterable[tuple[str, Mapping[str, int]]]) -> list[Spent]:
    books: dict[str, Counter[str]] = {}
    for book, figures in found:
        books.setdefault(book, Counter()).update(figures)
    return [Spent.of(run.uid, book, 1, books[book]) for book in BOOKS if book in books]


def _own(run: Run) -> _Own:
    if run.counted and run.head_seq >= LONG_RUN_EVENTS and (charges := StoredCharges(run, misses=False)):
        profile = msgspec.json.decode(RunProfile.objects.get(run=run).content, type=Profile)
        rows = Spend.objects.filter(run=run).values_list("book", *SUMS)
        added = [(book, dict(zip(SUMS, figures, strict=True))) for book, *figures in rows]
        return _Own(profile, charges, StoredCharges(run, misses=True), [*added])
    return _examined(run, run.uid, run.head_seq)


@lru_cache(maxsize=16)
def _examined(run: Run, uid: str, head_seq: int) -> _Own:
    """So that each page of a run's steps does not read the run again."""
    profile, charges = examine(run)
    books = {book: [charge for charge in charges if charge.book == book] for book in BOOKS}
    missed = [charge for charge in charges if charge.miss]
    return _Own(profile, charges, missed, [(book, sums(found)) for book, found in books.items() if found])
