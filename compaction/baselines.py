"""The usual ways to shrink a prompt, made as well as they can be. They keep the rules and valid requests, no more."""

from collections.abc import Sequence

from msgspec.structs import replace

from compaction import epochs
from compaction.fitting import fits, fitting_head, fitting_tail, quote
from compaction.identifiers import message_text
from compaction.messages import MESSAGE_TOKENS, Message, Part, Parts, Span, total_tokens
from compaction.policy import Context, Epoch, Output, Plan, Policy, Summary
from compaction.summaries import SUMMARY_TOKENS, summary_requests
from compaction.tokens import TokenCounter

MASK = "[This older result is hidden.]"


class Truncate(Policy):
    """Drops the oldest steps. It drops half the room at once, as a step at a time would miss the cache at each."""

    def admit(self, output: Output, count: TokenCounter) -> Parts | None:
        tokens = max(output.budget * 2 // 5 // output.siblings, 40)
        if fits(output.content, tokens, count):
            return None
        head = fitting_head(output.content, tokens // 2 - 10, count)
        tail = max(fitting_tail(output.content, tokens // 2 - 10, count), head)
        size = len(output.content)
        return (Span(output.ref, 0, head), f"\n[{tail - head:,} bytes cut]\n", Span(output.ref, tail, size))

    def plan(self, context: Context) -> Plan | None:
        if not (context.moment.forced or context.overflows(epochs.ASK_TOKENS)):
            return None
        cause = "operator" if context.moment.forced else "budget"
        kept = min(epochs.room(context), total_tokens(epochs.history(context.messages))) / 2
        return Plan(cause, epochs.cut_keeping(context.messages, kept))

    def rebuild(self, context: Context, plan: Plan, summaries: Sequence[Summary]) -> Epoch:
        return _keeping(context, epochs.history(context.messages[plan.cut :]))


class Mask(Truncate):
    """Hides all but the latest results, step by step, and drops the oldest steps if the rest reaches the budget."""

    def plan(self, context: Context) -> Plan | None:
        masked = self._masked(context.messages, context)
        saved = (total_tokens(context.messages) - total_tokens(masked)) * min(context.gauge.ratio, 1)
        if context.moment.forced or context.overflows(epochs.ASK_TOKENS - int(saved)):
            kept = min(epochs.room(context), total_tokens(epochs.history(masked))) / 2
            return Plan("operator" if context.moment.forced else "budget", epochs.cut_keeping(masked, kept))
        if not saved:
            return None
        # The next request is fitted from estimates alone, so the oldest steps go before the latest are cut.
        most = context.budget * epochs.MOST_FILLED / context.gauge.scale - context.overhead
        if total_tokens(masked) > most:
            return Plan("budget", epochs.cut_keeping(masked, epochs.room(context) / 2))
        return Plan("mask", 0)

    def rebuild(self, context: Context, plan: Plan, summaries: Sequence[Summary]) -> Epoch:
        return _keeping(context, epochs.history(self._masked(context.messages, context)[plan.cut :]))

    def _masked(self, messages: Sequence[Message], context: Context) -> list[Message]:
        results = [message for message in messages if message.kind == "result"]
        # A result that the model has not read yet is never hidden.
        hidden = {m.seq for m in results[: -self.options.keep_results] if m.step < results[-1].step}
        tokens = MESSAGE_TOKENS + context.count(MASK)
        return [
            replace(m, parts=(MASK,), tokens=tokens, shortened="masked") if m.seq in hidden and m.tokens > tokens else m
            for m in messages
        ]


class Summarize(Truncate):
    """Past a threshold, replaces the older steps and the last summary with one plain summary."""

    def plan(self, context: Context) -> Plan | None:
        past = epochs.history(context.messages)
        size = total_tokens(past)
        at_tokens, at_characters = self.options.summarize_at_tokens, self.options.summarize_at_characters
        if context.moment.forced:
            cause = "operator"
        elif context.overflows(epochs.ASK_TOKENS):
            cause = "budget"
        elif (at_tokens and size >= at_tokens) or (
            at_characters and sum(len(message_text(message, context.read)) for message in past) >= at_characters
        ):
            cause = "threshold"
        else:
            return None
        cut = epochs.cut_keeping(context.messages, min(epochs.room(context), size) * 0.15)
        words = self._summary_tokens(context) // 2

        def question(first: int, last: int, parts: int) -> str:
            return (
                f"[Summary request] Summarise the conversation so far in at most {words // parts} words, so that you"
                " can go on from the summary alone: what was asked, done, learned and decided, and what remains."
                " Keep exact names and numbers. Call no tool."
            )

        requests = summary_requests(context, cut, self.options.summary_window_tokens, question)
        return Plan(cause, cut, requests) if requests or cause != "threshold" else None

    def rebuild(self, context: Context, plan: Plan, summaries: Sequence[Summary]) -> Epoch:
        # When the summariser fails, the last summary is better than none.
        shown = summaries or context.summaries
        text: list[Part] = ["[Earlier steps] A summary of the conversation so far:"]
        for summary in shown:
            tokens = 2 * self._summary_tokens(context) // len(shown)
            text += ["\n", *quote(summary.span, context.read(summary.span.ref) or b"", tokens, context.count)]
        earlier = [context.message("earlier", text)] if shown else []
        epoch = _keeping(context, epochs.history(context.messages[plan.cut :]), earlier, summarised=bool(summaries))
        return Epoch(epoch.messages, epoch.fates, shown)

    def _summary_tokens(self, context: Context) -> int:
        return min(SUMMARY_TOKENS, epochs.room(context) // 8)


def _keeping(
    context: Context, recent: list[Message], earlier: Sequence[Message] = (), summarised: bool = False
) -> Epoch:
    start = [*epochs.opening(context), *earlier]
    messages = [*start, *epochs.fitted(context, recent, start)]
    fates = epochs.fates(context.messages, messages, lambda _: ("summarised" if summarised else "removed", "older", 0))
    return Epoch(messages, fates)
