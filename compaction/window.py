"""A prompt in memory, which a policy tends. `Conversation` and a replay are both one."""

from collections.abc import Sequence
from dataclasses import replace as with_fields

from msgspec.structs import replace

from compaction.gauge import Gauge
from compaction.messages import MESSAGE_TOKENS, Message, total_tokens
from compaction.policy import Context, Epoch, Moment, Plan, Policy, Summary, SummaryRequest, Task, with_corrections
from compaction.tokens import TokenCounter


class Window:
    def __init__(self, policy: Policy, budget: int, overhead: int, count: TokenCounter) -> None:
        self.policy, self.budget, self.overhead, self.count = policy, budget, overhead, count
        # A new list for each epoch, which only grows.
        self.messages: list[Message] = []
        self.shown_summaries: Sequence[Summary] = ()
        self.gauge = Gauge(overhead)
        self._seq = self._epoch_seq = 0
        self._just_compacted = self._noticed = False

    def read(self, ref: str, start: int = 0, end: int | None = None) -> bytes | None:
        raise NotImplementedError

    def summarise(self, context: Context, request: SummaryRequest) -> Summary | None:
        raise NotImplementedError

    def compacted(self, old: Sequence[Message], plan: Plan, epoch: Epoch) -> None:
        """Told of each compaction."""

    @property
    def estimated_budget(self) -> int:
        return int(self.budget / self.gauge.scale)

    def numbered(self, message: Message) -> Message:
        self._seq += 1
        return replace(message, seq=self._seq)

    def push(self, message: Message) -> Message:
        self.messages.append(message := self.numbered(message))
        self.gauge.add(message.tokens)
        self._just_compacted, self._noticed = False, self._noticed and message.kind != "reply"
        return message

    def restart(self, messages: Sequence[Message], summaries: Sequence[Summary]) -> None:
        self.messages, self.shown_summaries = list(messages), summaries
        self._epoch_seq, self._just_compacted = self._seq, False
        self.gauge.start_epoch(self.overhead + total_tokens(messages))

    def tend(self, task: Task, moment: Moment, step: int, corrections: Sequence[Summary] = ()) -> None:
        """Gives the notice, or makes the compaction, that is due before a request. Raises OverBudget."""
        if self._just_compacted and not moment.forced:
            return
        context = Context(
            messages=self.messages,
            gauge=self.gauge,
            budget=self.budget,
            overhead=self.overhead,
            summaries=with_corrections(self.shown_summaries, corrections),
            task=task,
            moment=with_fields(moment, epoch=self._epoch_seq),
            read=self.read,
            count=self.count,
        )
        plan = self.policy.plan(context)
        if plan is None and not self._noticed and (notice := self.policy.notice(context)):
            self.push(Message("notice", MESSAGE_TOKENS + self.count(notice), (notice,), step=step))
            self._noticed = True
            plan = self.policy.plan(context)
        if plan:
            summaries = [made for request in plan.summaries if (made := self.summarise(context, request))]
            epoch = self.policy.rebuild(context, plan, summaries)
            self.restart(epoch.messages, epoch.summaries)
            self._just_compacted = True
            self.compacted(context.messages, plan, epoch)
