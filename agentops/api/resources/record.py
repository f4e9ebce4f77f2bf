"""A run's events, checkpoints and prompts."""

import time
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Annotated, Any, TypedDict

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from msgspec import Meta

from access import audit
from access.actors import Actor
from access.errors import BadInput, Refusal
from access.models import Role
from access.transactions import give_back_connection
from agentops.api.endpoints import endpoint
from agentops.api.shapes import MOST_A_PAGE, Input, Number, Page, Paging, page_of
from agentops.api.views import bearer
from agentops.presenting import encode
from agentops.presenting.runs import EventJson, event_json, run_json
from agentops.web.streaming import stream_for
from runs.annotating import annotate
from runs.finding import find_run
from runs.operating import drill, points
from runs.record.events import KINDS, Event
from runs.record.prompts import request_answered_by
from runs.record.reading import MAX_SEQ, decoded, event_at, events_between, reply_at, stored
from runs.review.checkpoint_export import export_checkpoint
from runs.views.listing import has_ended
from runs.views.seen import require_answer

POLL_SECONDS = 0.25
# So that a proxy sees traffic, and a client that has left is noticed.
_KEEP_ALIVE_SECONDS = 5


class EventQuery(Paging):
    kind: Annotated[str, Meta(description="One of the kinds that docs/record.md lists, such as tool_result.")] = ""


class Following(Input):
    after: Annotated[Number, Meta(description="Only events after this one. Last-Event-ID takes its place.")] = 0
    seconds: Annotated[int, Meta(ge=0, le=3600, description="How long to stay open.")] = 600


class Note(Input):
    text: str


class AtEvent(Input):
    event: Annotated[Number, Meta(description="By default, the latest.")] | None = None


class CheckpointJson(TypedDict):
    event: int
    step: int
    at: datetime
    reason: str


@endpoint("GET runs/{run}/events/", Role.REVIEWER)
def get_events(actor: Actor, run: str, query: EventQuery) -> Page[EventJson]:
    """A run's events, oldest first.

    The cursor is the number of the last event that you have. Each event's text is its `evidence`.
    """
    if query.kind and query.kind not in KINDS:
        raise BadInput(f"There is no kind of event {query.kind!r:.40}. There are: {', '.join(sorted(KINDS))}.")
    events = stored(find_run(actor, run)).filter(seq__gt=min(query.position or 0, MAX_SEQ)).order_by("seq")
    found = decoded((events.filter(kind=query.kind) if query.kind else events)[: query.limit + 1])
    return page_of(found, query.limit, event_json, lambda event: event.seq)


@endpoint("GET runs/{run}/events/stream/", Role.REVIEWER, gives=("text/event-stream",))
def stream_events(actor: Actor, run: str, query: Following, request: HttpRequest) -> StreamingHttpResponse:
    """A run's events as they happen, as server-sent events.

    Each has its number as its id, so a client that reconnects with Last-Event-ID misses none and gets none twice. When
    the run has ended, an event of the type `end` holds the run and closes the stream.
    """
    last = request.headers.get("Last-Event-ID", str(query.after))
    if not (last.isascii() and last.isdigit() and len(last) < 10):
        raise BadInput("Last-Event-ID is the number of an event.")
    messages = _messages(request.headers["Authorization"], find_run(actor, run).uid, int(last), query.seconds)
    headers = {"X-Accel-Buffering": "no"}
    return StreamingHttpResponse(stream_for(request, messages), content_type="text/event-stream", headers=headers)


