"""One pass over a run's own events, which puts each amount that it was billed down to one reason."""

from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from django.db.models.functions import Length

from compaction.memory import LOOKUPS
from compaction.messages import total_tokens
from compaction.prices import Usage
from evidence.frames import read_table
from evidence.models import Evidence
from evidence.reading import Texts
from runs.insights.costs import misses
from runs.insights.costs.charges import ZERO, Book, Charge, Kind
from runs.insights.costs.misses import Miss, Request
from runs.models import Checkpoint, Run, StoredEvent
from runs.record import events as e
from runs.record.prompts import Prompt, message_of
from runs.record.reading import load_state


def book_of(run: Run, stand_in: bool) -> Book:
    return "stand_in" if stand_in else "imported" if run.status == "imported" and run.through != "gateway" else "real"


def agent_of(run: Run) -> str:
    return run.agent_name or run.through or "imported"


def is_restart(payload: e.Payload) -> bool:
    return isinstance(payload, e.RunResumed | e.Forked) or (isinstance(payload, e.DriverStarted) and payload.took_over)


def lost_to_rewrite(usage: Usage, last: Usage, epoch: e.EpochStarted, added_since: int = 0) -> int:
    """What had been added since the last request would have been fresh in any case."""
    added = max(epoch.tokens_replaced - last.input_tokens, 0) + round(added_since * epoch.ratio)
    return max(usage.input_tokens - usage.cached_tokens - added, 0)


@dataclass(frozen=True)
class Stored:
    """By event: the bytes that it added, and the key of its content, which is the same for equal contents."""

    sizes: dict[int, int]
    contents: dict[int, int]

    @classmethod
    def of(cls, run: Run) -> "Stored":
        """Equal texts count once in a run. A text that two runs share counts for both."""
        events = StoredEvent.objects.filter(run=run)
        sizes = dict(events.values_list("seq", Length("payload")))
        for seq, size in Checkpoint.objects.filter(run=run).values_list("seq", Length("state")):
            sizes[seq] = sizes.get(seq, 0) + size
        evidence = Evidence.objects.filter(ref__in=events.values("evidence_ref"), blob__isnull=False).order_by("seq")
        contents, seen = dict[int, int](), set[int]()
        for number, blob, table in evidence.values_list("seq", "blob", "blob__frame_table"):
            contents[seq := number or 0] = blob
            if blob not in seen:
                seen.add(blob)
                sizes[seq] = sizes.get(seq, 0) + sum(frame.stored_size for frame in read_table(bytes(table)))
        return cls(sizes, contents)


