"""Searching all that was ever recorded, in one run or a whole workspace. Every member may; hits come newest first."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from itertools import islice
from operator import or_
from typing import NamedTuple

from django.db.models import Q, QuerySet

from access.actors import Actor
from access.errors import BadInput
from evidence.clearance import clearance_of
from evidence.models import Evidence
from evidence.reading import Damaged, Original
from evidence.search.matching import Matcher
from evidence.search.terms import Query
from runs.finding import find_run, list_runs
from runs.models import Run, StoredEvent
from runs.record.reading import MAX_SEQ
from runs.views.hits import Hit, Match, hits_of

PAGE_HITS = 20
# One request reads no more than this, a few seconds of work, and then says where it stopped.
MAX_TEXTS = 5000
MAX_BYTES = 64 * 1024 * 1024
# Up to this many candidates are sorted. With more, the newest events most likely fill a page sooner.
_FEW = 400
_NEWEST_EVENTS = 210
_NEWEST_RUNS = 30
_LOADED_AT_ONCE = 30


class Position(NamedTuple):
    run_key: int
    seq: int


_END = Position(2**62, 0)
Candidate = tuple[Position, str]


@dataclass
class Results:
    run: Run | None
    hits: list[Hit] = field(default_factory=list)
    # The `before` with which to go on; empty when everything has been searched.
    more: str = ""
    # It reached MAX_TEXTS or MAX_BYTES before it had a full page.
    stopped_early: bool = False
    # References that may hold the text, but cannot be read.
    damaged: list[str] = field(default_factory=list)


def search(
    actor: Actor, text: str, run_id: str = "", *, inside_words: bool = False, before: str = "", limit: int = PAGE_HITS
) -> Results:
    run = find_run(actor, run_id) if run_id else None
    matcher = Matcher(actor.workspace, Query(text, inside_words))
    results, last = Results(run), _position(before)
    matches: list[Match] = []
    for count, (position, original) in enumerate(_loaded(actor, _candidates(actor, run, matcher, last))):
        results.stopped_early = count >= MAX_TEXTS or matcher.bytes_read >= MAX_BYTES
        try:
            found = None if results.stopped_early or original is None else matcher.first_match(original)
        except Damaged:
            assert original is not None
            results.damaged.append(original.evidence.ref)
            found = None
        if results.stopped_early or (found and len(matches) == limit):
            results.more = f"{last.run_key}-{last.seq}"
            break
        if found and original:
            matches.append(Match(original, *found))
        last = position
    results.hits = hits_of(actor, run, matches)
    return results


def _readable(actor: Actor) -> QuerySet[Evidence]:
    """Every text that a search reads comes through here."""
    recorded = Evidence.objects.filter(workspace=actor.workspace, blob__isnull=False, run_key__isnull=False)
    return recorded.filter(label__lte=clearance_of(actor))


def _position(before: str) -> Position:
    if not before:
        return _END
    if not (found := re.fullmatch("([0-9]{1,18})-([0-9]{1,9})", before)):
        raise BadInput("That is not a place in a search's results. Start the search again.")
    return Position(int(found[1]), int(found[2]))


def _lineage(run: Run) -> list[Position]:
    """Whose events are the run's, and through which; newest first."""
    return [Position(run.pk, MAX_SEQ), *(Position(key, through) for key, _, through in reversed(run.ancestry))]


def _candidates(actor: Actor, run: Run | None, matcher: Matcher, before: Position) -> Iterator[Candidate]:
    scope = _readable(actor)
    if run:
        scope = scope.filter(reduce(or_, (Q(run_key=key, seq__lte=through) for key, through in _lineage(run))))
    if (blobs := matcher.few_blobs(_FEW)) is not None:
        few = list(_listed(_earlier(scope.filter(blob__in=blobs), before), _FEW + 1))
        if len(few) <= _FEW:
            yield from sorted(few, reverse=True)
            return
    walked = 0
    for position, ref in _newest(actor, run, before):
        yield position, ref
        before, walked = position, walked + 1
    if run and walked < _NEWEST_EVENTS:
        return
    # The first few usually fill the page.
    for limit in (_NEWEST_EVENTS, MAX_TEXTS + 1):
        older = list(_listed(_earlier(matcher.narrowed(scope), before).order_by("-run_key", "-seq"), limit))
        yield from older
        if len(older) < limit:
            return
        before = older[-1][0]


def _earlier(evidence: QuerySet[Evidence], before: Position) -> QuerySet[Evidence]:
    return evidence.filter(Q(run_key__lt=before.run_key) | Q(run_key=before.run_key, seq__lt=before.seq))


def _listed(evidence: QuerySet[Evidence], limit: int) -> Iterator[Candidate]:
    for run_key, seq, ref in evidence.values_list("run_key", "seq", "ref")[:limit]:
        yield Position(run_key or 0, seq or 0), ref


def _newest(actor: Actor, run: Run | None, before: Position) -> Iterator[Candidate]:
    if run:
        ends = [end for end in _lineage(run) if end.run_key <= before.run_key]
    else:
        keys = list_runs(actor).filter(pk__lte=before.run_key).values_list("pk", flat=True)[:_NEWEST_RUNS]
        ends = [Position(key, MAX_SEQ) for key in keys]
    left = _NEWEST_EVENTS
    for key, through in ends:
        through = min(through, before.seq - 1) if key == before.run_key else through
        events = StoredEvent.objects.filter(run_id=key, seq__lte=through, evidence_ref__isnull=False)
        for seq, ref in events.order_by("-seq").values_list("seq", "evidence_ref")[:left]:
            yield Position(key, seq), ref or ""
            left -= 1
        if not left:
            return


def _loaded(actor: Actor, candidates: Iterator[Candidate]) -> Iterator[tuple[Position, Original | None]]:
    size = _LOADED_AT_ONCE
    while batch := list(islice(candidates, size)):
        found = _readable(actor).filter(ref__in=[ref for _, ref in batch]).select_related("blob")
        originals = {evidence.ref: Original(evidence) for evidence in found}
        yield from ((position, originals.get(ref)) for position, ref in batch)
        size = min(size * 2, _FEW)
