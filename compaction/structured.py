"""The default policy: trim results as they enter, let the prompt grow, and rewrite it when it pays or must."""

from collections.abc import Sequence

from compaction import epochs, timing
from compaction.carrying import Carried
from compaction.fitting import fits
from compaction.identifiers import message_text
from compaction.messages import Message, Parts, total_tokens
from compaction.policy import Context, Epoch, Output, Plan, Policy, Summary, Treatment
from compaction.previews import preview
from compaction.shrinking import without_reasoning
from compaction.standing import Standing, standing
from compaction.summaries import SUMMARY_TOKENS, summary_requests
from compaction.tokens import TokenCounter
from compaction.wire import Call, read_reply

# Shares of the room that instructions, goal and tools leave. Each is a ceiling, and most are seldom reached.
RECENT_SHARE = 0.03
STATE_SHARE = 0.25
PIN_SHARE = 0.15
SUMMARY_SHARE = 0.1
NEEDED_SHARE = 0.05
NAME_SHARE = 0.05
# In place of a summary that failed.
REFERENCE_SHARE = 0.04
# What is only likely to be needed is rewritten at each epoch, so it does not grow with a budget past this.
MOST_SHARED_ROOM = 30_000
NOTICE = "[Notice] Older steps will soon leave your context. Keep what you will need with note or milestone."
# How near a compaction for the sake of cost is when the agent is told.
NEAR = 0.9
# At the end of a phase, little of the history is still needed, so a compaction that is half due happens.
DUE_AT_PHASE_END = 0.5


