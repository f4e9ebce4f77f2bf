"""One run under one policy, one budget and one price."""

import json
import sys
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from dataclasses import replace as with_fields

from msgspec.structs import replace

from compaction.cache import HIT_GRAIN, PrefixCache
from compaction.conversation import made_up_ref
from compaction.epochs import FIXED
from compaction.identifiers import identifiers
from compaction.memory import Pager
from compaction.messages import MESSAGE_TOKENS, Message, Span, render
from compaction.policies import load_policy
from compaction.policy import Context, Epoch, Options, OverBudget, Plan, Policy, Summary, SummaryRequest
from compaction.previews import name_list
from compaction.prices import Price, Usage
from compaction.replay.pieces import MARKER, Piece
from compaction.replay.probes import Probes
from compaction.replay.script import Asked, Due, Head, Opened, Returned, Ruled, Said
from compaction.replay.study import Fingerprint, Study
from compaction.replay.tally import Tally
from compaction.structured import page_allowance
from compaction.summaries import SUMMARY_TOKENS, checked
from compaction.timing import COLD_SECONDS
from compaction.window import Window
from compaction.wire import make_reply

# Reads that the agent is made to make are asked for together, at most this many in a reply.
_READS_A_REPLY = 8


@dataclass(frozen=True)
class Setup:
    policy: str
    # None for the run's own.
    budget: int | None
    price: Price
    options: Options | None = None
    _: KW_ONLY
    # `price` is then only for requests that the record has no price for.
    recorded_prices: bool = False
    # A summary that no model wrote is 500 tokens, with the identifiers that came up most or with none.
    blank_summaries: bool = False
    # Adds a search to the run before each step that uses an identifier which its prompt lacks.
    force_reads: bool = False
    # Other runs have left the instructions and tools in the cache, as in a batch.
    warm: bool = False
    grain: int = HIT_GRAIN


