"""One compaction: why it happened, what it cost and saves, its summaries and each message's fate."""

from dataclasses import dataclass, replace
from decimal import Decimal
from math import ceil

from compaction.messages import total_tokens
from compaction.prices import Usage
from runs.insights.costs.accounting import lost_to_rewrite
from runs.models import Run
from runs.money.prices import price_for
from runs.record import events as e
from runs.record.reading import decoded, stored
from runs.views.fates import FateTable, Rewrite, fate_table
from runs.views.summaries import ShownSummary, corrections_of, shown_summaries
from runs.views.timeline import Row

MOST_SUMMARIES = 12
_IN_BRIEF = {
    "budget": "at the budget",
    "cost": "cheaper than carrying on",
    "phase": "at a milestone",
    "cold": "the cache was cold",
    "operator": "asked for",
    "overflow": "too long for the model",
    "threshold": "past the threshold",
    "mask": "older results hidden",
    "rollback": "rebuilt by a rollback",
    "fork": "rebuilt for a fork",
    "moved": "rebuilt by a move",
    "instructions": "changed instructions",
}
_EXPLANATIONS = {
    "budget": "The next request would not have fitted the context budget.",
    "cost": "Carrying the older steps had come to cost more than rewriting the prompt.",
    "phase": "The agent had recorded a milestone, so little of the older steps was still needed.",
    "cold": "The run had stood still until the cache was cold, so a rewrite lost nothing.",
    "operator": "An operator asked for it.",
    "overflow": "The provider refused the request as too long, so the budget was lowered.",
    "threshold": "The history had passed the size at which this agent summarises.",
    "client": "The client sent a history that does not carry on from its last request.",
    "imported": "The agent that made this transcript rewrote its prompt here.",
    "mask": "The mask policy hides all but the latest results, a step at a time.",
}


@dataclass(frozen=True)
class Bill:
    """An amount is None when it is unpriced or not known."""

    summaries: int
    summaries_usd: Decimal | None
    # Of the request after it, once the provider has reported on one.
    next_usage: Usage | None
    # Those of its fresh tokens that the cache would have served without the compaction.
    lost_tokens: int
    lost_usd: Decimal | None
    saved_tokens: int
    saved_usd: Decimal | None

    @property
    def total_usd(self) -> Decimal | None:
        if self.summaries_usd is None or (self.next_usage and self.lost_usd is None):
            return None
        return self.summaries_usd + (self.lost_usd or 0)

    @property
    def steps_to_repay(self) -> int | None:
        return ceil(self.total_usd / self.saved_usd) if self.next_usage and self.total_usd and self.saved_usd else None


@dataclass(frozen=True)
class Compaction:
    why: str
    bill: Bill
    summaries: list[ShownSummary]
    more_summaries: int
    corrections: list[Row]
    table: FateTable
    next_step: int | None


def compaction_at(run: Run, event: e.Event, epoch: e.EpochStarted, first_fate: int, every_fate: bool) -> Compaction:
    made = decoded(stored(run).filter(seq__in=epoch.summary_seqs).order_by("seq"))
    corrections = corrections_of(run, event, epoch.summary_seqs)
    restored = {pin.span.ref: row for row in corrections if isinstance(pin := row.event.payload, e.Pinned)}
    only_changed = epoch.cause == "mask" and not every_fate
    return Compaction(
        why=_EXPLANATIONS.get(epoch.cause, f"Its policy gave the cause “{epoch.cause}”."),
        bill=_bill(run, event, epoch, made),
        summaries=shown_summaries(run, made[:MOST_SUMMARIES], corrections),
        more_summaries=max(len(made) - MOST_SUMMARIES, 0),
        corrections=corrections,
        table=fate_table(run, rewrite_of(epoch), first_fate, only_changed, restored),
        next_step=event.step + 1 if event.step < run.steps else None,
    )


def rewrite_of(epoch: e.EpochStarted) -> Rewrite:
    rewrite = Rewrite(epoch.fates, _overhead(epoch), epoch.ratio, epoch.tokens_before, epoch.tokens_after)
    return rewrite if epoch.is_compaction else replace(rewrite, written="notices, and messages brought back")


def _overhead(epoch: e.EpochStarted) -> int:
    return epoch.tokens - total_tokens(epoch.messages)


def _bill(run: Run, event: e.Event, epoch: e.EpochStarted, made: list[e.Event]) -> Bill:
    calls = [summary.payload for summary in made if isinstance(summary.payload, e.ModelCall)]
    # A transcript may hold a summary without its usage, which does not make it free.
    costs = [call.cost_usd for call in calls if call.usage or epoch.cause == "imported"]
    around = decoded(stored(run, e.ModelReplied).filter(step__in=[event.step, event.step + 1]))
    replies = {reply.step: reply.payload for reply in around if isinstance(reply.payload, e.ModelReplied)}
    last, following = replies.get(event.step), replies.get(event.step + 1)
    usage = following.usage if following and following.epoch == event.seq and not following.estimated else None
    lost = lost_to_rewrite(usage, last.usage, epoch) if usage and last and last.usage and epoch.cause != "cold" else 0
    # The run may have moved to another model since its last request.
    billed = following if usage else last
    price = billed.price if billed else price_for(run.workspace, run.model, event.at)
    saved = max(epoch.tokens_replaced - epoch.tokens_after, 0)
    return Bill(
        summaries=len(made),
        summaries_usd=None if None in costs else sum(filter(None, costs), Decimal(0)),
        next_usage=usage,
        lost_tokens=lost,
        lost_usd=price.surcharge(lost) if price and usage else None,
        saved_tokens=saved,
        saved_usd=price.cost(Usage(saved, saved)) if price else None,
    )


def cause_in_brief(cause: str) -> str:
    return _IN_BRIEF.get(cause, cause.replace("_", " "))
