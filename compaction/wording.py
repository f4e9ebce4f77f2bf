"""One entry of the task's state, in words. It quotes evidence; it never copies."""

from dataclasses import dataclass

from compaction.fitting import MAX_BYTES_A_TOKEN, quote
from compaction.messages import Parts, Reader, Span
from compaction.policy import Topic
from compaction.tokens import TokenCounter

# The most tokens of a call's arguments and of its outcome that an entry quotes; a reference leads to the rest.
_QUOTED: dict[Topic, tuple[int, int]] = {"effects": (150, 40), "failures": (100, 150), "commands": (40, 0)}


def most_words(budget: int) -> int:
    """The tokens of one message, note or milestone that an epoch shows whole."""
    return max(budget // 12, 100)


@dataclass(frozen=True)
class Wording:
    read: Reader
    count: TokenCounter
    budget: int

    def quoted(self, span: Span, tokens: int) -> Parts:
        content = self.read(span.ref, span.start, min(span.end, span.start + tokens * MAX_BYTES_A_TOKEN + 4))
        return (span,) if content is None else quote(span, content, tokens, self.count)

    def words(self, span: Span) -> Parts:
        """What a person or the agent wrote: whole, unless it alone would crowd the rest of the state out."""
        return self.quoted(span, most_words(self.budget))

    def call(self, topic: Topic, step: int, tool: str, arguments: Span, outcome: Span) -> Parts:
        argument_tokens, outcome_tokens = _QUOTED[topic]
        ending = (" -> ", *self.quoted(outcome, outcome_tokens)) if outcome_tokens else ()
        return (f"step {step} {tool} ", *self.quoted(arguments, argument_tokens), *ending)

    def said(self, step: int, span: Span) -> Parts:
        return (f"after step {step}, the user said: ", *self.words(span))


def goal_text(goal: Span, inputs: Span | None, superseded: Span | None) -> Parts:
    given: Parts = ("\n\nInputs: ", inputs) if inputs else ()
    replaced = (f"\n\n[This supersedes the earlier goal, {superseded.ref}, which is cancelled.]",) if superseded else ()
    return (goal, *given, *replaced)