class Playback(Window):
    def __init__(self, study: Study, setup: Setup) -> None:
        super().__init__(load_policy(setup.policy, setup.options), 0, 0, study.script.count)
        self.tally = Tally()
        # Since the latest request, each with the prompt before it.
        self.compactions: list[tuple[Sequence[Message], Plan, Epoch]] = []
        self._study, self._setup, self._pieces = study, setup, study.pieces
        self._probes, self._fingerprint = Probes(study, self.tally), Fingerprint(study.pieces)
        self._cache, self._summary_cache = PrefixCache(setup.grain), PrefixCache(setup.grain)
        self._head, self._price = self._pieces.of_head(Head(None, 0)), setup.price
        # The prompt that the cache was last sent, and how much of it.
        self._served: tuple[object, int] = (None, 0)
        self._warm = study.warm_tokens or 0
        # After each event: its number, and the prompt with its length and its summaries. For rollbacks.
        self._trail: list[tuple[int, list[Message], int, Sequence[Summary]]] = []
        self._step = 0

    def read(self, ref: str, start: int = 0, end: int | None = None) -> bytes | None:
        return self._study.read(ref, start, end)

    def play(self) -> Tally:
        """Raises OverBudget if the policy cannot go on."""
        for _ in self.requests():
            pass
        return self.tally

    def requests(self) -> Iterator[int]:
        """Gives each step's number while `messages` is its request."""
        due, skipping = None, False
        for beat in self._study.script.beats(self._setup.budget):
            match beat:
                case Opened():
                    self._reopen(beat)
                    self._mark(beat.seq)
                case Said(in_prompt=True, message=message):
                    self.push(message)
                    self._mark(message.seq)
                    if message.kind == "user":
                        self._probes.watch(message.ref, "rule", render(message.parts, self.read))
                case Returned() if not skipping:
                    self.push(beat.shown(self.policy, self.estimated_budget))
                    self._mark(beat.message.seq)
                    self._probes.returned(beat)
                case Ruled(text=text, stands=stands):
                    self._probes.watch(text, "rule", text if stands else "")
                case Due():
                    self._tend(due := beat)
                case Asked(reply=reply):
                    assert due is not None
                    # A policy without the tools for looking up would never have had such a step.
                    skipping = self._study.steps[reply.step].only_looks_up and not self.policy.offers_memory
                    if not skipping:
                        self._prepare(beat, due)
                        yield reply.step
                        self._answer(beat)
        self._probes.close()

    def _mark(self, seq: int) -> None:
        self._trail.append((seq, self.messages, len(self.messages), self.shown_summaries))

    def _tend(self, due: Due) -> None:
        self.budget = sys.maxsize if type(self.policy) is Policy else self._setup.budget or due.budget
        if self._setup.recorded_prices:
            self._price = due.moment.price or self._setup.price
        if due.moment.idle_seconds >= COLD_SECONDS:
            self._cache.forget()
            self._served = (None, 0)
        moment = with_fields(due.moment, price=self._price)
        self.tend(due.task(self.budget), moment, self._step, due.corrections)
        if self.gauge.tokens > self.budget:
            raise OverBudget(f"The policy has let the prompt grow over the budget of {self.budget:,} tokens.")
        self._mark(due.seq + 1)

    def compacted(self, old: Sequence[Message], plan: Plan, epoch: Epoch) -> None:
        self.tally.compactions += 1
        self.compactions.append((old, plan, epoch))

    def _reopen(self, opened: Opened) -> None:
        """What the recorded epoch did to the recorded prompt, it does to this one."""
        head = opened.head(self.policy)
        self._head, self.overhead = self._pieces.of_head(head), head.tokens
        base, summaries = self.messages, self.shown_summaries
        if opened.back_to is not None:
            self._probes.roll_back(opened.back_to)
            place = bisect_right(self._trail, opened.back_to, key=lambda mark: mark[0])
            _, prompt, length, summaries = self._trail[place - 1] if place else (0, [], 0, ())
            base = prompt[:length]
        if not base:
            self.restart([self.numbered(message) for message in opened.messages], opened.summaries)
            return
        before, after = ({_name(message): message for message in side} for side in (opened.before, opened.messages))
        kept = [
            replace(after[name], seq=message.seq) if before.get(name) != after.get(name) else message
            for message in base
            if message.kind not in FIXED and ((name := _name(message)) in after or name not in before)
        ]
        opening = [self.numbered(message) for message in opened.messages if message.kind in FIXED]
        added = [self.numbered(one) for one in opened.messages if one.kind not in FIXED and _name(one) not in before]
        self.restart([*opening, *kept, *added], summaries)

    def _prepare(self, asked: Asked, due: Due) -> None:
        step = asked.reply.step
        pager = Pager(page_allowance(self.estimated_budget, 1), self.count)

        def reaches(words: str) -> bool:
            return self.policy.offers_memory and not self._study.search(words, step, pager).startswith("[No ")

        to_read = self._probes.check(self.messages, step, reaches)
        for start in range(0, len(to_read) if self._setup.force_reads else 0, _READS_A_REPLY):
            self._force_reads(to_read[start : start + _READS_A_REPLY], step)
            self._tend(with_fields(due, moment=with_fields(due.moment, forced=False, idle_seconds=0)))

    def _answer(self, asked: Asked) -> None:
        step = self._study.steps[asked.reply.step]
        is_same = self._fingerprint.of(self._head, self.messages, len(self.messages)) == step.request
        self.tally.same_requests += is_same
        self.tally.steps += 1
        if self._setup.recorded_prices:
            self._price = asked.price or self._price
        written = asked.sent.usage.output_tokens if asked.sent and asked.sent.usage else None
        self._exchange(asked.reply, written, step.cached_tokens * is_same)
        self._step, self.compactions = asked.reply.step, []
        self._mark(asked.reply.seq)

    def _force_reads(self, names: Sequence[str], step: int) -> None:
        reply = make_reply("", "", ((f"search_{n}", "search", json.dumps({"query": q})) for n, q in enumerate(names)))
        ref = self._made(reply.encode().decode()).ref
        self._exchange(Message("reply", reply.tokens(self.count), ref=ref, step=self._step), None)
        pager = Pager(page_allowance(self.estimated_budget, len(names)), self.count)
        for call, name in enumerate(names):
            span = self._made(found := self._study.search(name, step, pager))
            tokens = MESSAGE_TOKENS + self.count(found)
            self.push(Message("result", tokens, (span,), ref=span.ref, step=self._step, call=call, tool="search"))

    def _made(self, text: str) -> Span:
        self._study.keep(ref := made_up_ref(text.encode()), text)
        return Span(ref, 0, len(text.encode()))

    def _exchange(self, reply: Message, written: int | None, known_hit: int = 0) -> None:
        prompt, length = self._served
        extends = prompt is self.messages
        # The marker that opens the last reply has ended the last request already.
        added = self._pieces.sequence(self.messages[length:])[1:] if extends else None
        pieces = self._pieces.request(self._head, self.messages) if added is None else added
        usage = self._serve(self._cache, pieces, self._pieces.of(reply), written, extends)
        self._spend(usage, self._price, known_hit)
        self._served = (self.messages, len(self.messages))
        self.gauge.measure(usage.input_tokens)
        self.push(reply)

    def _serve(
        self, cache: PrefixCache, pieces: list[Piece], output: Piece, written: int | None, extends: bool
    ) -> Usage:
        sized = [(piece.key, self._pieces.tokens(piece)) for piece in (*pieces, MARKER)]
        cached = cache.serve(sized, output.key, extends=extends)
        # What other runs had left in the cache is there for every policy, as long as it starts the prompt.
        if cache is self._cache:
            if self._setup.warm and not self._warm:
                opening = sum(tokens for _, tokens in sized[: pieces.index(self._head) + 1])
                self._warm = opening - opening % self._setup.grain
            cached = max(cached, min(self._warm, cache.tokens))
        return Usage(cache.tokens, cached, self._pieces.tokens(output) if written is None else written)

    def _spend(self, usage: Usage, price: Price, known_hit: int) -> None:
        borrowed = max(min(known_hit, usage.input_tokens) - usage.cached_tokens, 0)
        usage += Usage(cached_tokens=borrowed)
        self.tally.borrowed_tokens += borrowed
        self.tally.usage += usage
        self.tally.cost_usd += price.cost(usage)
        self.tally.peak_tokens = max(self.tally.peak_tokens, usage.input_tokens)

    def summarise(self, context: Context, request: SummaryRequest) -> Summary | None:
        asked = request.messages(context.messages)
        recorded = self._study.summaries.get(Fingerprint(self._pieces).of(self._head, asked, len(asked)))
        apart = self._study.script.summary_price
        price = apart if apart and self._setup.recorded_prices else self._price
        if recorded:
            summary, usage = recorded.summary, recorded.sent.usage
            written, price = (
                usage.output_tokens if usage else 0,
                (self._setup.recorded_prices and recorded.price) or price,
            )
        else:
            text = self._stand_in(asked)
            summary, written = checked(context, request, self._made(text).ref, text), SUMMARY_TOKENS
            self.tally.stand_ins += 1
        pieces = self._pieces.request(self._head, asked)
        served = self._serve(self._summary_cache if apart else self._cache, pieces, MARKER, written, False)
        self._spend(served, price, recorded.sent.usage.cached_tokens if recorded and recorded.sent.usage else 0)
        self._served = (None, 0)
        return summary

    def _stand_in(self, asked: Sequence[Message]) -> str:
        names: Counter[str] = Counter()
        for message in () if self._setup.blank_summaries else asked[:-1]:
            # `structured` asks for a summary of the steps alone, and `summarize` of the last summary too.
            is_ours = self.policy.offers_memory and message.kind not in ("reply", "result")
            if message.kind not in FIXED and not is_ours:
                names.update(identifiers(self._pieces.of(message).text))
        # A real summary is mostly prose, so identifiers get two fifths of it.
        measure = self._study.measure or self.count
        text = " ".join(name_list([name for name, _ in names.most_common()], SUMMARY_TOKENS * 2 // 5, measure))
        return text + " and" * (SUMMARY_TOKENS - measure(text))


def _name(message: Message) -> tuple[object, ...]:
    """The same in the record and in a replay, which numbers its own messages."""
    return message.kind, message.ref, message.step, message.call, None if message.ref else message.parts
