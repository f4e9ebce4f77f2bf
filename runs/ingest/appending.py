"""Turns become the same events as those of a run made here."""

from collections.abc import Callable
from functools import partial
from typing import Any

from access.models import Workspace
from compaction.messages import MESSAGE_TOKENS, Message, Span, as_text, total_tokens
from compaction.policy import Fate, Summary, Treatment
from compaction.prices import Usage
from compaction.wire import make_reply
from evidence.writing import JSON, Draft
from runs.clock import now
from runs.engine.counting import token_counter
from runs.ingest.transcript import Compacted, Faulted, Reply, Result, Said, Turn
from runs.money.prices import price_for
from runs.record import events as e
from runs.record.journal import Journal
from runs.record.prompts import Prompt
from runs.record.reading import decoded, stored

CAUSE = "imported"
UNKNOWN_ASK = Message("notice", 0, ("[The request for this summary is not in the file.]",))
# Called inside a commit. Hashing and compressing are done by then, so the write lock is held only for the inserts.
Append = Callable[[], object]


def priced(workspace: Workspace, model: str | None, usage: Usage | None) -> dict[str, Any]:
    """At today's price, since few files say when a call was made. A router puts the provider before the name."""
    name, moment = model or "", now()
    price = price_for(workspace, name, moment) or price_for(workspace, name.rpartition("/")[2], moment)
    return {"cost_usd": price.cost(usage), "price": price} if price and usage else {}


class Appender:
    """Goes on from wherever the journal's run stands. Prepare turns in order, and append each that is prepared."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self._count, state = journal, token_counter(), journal.state
        self._tools: list[str] = []
        self._prompt = Prompt(journal.run, journal.texts)
        if state.seq:
            self._prompt = Prompt.load(journal.run, journal.texts, state.epoch, state.seq)
            calls = decoded(stored(journal.run, e.CallStarted).filter(seq__gt=state.reply_seq).order_by("seq"))
            self._tools = [call.payload.tool for call in calls if isinstance(call.payload, e.CallStarted)]
        self._tokens = total_tokens(self._prompt.messages)
        journal.followers.append(self._prompt.follow)

    def prepare(self, turn: Turn) -> Append:
        if isinstance(turn, Said):
            return self._said(turn)
        if isinstance(turn, Reply):
            return self._reply(turn)
        if isinstance(turn, Faulted):
            bill: dict[str, Any] = {"usage": turn.usage, **priced(self._journal.run.workspace, turn.model, turn.usage)}
            faulted = e.ModelFaulted("request_refused", model=e.as_name(turn.model), **bill)
            return partial(self._journal.append, faulted, self._journal.prepare(turn.text))
        return self._result(turn) if isinstance(turn, Result) else self._compaction(turn)

    def _text(self, text: str, tool: str = "") -> tuple[Draft, int]:
        evidence = self._journal.prepare(text, tool=tool)
        return evidence, MESSAGE_TOKENS + self._count(as_text(evidence.content))

    def _add(self, payload: e.MessageAdded | e.ToolResult | e.ModelReplied, evidence: Draft) -> None:
        self._tokens += payload.tokens
        self._journal.append(payload, evidence)

    def _said(self, said: Said) -> Append:
        evidence, tokens = self._text(said.text)
        parts = (Span(evidence.ref, 0, len(evidence.content)),)
        added = e.MessageAdded("instructions" if said.role == "system" else "user", parts, tokens)
        return lambda: self._add(added, evidence)

    def _result(self, turn: Result) -> Append:
        tool = "" if turn.call is None else self._tools[turn.call]
        evidence, tokens = self._text(turn.text, tool)
        result = e.ToolResult(turn.call, tool, len(evidence.content), tokens, "failed" if turn.failed else "ok")
        return lambda: self._add(result, evidence)

    def _reply(self, turn: Reply) -> Append:
        journal = self._journal
        reply = make_reply(turn.content, turn.reasoning, ((c.id, c.name, c.arguments) for c in turn.calls))
        tokens, evidence = reply.tokens(self._count), journal.prepare(reply.encode(), JSON)
        tools = self._tools = [e.as_name(call.name) for call in turn.calls]
        arguments = [journal.prepare(call.arguments, JSON, tool=e.as_name(call.name)) for call in turn.calls]

        def append() -> None:
            replied = e.ModelReplied(
                epoch=journal.state.epoch,
                tokens=tokens,
                calls=len(tools),
                model=e.as_name(turn.model),
                usage=turn.usage or Usage(self._tokens, 0, tokens),
                estimated=turn.usage is None,
                **priced(self._journal.run.workspace, turn.model or journal.state.model, turn.usage),
            )
            self._add(replied, evidence)
            for position, text in enumerate(arguments):
                journal.append(e.CallStarted(position, tools[position], len(text.content)), text)

        return append

    def _compaction(self, turn: Compacted) -> Append:
        text, tokens = self._text(turn.summary)

        def append() -> None:
            before = self._prompt.messages
            gone = _dropped(before, turn)
            after = [message for position, message in enumerate(before) if position not in gone]
            summaries, seqs = list[Summary](), list[int]()
            if turn.summary:
                steps = [before[position].step for position in gone if before[position].kind == "reply"] or [0]
                summaries.append(Summary(Span(text.ref, 0, len(text.content)), min(steps), max(steps)))
                seqs.append(self._journal.append(self._summary_made(turn, summaries[0]), text).seq)
                after.insert(min(gone, default=len(after)), Message("earlier", tokens, (summaries[0].span,)))
            lost: Treatment = "summarised" if turn.summary else "removed"
            fates = tuple(
                Fate(one.seq, one.kind, lost, "as the file records", one.tokens, 0)
                if position in gone
                else Fate(one.seq, one.kind, "verbatim", "as it was", one.tokens, one.tokens)
                for position, one in enumerate(before)
            )
            tokens_before, self._tokens = turn.tokens_before or self._tokens, total_tokens(after)
            self._journal.append(
                e.EpochStarted(
                    CAUSE, "", tuple(after), self._tokens, tokens_before, fates, tuple(summaries), tuple(seqs)
                )
            )

        return append

    def _summary_made(self, turn: Compacted, summary: Summary) -> e.SummaryMade:
        state = self._journal.state
        return e.SummaryMade(
            epoch=state.epoch,
            prefix=len(self._prompt.messages),
            ask=UNKNOWN_ASK,
            asked_model=e.as_name(turn.model),
            first_step=summary.first_step,
            last_step=summary.last_step,
            request="",
            size=summary.span.end,
            model=e.as_name(turn.model),
            usage=turn.usage,
            **priced(self._journal.run.workspace, turn.model or state.model, turn.usage),
        )


def _dropped(messages: list[Message], turn: Compacted) -> set[int]:
    if turn.dropped is None:
        return {position for position, message in enumerate(messages) if message.kind != "instructions"}
    return set(range(len(messages))[slice(*turn.dropped)])
