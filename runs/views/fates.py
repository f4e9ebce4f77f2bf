"""What a compaction does with each message, in the provider's tokens, as rows that add up to its totals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from compaction.epochs import FIXED
from compaction.policy import Fate, Treatment
from runs.models import Run
from runs.record import events as e
from runs.record.reading import decoded, stored
from runs.views.timeline import Row, rows_of

PAGE_FATES = 80
MESSAGE_NAMES = {
    "instructions": "Instructions and rules",
    "goal": "Goal",
    "user": "User message",
    "reply": "Reply",
    "result": "Result",
    "notice": "Notice",
    "earlier": "Earlier steps",
    "state": "Task state",
}


@dataclass(frozen=True)
class Rewrite:
    """`fates` and `overhead` are raw estimates; the two totals are already in the provider's tokens."""

    fates: Sequence[Fate]
    overhead: int
    ratio: float
    tokens_before: int
    tokens_after: int
    written: str = "earlier steps and task state"

    def scaled(self, fates: Sequence[Fate]) -> tuple[int, int]:
        return (
            sum(round(fate.tokens_before * self.ratio) for fate in fates),
            sum(round(fate.tokens_after * self.ratio) for fate in fates),
        )


@dataclass(frozen=True)
class Item:
    fate: Fate
    name: str
    gist: str
    original: str | None
    before: int
    after: int
    restored: Row | None

    @property
    def can_be_restored(self) -> bool:
        # Of a result that counts as verbatim, only some lines may be left.
        lost = self.fate.treatment != "verbatim" or (self.fate.kind == "result" and self.after < self.before)
        return lost and self.fate.kind in ("reply", "result")


@dataclass(frozen=True)
class Share:
    name: str
    before: int
    after: int
    messages: int = 0


@dataclass(frozen=True)
class FateTable:
    items: list[Item]
    # What the totals hold besides those items.
    rest: list[Share]
    # The whole prompt again: the tools, each treatment, and the text that the compaction wrote.
    shares: list[Share]
    tokens_before: int
    tokens_after: int
    only_changed: bool
    first: int
    earlier: int | None
    later: int | None


def fate_table(
    run: Run, rewrite: Rewrite, first: int = 0, only_changed: bool = False, restored: Mapping[str, Row] | None = None
) -> FateTable:
    """`restored` holds each restoring event by the reference that it brought back."""
    listed = [fate for fate in rewrite.fates if not only_changed or fate.tokens_after != fate.tokens_before]
    page = listed[first : first + PAGE_FATES]
    origins = decoded(stored(run).filter(seq__in=[fate.seq for fate in page]))
    rows = {row.event.seq: row for row in rows_of(run, origins)}
    items = [_item(rewrite, fate, rows.get(fate.seq), restored or {}) for fate in page]

    (all_before, all_after), (page_before, page_after) = rewrite.scaled(rewrite.fates), rewrite.scaled(page)
    tools = round(rewrite.overhead * rewrite.ratio)
    left_before, left_after = rewrite.tokens_before - tools - all_before, rewrite.tokens_after - tools - all_after
    # Rounding moves each message by half a token at most; more than that is new text.
    written = left_after if left_after > len(rewrite.fates) // 2 + 1 else 0
    rest = [
        Share("Other messages", all_before - page_before, all_after - page_after, len(rewrite.fates) - len(page)),
        Share("Tool definitions", tools, tools),
        Share(f"Written anew: {rewrite.written}", 0, written),
        Share("Rounding and margin", left_before, left_after - written),
    ]
    by_treatment = ((name, [fate for fate in rewrite.fates if fate.treatment == name]) for name in get_args(Treatment))
    shares = [
        Share("tools", tools, tools),
        *(Share(name, *rewrite.scaled(fates), len(fates)) for name, fates in by_treatment),
        Share("written", 0, written),
    ]
    return FateTable(
        items=items,
        rest=[share for share in rest if share.before or share.after],
        shares=[share for share in shares if share.before or share.after],
        tokens_before=rewrite.tokens_before,
        tokens_after=rewrite.tokens_after,
        only_changed=only_changed,
        first=first,
        earlier=max(first - PAGE_FATES, 0) if first else None,
        later=first + PAGE_FATES if first + PAGE_FATES < len(listed) else None,
    )


def _item(rewrite: Rewrite, fate: Fate, origin: Row | None, restored: Mapping[str, Row]) -> Item:
    name, original = MESSAGE_NAMES[fate.kind], origin.event.evidence if origin else None
    if origin and isinstance(result := origin.event.payload, e.ToolResult):
        name = f"Step {origin.event.step:,} {result.tool or 'result'}"
    elif origin and fate.kind == "reply":
        name = f"Step {origin.event.step:,} reply"
    if fate.kind in FIXED:
        # Rules may have been added, or the goal replaced, since the event that these began with.
        origin = original = None
    gist = origin.text[:120] if origin else ""
    return Item(fate, name, gist, original, *rewrite.scaled([fate]), restored.get(original or ""))
