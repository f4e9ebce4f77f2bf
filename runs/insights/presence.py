"""Following some words through a run's prompts: which requests held them, and where they left."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from compaction.identifiers import message_text
from compaction.messages import Message, Span, render
from compaction.policy import Fate
from compaction.wire import shown_reply
from evidence.reading import Damaged, Texts
from runs.insights.matching import Words
from runs.models import Run
from runs.record import events as e
from runs.record.prompts import message_of
from runs.record.reading import events_between, stored


@dataclass(frozen=True)
class Departure:
    """A new epoch that no longer held them."""

    seq: int
    step: int
    cause: str
    is_compaction: bool
    # What it did with the message that held them, and why.
    treatment: str
    reason: str
    # The event of the summary that stands for that message, if one does.
    summary: int | None = None


@dataclass
class Life:
    # The first and last step of each unbroken stretch of requests that held them.
    requests: list[tuple[int, int]] = field(default_factory=list)
    departures: list[Departure] = field(default_factory=list)
    # Whether any prompt held them, even one that was rewritten before it was sent.
    entered: bool = False


class Prompts:
    """Reads messages for some words. A message that many epochs keep is read once."""

    def __init__(self, run: Run, words: Words) -> None:
        self._run, self._words, self._texts = run, words, Texts(run.workspace)
        self._known: dict[Message, bool] = {}

    def read(self, ref: str, start: int = 0, end: int | None = None) -> bytes | None:
        try:
            return self._texts(ref, start, end)
        except Damaged:
            return None

    def text(self, message: Message) -> str:
        text = message_text(message, self.read)
        if message.kind != "reply":
            return text
        # `message_text` gives the values of its arguments, and a fact may include their names.
        return "\n".join([text, *(call.function.arguments for call in shown_reply(message, self.read).tool_calls)])

    def holding(self, messages: Iterable[Message]) -> list[Message]:
        messages = list(messages)
        fresh = [message for message in messages if message not in self._known]
        self._texts.preload(ref for message in fresh for ref in message.refs())
        self._known |= {message: self._words.is_in(self.text(message)) for message in fresh}
        return [message for message in messages if self._known[message]]

    def life(self, first: int, last: int) -> Life:
        """From the start of the epoch that holds the event `first`, through the event `last`."""
        epochs = stored(self._run, e.EpochStarted).filter(seq__lte=first).order_by("-seq")
        events = list(events_between(self._run, (epochs.values_list("seq", flat=True).first() or 1) - 1, last))
        self.holding(filter(None, map(message_of, events)))
        life, holders, previous = Life(), list[Message](), None
        for event in events:
            if isinstance(epoch := event.payload, e.EpochStarted):
                before, holders = holders, self.holding(epoch.messages)
                if before and not holders:
                    life.departures.append(self._departure(event, epoch, previous, before, events))
                previous = epoch
            elif message := message_of(event):
                if message.kind == "reply" and holders:
                    goes_on = life.requests and life.requests[-1][1] == event.step - 1
                    life.requests.append((life.requests.pop()[0] if goes_on else event.step, event.step))
                holders += self.holding([message])
            life.entered = life.entered or bool(holders)
        return life

    def _departure(
        self,
        event: e.Event,
        epoch: e.EpochStarted,
        previous: e.EpochStarted | None,
        holders: list[Message],
        events: list[e.Event],
    ) -> Departure:
        fates = {(fate.seq, fate.kind): fate for fate in epoch.fates}
        judged = [(m, fates.get((m.seq, m.kind), Fate(m.seq, m.kind, "removed", "", 0, 0))) for m in holders]
        holder, fate = max(judged, key=lambda pair: pair[1].treatment == "summarised")
        treatment, reason = fate.treatment, fate.reason
        if holder.kind == "earlier" and previous and self._was_summarised_again(previous, epoch):
            treatment, reason = "summarised", "an earlier summary held it, and was replaced"
        elif holder.kind in ("earlier", "state"):
            reason = "only the text that the last compaction wrote still held it"
        if treatment == "summarised" and self._any_holds(summary.span for summary in epoch.summaries):
            treatment, reason = "removed", "the summary has it, but was cut to fit"
        made = {ev.seq: ev.payload for ev in events if isinstance(ev.payload, e.SummaryMade) and not ev.payload.failure}
        fresh = [seq for seq in epoch.summary_seqs if seq in made] if treatment == "summarised" else []
        summary = next((seq for seq in fresh if holder.step <= made[seq].last_step), fresh[-1] if fresh else None)
        return Departure(event.seq, event.step, epoch.cause, epoch.is_compaction, treatment, reason, summary)

    def _was_summarised_again(self, previous: e.EpochStarted, epoch: e.EpochStarted) -> bool:
        old: set[Span] = {summary.span for summary in previous.summaries}
        replaced = bool(epoch.summaries) and not old & {summary.span for summary in epoch.summaries}
        return replaced and self._any_holds(old)

    def _any_holds(self, spans: Iterable[Span]) -> bool:
        return any(self._words.is_in(render([span], self.read)) for span in spans)
