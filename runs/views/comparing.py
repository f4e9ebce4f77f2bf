"""Two runs side by side: the history that they share, then step against step."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal

import msgspec

from access.errors import BadInput
from compaction.prices import Usage
from compaction.wire import Call
from evidence.models import Evidence
from runs.describing import describe
from runs.models import Run
from runs.record import events as e
from runs.record.reading import decoded, event_at, load_state, stored
from runs.record.state import State
from runs.views.excerpts import Shelf, one_line
from runs.views.listing import Listed, listed
from runs.views.replies import reply_within

PAGE_STEPS = 20
# The first difference is looked for among this many steps after the runs part.
SEARCHED_STEPS = 100
_MOST_CALLS = 6
_MOST_RESULTS = 100 * PAGE_STEPS
_SAID_ROOM = 400
_LINE = 160


@dataclass(frozen=True)
class ShownCall:
    tool: str
    arguments: str
    result: e.Event | None
    result_line: str


@dataclass(frozen=True)
class Turn:
    """One run's step."""

    reply: e.Event
    said: str
    calls: list[ShownCall]
    more_calls: int
    left_behind: bool
    # What is compared, which is more than is shown.
    words: str
    asked: list[tuple[str, object]]
    got: list[object]


@dataclass(frozen=True)
class Pair:
    step: int
    left: Turn | None
    right: Turn | None

    @property
    def difference(self) -> str:
        """The weightiest; empty if there is none."""
        if not (self.left and self.right):
            return "one run only"
        if self.left.left_behind != self.right.left_behind:
            return "rolled back in one"
        if self.left.asked != self.right.asked:
            return "calls differ"
        if self.left.got != self.right.got:
            return "results differ"
        if self.left.words != self.right.words:
            return "wording differs" if self.left.asked else "answers differ"
        return ""

    @property
    def matters(self) -> bool:
        """A real model seldom words the same act the same way."""
        return self.difference not in ("", "wording differs")


@dataclass(frozen=True)
class Side:
    item: Listed
    state: State
    # Since the runs parted, with summaries and subtasks.
    steps: int
    usage: Usage
    cost_usd: Decimal | None
    # Its rollbacks and undoings since then, which are no steps.
    rewinds: list[tuple[e.Event, str]]


@dataclass(frozen=True)
class Comparison:
    left: Side
    right: Side
    # The last event that they share, and its step; 0 if there is none.
    shared_seq: int
    shared_step: int
    same_instructions: bool
    pairs: list[Pair]
    first_difference: Pair | None
    last_searched: int
    last_step: int
    earlier: int | None
    later: int | None

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.left, self.right


def comparison(left: Run, right: Run, first: int | None = None) -> Comparison:
    """From step `first`, else from where they part."""
    if left == right:
        raise BadInput("That is the same run. Choose another.")
    shared = shared_seq(left, right)
    step = event_at(left, shared).step if shared else 0
    shelf = Shelf(left.workspace, [left.title_ref, right.title_ref])
    one, other = _side(left, shelf, shared, step), _side(right, shelf, shared, step)
    last = max(left.steps, right.steps)
    first = max(min(first or 0, last), step + 1)

    def page(start: int) -> list[Pair]:
        steps = range(start, min(start + PAGE_STEPS, last + 1))
        ours, theirs = _turns(one, steps), _turns(other, steps)
        return [Pair(number, ours.get(number), theirs.get(number)) for number in steps]

    pairs, searched = page(first), min(step + SEARCHED_STEPS, last)
    pages = (pairs if start == first else page(start) for start in range(step + 1, searched + 1, PAGE_STEPS))
    instructions = [side.state.instructions.ref if side.state.instructions else "" for side in (one, other)]
    contents = _contents(left, instructions)
    return Comparison(
        left=one,
        right=other,
        shared_seq=shared,
        shared_step=step,
        same_instructions=contents.get(instructions[0]) == contents.get(instructions[1]),
        pairs=pairs,
        first_difference=next((pair for some in pages for pair in some if pair.matters), None),
        last_searched=searched,
        last_step=last,
        earlier=max(first - PAGE_STEPS, step + 1) if first > step + 1 else None,
        later=first + PAGE_STEPS if first + PAGE_STEPS <= last else None,
    )


