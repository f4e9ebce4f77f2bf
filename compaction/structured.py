"""The default policy: trim results as they enter, and at the budget start again from rules, state and a summary."""

from collections.abc import Sequence

from compaction.messages import Message, Part, Parts, steps_of, total_tokens
from compaction.policy import Context, Epoch, Fate, Output, OverBudget, Plan, Policy, Summary, SummaryRequest
from compaction.previews import fits, preview, quote
from compaction.shrinking import shrink
from compaction.standing import rules_text, standing_text
from compaction.tokens import TokenCounter

# Shares of the room that instructions, goal and tools leave. A new epoch fills about half, so compactions stay apart.
RECENT_SHARE = 0.15
STATE_SHARE = 0.2
EARLIER_SHARE = 0.2
# The question to the summariser must fit behind any prompt that was sent.
SUMMARY_ASK_TOKENS = 150
# Past this share of the budget, what must stay would force a compaction at every step.
MOST_FIXED = 0.7
# A new epoch is wholly estimated, so it keeps this far from the budget.
MOST_FILLED = 0.8


class Structured(Policy):
    offers_memory = True

    def admit(self, output: Output, count: TokenCounter) -> Parts | None:
        if fits(output.content, output.allowance, count):
            return None
        return preview(output.ref, output.content, output.allowance * 2 // 3, count)

    def plan(self, context: Context) -> Plan | None:
        if context.gauge.at_most(context.budget) + SUMMARY_ASK_TOKENS <= context.budget:
            return None
        room = _room(context)
        cut = len(context.messages)
        kept = 0
        for group in reversed(steps_of(_history(context.messages))):
            kept += total_tokens(group)
            holds_a_reply = any(message.kind == "reply" for message in context.messages[cut:])
            if holds_a_reply and kept > room * RECENT_SHARE:
                break
            cut = context.messages.index(group[0])
        steps = [message.step for message in context.messages[:cut] if message.kind == "reply"]
        if not steps:
            return Plan(cut)
        ask = context.message("notice", [_summary_question(steps[0], steps[-1], _summary_tokens(room))])
        return Plan(cut, SummaryRequest(cut, ask, steps[0], steps[-1]))

    def rebuild(self, context: Context, plan: Plan, summary: Summary | None) -> Epoch:
        room = _room(context)
        fixed = _fixed(context.messages)
        dropped, recent = _history(context.messages[: plan.cut]), _history(context.messages[plan.cut :])
        summaries = [*context.summaries, *filter(None, [summary])]
        earlier: list[Message] = []
        if dropped or any(message.kind == "earlier" for message in context.messages):
            text, summaries = _earlier_text(context, summaries, dropped, room)
            earlier = [context.message("earlier", text)]
        standing = standing_text(context, int(room * STATE_SHARE))
        state = [context.message("state", standing)] if standing else []
        taken = context.overhead + total_tokens([*fixed, *earlier, *state])
        kept = shrink(recent, int(context.budget * MOST_FILLED / context.gauge.scale) - taken, context)
        if (size := (taken + total_tokens(kept)) * context.gauge.scale) + SUMMARY_ASK_TOKENS > context.budget:
            raise OverBudget(
                f"The latest step, cut down to references, still makes a request of about {int(size):,} tokens,"
                f" against a budget of {context.budget:,}."
            )
        fates = _fates(context.messages, [*fixed, *kept], summarised=summary is not None)
        return Epoch([*fixed, *earlier, *kept, *state], fates, summaries)


def _fixed(messages: Sequence[Message]) -> list[Message]:
    return [message for message in messages if message.kind in ("instructions", "goal")]


def _history(messages: Sequence[Message]) -> list[Message]:
    return [message for message in messages if message.kind not in ("instructions", "goal", "earlier", "state")]


def _room(context: Context) -> int:
    """Estimated tokens left for history and state."""
    fixed = context.overhead + total_tokens(_fixed(context.messages)) + context.tokens(rules_text(context.rules))
    if fixed * context.gauge.scale > context.budget * MOST_FIXED:
        raise OverBudget(
            f"The instructions, rules, goal and tool definitions take about {int(fixed * context.gauge.scale):,} tokens"
            f" of a budget of {context.budget:,}, which leaves too little room to work in."
        )
    return int((context.budget - SUMMARY_ASK_TOKENS) / context.gauge.scale) - fixed


def _summary_tokens(room: int) -> int:
    return min(500, int(room * EARLIER_SHARE / 2))


def _summary_question(first: int, last: int, tokens: int) -> str:
    return (
        f"[Summary request] Your replies above (steps {first} to {last}) and their results are about to leave your"
        f" context. In at most {tokens // 2} words, note what you did and learned in them and what remains, with the"
        " exact names, numbers and ev_ references you will need. Do not repeat earlier summaries. Call no tool."
    )


def _earlier_text(
    context: Context, summaries: Sequence[Summary], dropped: Sequence[Message], room: int
) -> tuple[list[Part], list[Summary]]:
    """The newest summaries that fit, then references to the results that have just left."""
    share = int(room * EARLIER_SHARE)
    shown: list[Summary] = []
    parts: list[Part] = []
    for summary in reversed(summaries):
        span = summary.span
        text = quote(span, context.read(span.ref) or b"", 2 * _summary_tokens(room), context.count)
        entry = [f"\n\nSteps {summary.first_step} to {summary.last_step}, as a model summarised them:\n", *text]
        tokens = context.tokens(entry)
        if shown and tokens > share:
            break
        share -= tokens
        shown.insert(0, summary)
        parts[:0] = entry
    references: list[str] = []
    for message in reversed(dropped):
        if message.kind == "result":
            line = f"\n- step {message.step} {message.tool}: {message.ref}"
            if (share := share - context.count(line)) < 0:
                break
            references.insert(0, line)
    heading = '[Earlier steps] They have left your context. read_ledger("steps") lists them, and "summaries" these.'
    return [heading, *parts, "\n\nLatest results that left:" if references else "", *references], shown


def _fates(before: Sequence[Message], staying: Sequence[Message], summarised: bool) -> list[Fate]:
    after = {(message.seq, message.kind): message for message in staying}
    fates = []
    for message in before:
        seq, kind, tokens = message.seq, message.kind, message.tokens
        kept = after.get((seq, kind))
        if kept == message:
            reason = "always kept" if kind in ("instructions", "goal") else "recent"
            fates.append(Fate(seq, kind, "verbatim", reason, tokens, tokens))
        elif kept is not None:
            fates.append(Fate(seq, kind, "referenced", "too large for the budget", tokens, kept.tokens))
        elif kind in ("earlier", "state"):
            fates.append(Fate(seq, kind, "removed", "written anew", tokens, 0))
        elif summarised:
            fates.append(Fate(seq, kind, "summarised", "older", tokens, 0))
        else:
            fates.append(Fate(seq, kind, "referenced", "older, with no summary", tokens, 0))
    return fates
