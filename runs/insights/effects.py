"""Finding effects across a workspace's runs. Any member may read them, as they may read the runs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time

from django.db.models import QuerySet

from access.actors import COMMAND_LINE, Actor, actor_names
from access.errors import BadInput, NotFound
from runs.finding import DAY_MS, find_run
from runs.insights.calls import call_of
from runs.insights.effect_rows import OUTCOMES, Batch, Effect
from runs.insights.matching import Words
from runs.models import Attempt
from runs.record.ledger import FAILURES, REJECTED
from runs.record.reading import event_at

PAGE_EFFECTS = 25
# A page gives up after this much, and offers to go on from there.
MAX_EXAMINED = 2000
MAX_PAGE_BYTES = 32 * 2**20
# Of each call's arguments, of its result and of its attachment.
SEARCHED_BYTES = 2**20
MAX_WORDS_CHARACTERS = 200
FILTER_OUTCOMES = OUTCOMES | {"rolled_back": "Rolled back"}
_BATCH = 100
_IN_LEDGER = {
    **dict.fromkeys(("done", "undone"), ("ok",)),
    **dict.fromkeys(("in_doubt", "under_way"), ("started",)),
    "failed": FAILURES,
    "rejected": (REJECTED,),
}


@dataclass(frozen=True)
class EffectFilter:
    # Each word, or each phrase in double quotes, must be in the arguments, the result or the attachment.
    words: str = ""
    tool: str = ""
    agent: str = ""
    # The name of someone who started the run, or approved, rejected, settled or ordered the call.
    person: str = ""
    outcome: str = ""
    # Days in UTC, both included.
    since: date | None = None
    until: date | None = None


@dataclass
class EffectPage:
    effects: list[Effect] = field(default_factory=list)
    examined: int = 0
    # Rows that did not match the words, and had a text that was too large, erased or damaged to read in full.
    unread: int = 0
    # Where the next page starts, if there may be more.
    older: int | None = None
    stopped_early: bool = False


class Search:
    """Newest first."""

    def __init__(self, actor: Actor, wanted: EffectFilter) -> None:
        if wanted.outcome and wanted.outcome not in FILTER_OUTCOMES:
            raise BadInput(f"The outcome is one of {', '.join(FILTER_OUTCOMES)}.")
        if len(wanted.words) > MAX_WORDS_CHARACTERS:
            raise BadInput(f"A search takes at most {MAX_WORDS_CHARACTERS} characters.")
        if wanted.since and wanted.until and wanted.since > wanted.until:
            raise BadInput("The first day is after the last.")
        self._actor, self._wanted = actor, wanted
        terms = (phrase or word for phrase, word in re.findall(r'"([^"]*)"|([^\s"]+)', wanted.words))
        self._words = [Words(term) for term in terms if term.strip()]
        self._person = actor_names(())[COMMAND_LINE] if wanted.person == COMMAND_LINE else wanted.person
        self._since = _midnight_ms(wanted.since or date.min)
        self._until = _midnight_ms(wanted.until or date.max) + DAY_MS
        self._bytes = self.unread = 0

    def page(self, before: int | None = None, size: int = PAGE_EFFECTS) -> EffectPage:
        page = EffectPage()
        for batch, attempt in self._rows(before):
            page.stopped_early = page.examined >= MAX_EXAMINED or self._bytes >= MAX_PAGE_BYTES
            if page.stopped_early or len(page.effects) == size:
                page.older = attempt.pk + 1
                break
            page.examined += 1
            if self._matches(batch, attempt):
                page.effects.append(batch.told(attempt))
        page.unread = self.unread
        return page

    def every(self) -> Iterator[Effect]:
        """With no limit but the batch in memory, for an export."""
        for batch, attempt in self._rows(None):
            if self._matches(batch, attempt):
                yield batch.told(attempt)

    def _rows(self, before: int | None) -> Iterator[tuple[Batch, Attempt]]:
        rows = self._narrowed().order_by("-pk")
        while attempts := list((rows if before is None else rows.filter(pk__lt=before))[:_BATCH]):
            batch = Batch(self._actor.workspace, attempts)
            yield from ((batch, attempt) for attempt in attempts)
            before = attempts[-1].pk

    def _narrowed(self) -> QuerySet[Attempt]:
        wanted, rows = self._wanted, _ledger(self._actor)
        rows = rows.exclude(run__stub_ledger="") if wanted.outcome == "stubbed" else rows.filter(run__stub_ledger="")
        if not (wanted.tool + wanted.agent).isprintable():
            return rows.none()
        if wanted.tool:
            rows = rows.filter(tool=wanted.tool)
        if wanted.agent:
            rows = rows.filter(run__agent_name=wanted.agent)
        if wanted.outcome in _IN_LEDGER:
            rows = rows.filter(outcome__in=_IN_LEDGER[wanted.outcome])
        return rows.filter(run__created_ms__lt=self._until, run__updated_ms__gte=self._since)

    def _matches(self, batch: Batch, attempt: Attempt) -> bool:
        outcome = self._wanted.outcome
        return (
            self._since <= batch.at_ms(attempt) < self._until
            and (batch.is_rolled_back(attempt) if outcome == "rolled_back" else outcome in ("", batch.outcome(attempt)))
            and (not self._person or self._person in batch.people(attempt))
            and self._has_words(batch, attempt)
        )

    def _has_words(self, batch: Batch, attempt: Attempt) -> bool:
        missing, partial = self._words, False
        for ref, size in batch.searched(attempt) if missing else ():
            content, loss = batch.shelf.read(ref, 0, min(size, SEARCHED_BYTES))
            self._bytes += len(content)
            partial = partial or bool(loss) or size > SEARCHED_BYTES
            if not (missing := [words for words in missing if not words.find(content)]):
                return True
        self.unread += partial
        return not missing


def effect_at(actor: Actor, run_id: str, seq: int) -> Effect:
    """`seq` is any event of the call. A fork finds the effects that it inherited."""
    run = find_run(actor, run_id)
    event = event_at(run, seq)
    lineage = [*(key for key, _, _ in run.ancestry), run.pk]
    rows = _ledger(actor).filter(run_id__in=lineage, step=event.step, call=call_of(run, event).position)
    shared = {key: through for key, _, through in run.ancestry}
    own = [row for row in rows.order_by("-pk") if row.run_id == run.pk or seq <= shared[row.run_id]]
    if not own:
        raise NotFound(f"Event {seq} of run {run.uid} belongs to a call that has no effect in the ledger.")
    return Batch(actor.workspace, own[:1]).told(own[0])


def _ledger(actor: Actor) -> QuerySet[Attempt]:
    """Without a fork's copies of its origin's rows, and without failed reads."""
    rows = Attempt.objects.filter(run__workspace=actor.workspace).select_related("run__workspace")
    return rows.exclude(ledger="").exclude(effect="read")


def _midnight_ms(day: date) -> int:
    return int(datetime.combine(day, time(), UTC).timestamp() * 1000)
