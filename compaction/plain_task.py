"""The task's state for a conversation that has no record behind it."""

from collections.abc import Callable, Mapping, Sequence

from compaction.messages import Message, Parts, Span
from compaction.policy import TOPICS, Fact, Facts, Topic
from compaction.wording import Wording, goal_text


class PlainTask:
    def __init__(self, wording: Wording, effects: Mapping[str, str]) -> None:
        self._wording, self._effects = wording, effects
        self._instructions: Parts = ()
        self._rules: list[Span] = []
        self._goals: list[Span] = []
        self._pins: list[Span] = []
        # Oldest first, and put into words only when an epoch asks.
        self._facts: dict[Topic, dict[object, tuple[str, Callable[[], Parts]]]] = {topic: {} for topic in TOPICS}

    def set_instructions(self, span: Span) -> None:
        self._instructions = (span,)

    def add_rule(self, span: Span) -> None:
        self._rules.append(span)

    def set_goal(self, span: Span) -> None:
        self._goals = [*self._goals[-1:], span]

    def pin(self, span: Span) -> None:
        self._pins.append(span)

    def said(self, message: Message, span: Span) -> None:
        self._facts["decisions"][message.seq] = (span.ref, lambda: self._wording.said(message.step, span))

    def called(self, result: Message, asked: str, arguments: Span, outcome: Span) -> None:
        self._facts["failures"].pop((result.tool, asked), None)
        effect = self._effects.get(result.tool, "read")
        if result.failed or effect != "read":
            topic: Topic = "failures" if result.failed else "commands" if effect == "repeatable" else "effects"
            self._facts[topic][(result.tool, asked) if result.failed else result.seq] = (
                outcome.ref,
                lambda: self._wording.call(topic, result.step, result.tool, arguments, outcome),
            )

    def instructions(self) -> Parts:
        return self._instructions

    def rules(self) -> Sequence[Span]:
        return self._rules

    def goal(self) -> Parts:
        return goal_text(self._goals[-1], None, self._goals[0] if self._goals[1:] else None) if self._goals else ()

    def milestone(self) -> Parts:
        return ()

    def pending(self) -> str:
        return ""

    def pins(self) -> Sequence[Span]:
        return self._pins

    def topics(self) -> Sequence[Topic]:
        return TOPICS

    def facts(self, topic: Topic, limit: int, skip: int = 0) -> Facts:
        newest = list(reversed(self._facts[topic].values()))
        return Facts(len(newest), [Fact(ref, words()) for ref, words in newest[skip : skip + limit]])
