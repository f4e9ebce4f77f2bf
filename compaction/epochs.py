"""What holds for every new epoch, whichever policy builds it."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from compaction.messages import MESSAGE_TOKENS, Message, Part, Span, joined, steps_of, total_tokens
from compaction.policy import Context, Fate, OverBudget, Treatment
from compaction.shrinking import shrink
from compaction.wire import shown_reply

FIXED = ("instructions", "goal")
REWRITTEN = ("earlier", "state")
# The question to the summariser must fit behind any prompt that was sent.
ASK_TOKENS = 150
# Past this share of the budget, what must stay would force a compaction at every step.
MOST_FIXED = 0.7
# A new epoch is wholly estimated, so it keeps this far from the budget.
MOST_FILLED = 0.8


def rules_text(rules: Sequence[Span]) -> list[Part]:
    parts: list[Part] = ["\n\nRules:"] if rules else []
    for rule in rules:
        parts += ["\n- ", rule]
    return parts


def opening(context: Context) -> list[Message]:
    """Instructions, rules and goal as they are now. Unchanged, they stay a prefix that the cache holds."""
    task = context.task
    current = {"instructions": joined([*task.instructions(), *rules_text(task.rules())]), "goal": joined(task.goal())}
    messages = []
    for message in context.messages:
        if message.kind in FIXED:
            parts = current.pop(message.kind, message.parts)
            changed = parts != message.parts
            messages.append(
                replace(message, parts=parts, tokens=MESSAGE_TOKENS + context.tokens(parts)) if changed else message
            )
    # A plain conversation may have had no system message until its first rule.
    if current.get("instructions"):
        messages.insert(0, context.message("instructions", current["instructions"]))
    return messages


def flaw(context: Context, messages: Sequence[Message]) -> str | None:
    """Why a new epoch may not be sent, if there is a reason. No policy is trusted with this."""
    for first, *results in steps_of(messages):
        calls = len(shown_reply(first, context.read).tool_calls) if first.kind == "reply" else 0
        if first.kind == "result" or sorted(result.call or 0 for result in results) != list(range(calls)):
            return "it has a result without its call, or a call without its result"
    quoted = {part for message in messages for part in message.parts}
    if not quoted.issuperset(context.task.rules()):
        return "it leaves out a rule"
    return None


def history(messages: Sequence[Message]) -> list[Message]:
    return [message for message in messages if message.kind not in FIXED and message.kind not in REWRITTEN]


def room(context: Context, reserve: int = 0) -> int:
    """The estimated tokens that the opening, and `reserve` more that must stay, leave of the budget."""
    fixed = context.overhead + total_tokens(opening(context)) + reserve
    if fixed * context.gauge.scale > context.budget * MOST_FIXED:
        raise OverBudget(
            f"The instructions, rules, goal and tool definitions take about {int(fixed * context.gauge.scale):,} tokens"
            f" of a budget of {context.budget:,}, which leaves too little room to work in."
        )
    return int((context.budget - ASK_TOKENS) / context.gauge.scale) - fixed


def cut_keeping(messages: Sequence[Message], tokens: float) -> int:
    """Where the latest steps that fit begin. It never parts a call from its result, and keeps the latest reply."""
    cut = position = len(messages)
    has_reply = False
    for group in reversed(steps_of(messages)):
        position -= len(group)
        if history(group):
            tokens -= total_tokens(group)
            if has_reply and tokens < 0:
                break
            cut = position
            has_reply = has_reply or group[0].kind == "reply"
    return cut


def fitted(context: Context, recent: Sequence[Message], others: Sequence[Message]) -> list[Message]:
    """`recent`, made smaller if it must be to fit beside `others`."""
    scale, taken = context.gauge.scale, context.overhead + total_tokens(others)
    kept = shrink(recent, int(context.budget * MOST_FILLED / scale) - taken, context)
    if (size := (taken + total_tokens(kept)) * scale) + ASK_TOKENS > context.budget:
        raise OverBudget(
            f"The latest step, cut down to references, still makes a request of about {int(size):,} tokens,"
            f" against a budget of {context.budget:,}."
        )
    return kept


def fates(
    before: Sequence[Message], after: Sequence[Message], of_dropped: Callable[[Message], tuple[Treatment, str, int]]
) -> list[Fate]:
    """`of_dropped` gives a message's treatment, the reason, and its tokens in the new epoch's own text."""
    staying = {(message.seq, message.kind): message for message in after if message.kind not in REWRITTEN}
    found = []
    for message in before:
        kept = staying.get((message.seq, message.kind))
        fate: tuple[Treatment, str, int]
        if message.kind in REWRITTEN:
            fate = ("removed", "written anew", 0)
        elif kept is None:
            fate = of_dropped(message)
        elif message.kind in FIXED:
            fate = ("verbatim", "always kept", kept.tokens)
        elif kept.shortened == "masked":
            fate = ("removed", "hidden earlier" if kept == message else "not among the latest results", kept.tokens)
        elif kept == message:
            fate = ("verbatim", "recent", kept.tokens)
        elif kept.shortened == "reasoning":
            fate = ("verbatim", "recent; its reasoning was removed", kept.tokens)
        else:
            fate = ("referenced", "too large for the budget", kept.tokens)
        found.append(Fate(message.seq, message.kind, fate[0], fate[1], message.tokens, fate[2]))
    return found