def _messages(authorization: str, run_id: str, after: int, seconds: int) -> Iterator[bytes]:
    began = spoke = time.monotonic()
    yield b"retry: 1000\n\n"
    while True:
        try:
            # Each time anew, so that a revoked token ends the stream.
            run = find_run(bearer(authorization), run_id)
        except Refusal:
            return
        events = list(islice(events_between(run, after, run.head_seq), MOST_A_PAGE))
        after = events[-1].seq if events else after
        ending = run_json(run) if has_ended(run) and after >= run.head_seq else None
        give_back_connection()
        if events or time.monotonic() - spoke > _KEEP_ALIVE_SECONDS:
            spoke = time.monotonic()
            yield b"".join(b"id: %d\ndata: %b\n\n" % (one.seq, encode(event_json(one))) for one in events) or b":\n\n"
        if ending:
            yield b"event: end\ndata: %b\n\n" % encode(ending)
        if ending or (after >= run.head_seq and time.monotonic() - began >= seconds):
            return
        if after >= run.head_seq:
            time.sleep(POLL_SECONDS)


@endpoint("GET runs/{run}/events/{event}/", Role.REVIEWER)
def get_event(actor: Actor, run: str, event: int) -> EventJson:
    """One event."""
    return event_json(event_at(find_run(actor, run), event))


@endpoint("POST runs/{run}/events/{event}/notes/", Role.REVIEWER, status=201)
def add_note(actor: Actor, run: str, event: int, body: Note) -> EventJson:
    """Leave a note for people on an event. The agent never sees it."""
    return event_json(annotate(actor, run, event, body.text))


@endpoint("GET runs/{run}/steps/{step}/prompt/", Role.REVIEWER, gives=("application/json",))
def get_prompt(actor: Actor, run: str, step: int) -> HttpResponse:
    """The body of the request that was answered at a step.

    The header AgentOps-Exact is `true` if it is byte for byte what was sent, `false` if text in it is erased or
    withheld, and `unknown` for a run that was not driven here.
    """
    return _prompt(actor, run, reply_at(find_run(actor, run), step))


@endpoint("GET runs/{run}/events/{event}/prompt/", Role.REVIEWER, gives=("application/json",))
def get_event_prompt(actor: Actor, run: str, event: int) -> HttpResponse:
    """The same for a reply or a summary, by its event."""
    require_answer(found := event_at(find_run(actor, run), event))
    return _prompt(actor, run, found)


def _prompt(actor: Actor, run: str, event: Event) -> HttpResponse:
    past = request_answered_by(find_run(actor, run), event)
    audit.record_export(actor, "prompt", f"{run}, event {event.seq}")
    exact = "unknown" if past.exact is None else str(past.exact).lower()
    return HttpResponse(past.body, "application/json", headers={"AgentOps-Exact": exact})


@endpoint("GET runs/{run}/checkpoints/", Role.REVIEWER)
def get_checkpoints(actor: Actor, run: str, query: Paging) -> Page[CheckpointJson]:
    """A run's checkpoints, newest first."""
    taken = points.checkpoints(found := find_run(actor, run)).filter(seq__lt=min(query.position or MAX_SEQ, MAX_SEQ))
    reasons = dict(taken.values_list("seq", "reason")[: query.limit + 1])

    def show(event: Event) -> CheckpointJson:
        return {"event": event.seq, "step": event.step, "at": event.at, "reason": reasons[event.seq]}

    events = decoded(stored(found).filter(seq__in=reasons).order_by("-seq"))
    return page_of(events, query.limit, show, lambda event: event.seq)


@endpoint("GET runs/{run}/state/", Role.REVIEWER)
def get_state(actor: Actor, run: str, query: AtEvent) -> dict[str, Any]:
    """The task's state at an event: objective, findings, open questions and allowed next actions."""
    exported = export_checkpoint(actor, run, query.event)
    audit.record_export(actor, "checkpoint", run)
    return exported


@endpoint("GET runs/{run}/drill/", Role.REVIEWER)
def run_drill(actor: Actor, run: str) -> dict[str, Any]:
    """Check that the run could resume from each of its checkpoints. Nothing is called."""
    done = drill.drill(actor, run)
    return {"ok": not done.failures, "run": run, "checkpoints": done.checkpoints, "failures": done.failures}