def page_allowance(budget: int, siblings: int) -> int:
    """The most that the answer to a look-up takes. The results of one reply share three tenths of the budget."""
    return max(min(2000, budget // 8, budget * 3 // 10 // max(siblings, 1)), 60)


def pin_tokens(budget: int) -> int:
    """The most that one pin holds."""
    return budget // 12


class Structured(Policy):
    offers_memory = True

    def admit(self, output: Output, count: TokenCounter) -> Parts | None:
        most = page_allowance(output.budget, output.siblings)
        whole = min(max(output.budget // 25, 600), most)
        if self.options.whole_result_tokens:
            whole = max(min(self.options.whole_result_tokens, output.budget * 3 // 10 // output.siblings), 60)
        if fits(output.content, whole, count):
            return None
        return preview(output, max(most, whole) if output.fields else max(whole // 2, 60), count)

    def plan(self, context: Context) -> Plan | None:
        if (cause := _cause(context)) is None:
            return None
        room = _room(context)
        cut = epochs.cut_keeping(context.messages, min(room, MOST_SHARED_ROOM) * RECENT_SHARE)
        words = _summary_tokens(room) // 2

        def question(first: int, last: int, parts: int) -> str:
            return (
                f"[Summary request] Your replies above (steps {first} to {last}) and their results are leaving your"
                f" context. In at most {words // parts} words, note what you did and learned in them, with the exact"
                " names, numbers and ev_ references you will need. Do not repeat earlier summaries. Call no tool."
            )

        requests = summary_requests(context, cut, self.options.summary_window_tokens, question)
        return Plan(cause, cut, requests) if requests or cause in ("budget", "operator") else None

    def notice(self, context: Context) -> str | None:
        if _notice_position(context) is not None:
            return None
        fresh = [message for message in context.messages if message.seq > context.moment.epoch]
        steps = sum(message.kind == "reply" for message in fresh)
        two_more_steps = 2 * total_tokens(epochs.history(fresh)) // max(steps, 1)
        near = context.overflows(epochs.ASK_TOKENS + two_more_steps) or _dueness_by_cost(context) >= NEAR
        return NOTICE if near and steps > 1 else None

    def rebuild(self, context: Context, plan: Plan, summaries: Sequence[Summary]) -> Epoch:
        room = _room(context)
        spare = min(room, MOST_SHARED_ROOM)
        start = epochs.opening(context)
        leaving = context.messages[: plan.cut]
        recent = _lean(context, epochs.history(context.messages[plan.cut :]))
        state = standing(context, int(room * STATE_SHARE))
        end = [context.message("state", state.parts)] if state.parts else []

        carried = Carried(context, [*leaving, *(m for m in context.messages[plan.cut :] if m.kind == "earlier")])
        carried.add_summaries([*context.summaries, *summaries], int(spare * SUMMARY_SHARE), 2 * _summary_tokens(room))
        carried.add_pins(int(room * PIN_SHARE))
        carried.add_needed_lines(int(spare * NEEDED_SHARE))
        if len(summaries) < len(plan.summaries) or not summaries:
            carried.add_references(int(spare * REFERENCE_SHARE))
        elsewhere = "\n".join(message_text(message, context.read) for message in [*start, *recent, *end])
        carried.add_names(int(spare * NAME_SHARE), elsewhere)
        if len(carried.parts) > 1 or epochs.history(leaving):
            start.append(context.message("earlier", carried.parts))

        messages = [*start, *epochs.fitted(context, recent, [*start, *end]), *end]
        judge = _Judge(context, state, carried, summaries)
        return Epoch(messages, epochs.fates(context.messages, messages, judge.fate), carried.summaries)


def _room(context: Context) -> int:
    # The rules stand twice: at the start, and again after the history.
    return epochs.room(context, context.tokens(epochs.rules_text(context.task.rules())))


def _summary_tokens(room: int) -> int:
    return min(SUMMARY_TOKENS, int(room * 0.08))


def _cause(context: Context) -> str | None:
    if context.overflows(epochs.ASK_TOKENS):
        return "budget"
    if context.moment.forced:
        return "operator"
    if timing.is_cold(context) and _would_halve(context):
        return "cold"
    if context.moment.phase_ended:
        return "phase" if _nearness(context) >= DUE_AT_PHASE_END and _would_halve(context) else None
    # The agent gets one reply after the notice, to keep what it needs.
    position = _notice_position(context)
    answered = position is not None and any(message.kind == "reply" for message in context.messages[position:])
    return "cost" if answered and _dueness_by_cost(context) >= 1 else None


def _nearness(context: Context) -> float:
    """How far the prompt has come towards its next compaction, from 0 to 1."""
    base = context.overhead + total_tokens(m for m in context.messages if m.seq <= context.moment.epoch)
    base_tokens = base * context.gauge.ratio
    by_size = (context.gauge.tokens - base_tokens) / max(context.budget * 0.95 - base_tokens, 1)
    return max(by_size, _dueness_by_cost(context))


def _next_rewrite(context: Context) -> float:
    """About how many tokens a new epoch would write: as many as the last did, and at least its usual sections."""
    last = sum(message.tokens for message in context.messages if message.kind in epochs.REWRITTEN)
    spare = min(context.budget, MOST_SHARED_ROOM)
    return max(last, spare * NAME_SHARE + SUMMARY_TOKENS) + spare * RECENT_SHARE


def _would_halve(context: Context) -> bool:
    return timing.rewritable_tokens(context) > 2 * _next_rewrite(context)


def _dueness_by_cost(context: Context) -> float:
    return timing.carried_over_rewrite(context, _next_rewrite(context), SUMMARY_TOKENS) if _would_halve(context) else 0


def _notice_position(context: Context) -> int | None:
    return next((n for n, m in enumerate(context.messages) if m.kind == "notice" and m.parts == (NOTICE,)), None)


def _lean(context: Context, recent: Sequence[Message]) -> list[Message]:
    """The recent steps without notices that have served, and with only the latest reply's reasoning."""
    latest = max((message.step for message in recent if message.kind == "reply"), default=0)
    return [
        without_reasoning(message, context) if message.kind == "reply" and message.step < latest else message
        for message in recent
        if message.parts != (NOTICE,) and (message.kind != "notice" or message.step >= latest)
    ]


class _Judge:
    """Names what became of each message that is no longer in the prompt as itself, and why."""

    def __init__(self, context: Context, state: Standing, carried: Carried, summaries: Sequence[Summary]) -> None:
        self._state, self._carried, self._summaries = state, carried, summaries
        latest_asking: dict[tuple[str, str], int] = {}
        self._superseded: set[int] = set()
        calls: Sequence[Call] = ()
        for message in context.messages:
            if message.kind == "reply" and message.ref:
                calls = read_reply(message.ref, context.read).tool_calls
            elif message.kind == "result" and message.call is not None and message.call < len(calls):
                asked = calls[message.call].function
                if earlier := latest_asking.get((asked.name, asked.arguments)):
                    self._superseded.add(earlier)
                latest_asking[asked.name, asked.arguments] = message.seq

    def fate(self, message: Message) -> tuple[Treatment, str, int]:
        if shown := self._state.shown.get(message.ref or ""):
            topic, tokens = shown
            if topic in _IN_STATE:
                return "verbatim", _IN_STATE[topic], tokens
        if kept := self._carried.kept.get(message.ref or ""):
            return kept
        if message.kind == "notice":
            return "removed", "a notice that has served", 0
        if message.seq in self._superseded:
            return "removed", "the same call was made again later", 0
        if any(summary.first_step <= max(message.step, 1) <= summary.last_step for summary in self._summaries):
            return "summarised", "older", 0
        return "referenced", "older, with no summary", 0


_IN_STATE = {
    "decisions": "a person's words, now in the state",
    "effects": "a completed effect, now in the state",
    "failures": "an open failure, now in the state",
    "subtasks": "a subtask's result, now in the state",
}