def shared_seq(left: Run, right: Run) -> int:
    shared = 0
    for (owner, through), (other_owner, other_through) in zip(_line(left), _line(right), strict=False):
        if owner != other_owner:
            break
        shared = min(through, other_through)
    return shared


def _line(run: Run) -> list[tuple[int, int]]:
    """The key of each run whose events it has, with the last of them."""
    return [*((key, through) for key, _, through in run.ancestry), (run.pk, run.head_seq)]


def _side(run: Run, shelf: Shelf, shared: int, shared_step: int) -> Side:
    # Each fork counts from nothing, so the spending of every run in the line is added up.
    ends = [through for _, through in _line(run)]
    spent = [load_state(run, through) for through in ends if through > shared]
    before = load_state(run, shared) if shared and shared not in ends else State()
    total, had = sum((state.usage for state in spent), Usage()), before.usage
    usage = Usage(
        total.input_tokens - had.input_tokens,
        total.cached_tokens - had.cached_tokens,
        total.output_tokens - had.output_tokens,
    )
    cost = sum((state.priced_usd for state in spent), -before.priced_usd)
    unpriced = any(state.unpriced for state in spent)
    state = spent[-1] if spent else load_state(run)
    events = decoded(
        stored(run, e.RolledBack, e.UndoOrdered).filter(seq__gt=shared).order_by("step", "seq")[:PAGE_STEPS]
    )
    rewinds = [(event, describe(event)) for event in events]
    return Side(listed(run, shelf), state, run.steps - shared_step, usage, None if unpriced else cost, rewinds)


def _turns(side: Side, steps: range) -> dict[int, Turn]:
    run, within = side.item.run, (steps.start, steps.stop - 1)
    replies = decoded(stored(run, e.ModelReplied).filter(step__range=within))
    results: dict[int, dict[int, e.Event]] = defaultdict(dict)
    for event in decoded(stored(run, e.ToolResult).filter(step__range=within).order_by("step", "seq")[:_MOST_RESULTS]):
        if isinstance(result := event.payload, e.ToolResult) and result.call is not None and result.call >= 0:
            results[event.step][result.call] = event
    shown = [event.evidence for step in results.values() for call, event in step.items() if call < _MOST_CALLS]
    shelf = Shelf(run.workspace, [*(reply.evidence for reply in replies), *shown])
    contents = _contents(run, [event.evidence or "" for step in results.values() for event in step.values()])
    return {reply.step: _turn(side.state, reply, results[reply.step], shelf, contents) for reply in replies}


def _turn(state: State, event: e.Event, results: dict[int, e.Event], shelf: Shelf, contents: dict[str, object]) -> Turn:
    reply, _ = reply_within(shelf, event.evidence)
    calls = [
        ShownCall(
            one_line(call.function.name, 64),
            one_line(call.function.arguments, _LINE),
            result := results.get(position),
            shelf.line(result.evidence, _LINE) if result else "",
        )
        for position, call in enumerate(reply.tool_calls[:_MOST_CALLS])
    ]
    return Turn(
        reply=event,
        said=one_line(reply.content.strip() or reply.reasoning_content, _SAID_ROOM),
        calls=calls,
        more_calls=len(reply.tool_calls) - len(calls),
        left_behind=state.is_abandoned(event.seq),
        words=reply.content,
        asked=[(call.function.name, _arguments(call)) for call in reply.tool_calls],
        got=[contents.get(result.evidence or "") for _, result in sorted(results.items())],
    )


def _arguments(call: Call) -> object:
    """Spacing and the order of keys make no difference."""
    try:
        return msgspec.json.encode(msgspec.json.decode(call.function.arguments), order="sorted")
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return call.function.arguments


def _contents(run: Run, refs: list[str]) -> dict[str, object]:
    """Equal texts share a blob, so none has to be read. An erased one equals only itself."""
    found = Evidence.objects.filter(workspace=run.workspace, ref__in=refs).values_list("ref", "blob")
    return {ref: blob or ref for ref, blob in found}