class Accountant:
    """Follows the events after those that the run inherits. `charges` are final after `close`."""

    def __init__(self, run: Run, stored: Stored) -> None:
        self.charges: list[Charge] = []
        self._run, self._stored, self._texts = run, stored, Texts(run.workspace)
        self._final = load_state(run)
        inherited = load_state(run, run.inherited_seq)
        self.prompt = Prompt.load(run, self._texts, inherited.epoch, run.inherited_seq)
        self._last: tuple[Request, Charge] | None = None
        # Since the last request: the epochs, the tokens appended after the first of them, and the results.
        self._epochs: list[e.EpochStarted] = []
        self._added = 0
        self._results: list[e.ToolResult] = []
        # The event of the latest restart, until a step has done something new.
        self._restart = 0
        self._subtasks = Charge(0, 0, 0, "", "", "real")
        self._unbilled_bytes = 0

    def follow(self, event: e.Event) -> None:
        match payload := event.payload:
            case e.ModelReplied():
                self._reply(event, payload)
            case e.SummaryMade():
                self._charge(event, payload, "summaries")
            case e.ModelFaulted():
                self._charge(event, payload, "redone" if payload.cause == "stale_worker" else "retries")
            case e.EpochStarted():
                self._epochs.append(payload)
            case e.ToolResult():
                self._results.append(payload)
            case e.SubtaskBilled():
                self._subtasks.usage += payload.usage or Usage()
                self._subtasks.amounts["unitemised"] = (self._subtasks.cost_usd or ZERO) + (payload.cost_usd or ZERO)
            case e.ImportFinished():
                self._take_totals(event, payload)
            case _ if is_restart(payload):
                self._restart = event.seq
        if self._epochs and (message := message_of(event)):
            self._added += message.tokens
        self.prompt.follow(event)
        if self.charges:
            self.charges[-1].stored_bytes += self._stored.sizes.get(event.seq, 0)
        else:
            self._unbilled_bytes += self._stored.sizes.get(event.seq, 0)

    def close(self) -> list[Charge]:
        self._judge_last_step()
        run = self._run
        if not self.charges:
            book = book_of(run, run.stand_in)
            self.charges.append(Charge(run.inherited_seq + 1, 0, run.created_ms, "", run.model, book, requests=0))
        self.charges[0].stored_bytes += self._unbilled_bytes
        return self.charges

    def _charge(self, event: e.Event, call: e.ModelCall, kind: Kind) -> Charge:
        """A fault that came with no reply cannot say which server it came from."""
        book = book_of(self._run, call.stand_in if call.usage else self._run.stand_in)
        charge = Charge(event.seq, event.step, event.at_ms, event.kind, call.model or self._run.model, book)
        if call.usage:
            charge.usage, charge.estimated, charge.price = call.usage, call.estimated, call.price
            charge.unpriced, charge.amounts = call.cost_usd is None, {kind: call.cost_usd} if call.cost_usd else {}
        self.charges.append(charge)
        return charge

    def _reply(self, event: e.Event, reply: e.ModelReplied) -> None:
        retrieved = sum(result.tokens for result in self._results if result.tool in LOOKUPS)
        self._judge_last_step()
        charge = self._charge(event, reply, "unitemised")
        request = Request(self._run, event, self.prompt.epoch, self.prompt.messages, len(self.prompt.messages))
        if reply.usage and not reply.estimated:
            charge.miss = self._miss(request, charge)
        if charge.price:
            charge.itemise(charge.price, round(retrieved * charge.usage.input_tokens / max(sum(reply.parts), 1)))
        self._last, self._epochs, self._added, self._results = (request, charge), [], 0, []

    def _judge_last_step(self) -> None:
        if self._last is None:
            return
        charge, results = self._last[1], self._results
        repeated = all(result.earlier or 0 < (result.repeats or 0) < self._restart for result in results)
        redone = bool(results) and repeated and 0 < self._restart < charge.seq
        if not redone and self._restart < charge.seq:
            self._restart = 0
        if redone or self._final.is_abandoned(charge.seq):
            charge.put_down_to("redone")
        elif results and all(result.tool in LOOKUPS for result in results):
            charge.put_down_to("retrieval")

    def _miss(self, request: Request, charge: Charge) -> Miss | None:
        if self._last is None:
            return self._first_miss(request, charge)
        (old, last), usage = self._last, charge.usage
        lost = min(last.usage.input_tokens - usage.cached_tokens, charge.fresh_tokens)
        if last.estimated or not misses.is_worth_a_cause(lost):
            return None
        # A reply is recorded when it ends, and the cache had been waiting only until its request came.
        call = request.reply.payload
        idle_ms = charge.at_ms - last.at_ms - ((call.latency_ms or 0) if isinstance(call, e.ModelCall) else 0)
        if self._epochs:
            cause = misses.cause_of_rewrite(old, request, self._epochs, self._texts)
            lost = lost_to_rewrite(usage, last.usage, self._epochs[0], self._added)
            self._texts.forget()
            return Miss(cause, lost, idle_ms) if misses.is_worth_a_cause(lost) else None
        if not self._reports_hits:
            return None
        return Miss("settings" if charge.model != last.model else _cause_of_wait(idle_ms), lost, idle_ms)

    @cached_property
    def _reports_hits(self) -> bool:
        """Many servers and files say nothing of a cache, which is not the same as missing it."""
        return self._final.usage.cached_tokens > 0 or (self._run.agent_name != "" and self._final.cost_usd is not None)

    def _first_miss(self, request: Request, charge: Charge) -> Miss | None:
        estimated = request.opening_tokens + total_tokens(m for m in request.messages if m.kind != "instructions")
        lost = request.opening_tokens * charge.usage.input_tokens // max(estimated, 1) - charge.usage.cached_tokens
        earlier = misses.opening_before(self._run, self._texts) if misses.is_worth_a_cause(lost) else None
        cause = earlier and misses.cause_of_opening(earlier, request, self._texts)
        return Miss(cause, lost) if cause else None

    def _take_totals(self, event: e.Event, totals: e.ImportFinished) -> None:
        """A file's own totals stand for the whole run, sub-agents included, and cannot be split."""
        if totals.usage is None and totals.cost_usd is None:
            return
        # A total cannot be split among models either, so all of the run goes to the one that it used most.
        run, models = self._run, Counter(charge.model for charge in self.charges).most_common(1)
        whole = Charge(
            event.seq,
            event.step,
            event.at_ms,
            event.kind,
            models[0][0] if models else run.model,
            book_of(run, run.stand_in),
        )
        whole.requests, whole.unpriced = 0, totals.cost_usd is None
        if totals.usage:
            theirs = self._subtasks.usage
            whole.usage = Usage(
                max(totals.usage.input_tokens - theirs.input_tokens, 0),
                max(totals.usage.cached_tokens - theirs.cached_tokens, 0),
                max(totals.usage.output_tokens - theirs.output_tokens, 0),
            )
        if totals.cost_usd is not None:
            whole.amounts = {"unitemised": max(totals.cost_usd - (self._subtasks.cost_usd or ZERO), Decimal(0))}
        for charge in self.charges:
            charge.model, charge.at_ms = whole.model, whole.at_ms
            if totals.usage:
                charge.usage, charge.estimated, charge.miss = Usage(), False, None
            if totals.cost_usd is not None:
                charge.amounts, charge.price, charge.unpriced, charge.in_total = {}, None, False, True
        self.charges.append(whole)


def _cause_of_wait(idle_ms: int) -> misses.Cause:
    return "idle" if idle_ms >= misses.IDLE_MS else "unexplained"
