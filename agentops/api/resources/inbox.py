"""What waits for a person: approvals, questions and exceptions."""

from itertools import islice
from typing import Annotated, Any

from msgspec import Meta

from access.actors import Actor
from access.models import Role
from agentops.api.endpoints import endpoint
from agentops.api.shapes import Input, Number, Page, Paging, Reason
from agentops.presenting import encode
from agentops.presenting.inbox import Item, item_json
from agentops.presenting.runs import RunJson, run_json
from runs.finding import find_run
from runs.record.events import ItemKind
from runs.record.reading import MAX_SEQ
from runs.review import approvals, items
from runs.views.approvals import answer_text, entries


class InboxQuery(Paging):
    kind: ItemKind | None = None
    mine: Annotated[bool, Meta(description="Only those that this token's member may decide.")] = False


class Approve(Reason):
    arguments: (
        Annotated[dict[str, Any], Meta(description="Run the call with these in place of the agent's.")] | None
    ) = None


class Answer(Input):
    text: str = ""
    option: Annotated[Number, Meta(description="One of the agent's options, counted from 1.")] | None = None


class Reassign(Input):
    to: Annotated[str, Meta(description="A user's name, or group:NAME.")]


@endpoint("GET inbox/", Role.REVIEWER)
def get_inbox(actor: Actor, query: InboxQuery) -> Page[Item]:
    """What waits for a person, the most urgent first.

    An item's `evidence` holds a call's whole arguments. Items come and go, so later pages may shift.
    """
    skip = min(query.position or 0, MAX_SEQ)
    found = list(islice(entries(actor, query.kind or "", query.mine, skip), query.limit + 1))
    return Page([*map(item_json, found[: query.limit])], str(skip + query.limit) if len(found) > query.limit else None)


@endpoint("POST runs/{run}/requests/{request_event}/approve/", Role.REVIEWER)
def approve_call(actor: Actor, run: str, request_event: int, body: Approve) -> RunJson:
    """Approve a call, as one of its owners."""
    arguments = None if body.arguments is None else encode(body.arguments).decode()
    return run_json(approvals.approve(actor, run, request_event, body.reason, arguments))


@endpoint("POST runs/{run}/requests/{request_event}/reject/", Role.REVIEWER)
def reject_call(actor: Actor, run: str, request_event: int, body: Reason) -> RunJson:
    """Reject a call. The agent is given the reason."""
    return run_json(approvals.reject(actor, run, request_event, body.reason))


@endpoint("POST runs/{run}/requests/{request_event}/answer/", Role.REVIEWER)
def answer_question(actor: Actor, run: str, request_event: int, body: Answer) -> RunJson:
    """Answer a question, or resolve an exception."""
    words = answer_text(find_run(actor, run), request_event, body.option, body.text)
    return run_json(items.answer(actor, run, request_event, words))


@endpoint("POST runs/{run}/requests/{request_event}/reassign/", Role.REVIEWER)
def reassign_item(actor: Actor, run: str, request_event: int, body: Reassign) -> RunJson:
    """Give an item another owner."""
    return run_json(items.reassign(actor, run, request_event, body.to))
