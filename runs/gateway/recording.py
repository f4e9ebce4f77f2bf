"""Adding one exchange to its run. Clients send their whole history each time, and only what is new is stored."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from django.db import IntegrityError

from access.actors import Actor
from compaction.prices import Usage
from runs.engine.billing import bill_of
from runs.engine.completions import Completion
from runs.gateway import grouping
from runs.gateway.answers import Answer, read_answer
from runs.gateway.history import History
from runs.gateway.models import Conversation
from runs.gateway.requests import Asked, read_request, said_of
from runs.models import SUBTASK, Run
from runs.money import charging
from runs.money.counting import GATEWAY
from runs.monitoring.log_context import about_run
from runs.record import events as e
from runs.record.journal import Journal


@dataclass(frozen=True)
class Exchange:
    # What the client calls its run, if anything.
    name: str
    body: bytes
    sent_at: datetime
    answer: Answer


def record(actor: Actor, exchange: Exchange) -> Run | None:
    """None for a request with no list of messages, which the endpoint will have refused."""
    if (asked := read_request(actor.workspace, actor.id, exchange.body)) is None:
        return None
    try:
        return _record(actor, exchange, asked)
    except IntegrityError:
        # Another server has just made the run of that name.
        return _record(actor, exchange, asked)


def _record(actor: Actor, exchange: Exchange, asked: Asked) -> Run:
    completion, fault = read_answer(exchange.answer)
    named = grouping.named_run(actor, exchange.name)
    run = (
        grouping.part_of(actor, named, asked)
        if named
        else None
        if exchange.name
        else grouping.unnamed_run(actor, asked)
    )
    if run:
        journal = Journal(run)
    elif named:
        kinship = {"origin": named, "relation": SUBTASK, "origin_seq": named.head_seq, "family": named.family}
        journal = Journal.for_new_run(actor.workspace, "", label=named.label, **kinship)
    else:
        digest = grouping.name_digest(actor, exchange.name) if exchange.name else None
        journal = Journal.for_new_run(actor.workspace, request_digest=digest)
    with about_run(journal.run.uid), journal.commit():
        conversation = Conversation.objects.get(run=run) if run else _open(journal, actor, exchange, asked, completion)
        history = History(journal, conversation, asked)
        history.catch_up()
        prompt = Usage(journal.state.gauge.tokens, 0, 0)
        bill = bill_of(journal.run.workspace, completion, fault, asked.model, exchange.sent_at, prompt, history.count)
        if fault:
            history.add_fault(fault, completion, bill)
        else:
            history.add_reply(said_of(actor.workspace, actor.id, completion.reply()), bill)
        history.save(is_new=run is None)
        charging.charge(actor.workspace, GATEWAY, exchange.sent_at.astimezone(UTC), e.ModelCall(**bill))
    if journal.run.relation == SUBTASK and (parent := journal.run.origin):
        _charge(parent, journal.run, bill, is_first=run is None)
    return journal.run


def _charge(parent: Run, child: Run, bill: dict[str, Any], is_first: bool) -> None:
    if is_first or bill["usage"]:
        kind, journal = e.SubtaskImported if is_first else e.SubtaskBilled, Journal.reopened(parent)
        with journal.commit():
            journal.append(kind(run=child.uid, **{name: bill[name] for name in ("usage", "cost_usd", "estimated")}))


def _open(journal: Journal, actor: Actor, exchange: Exchange, asked: Asked, completion: Completion) -> Conversation:
    goal = journal.prepare(next((one.text for one in asked.messages if one.role == "user"), ""))
    model, parent = e.as_name(asked.model), journal.run.origin
    kinship: dict[str, Any] = {"subtask": "sub-agent", "parent": parent.uid} if parent else {}
    journal.append(e.RunCreated(actor.id, len(goal.content), model, stand_in=completion.stand_in, **kinship), goal)
    journal.append(e.Connected("gateway"))
    if exchange.name and not parent:
        journal.append(e.SourceNamed(), journal.prepare(exchange.name))
    return Conversation(run=journal.run, length=0, tip="", settings="")
