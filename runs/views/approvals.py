"""The inbox, and one request for approval with what the agent had read when it asked."""

import json
from dataclasses import dataclass

from access.actors import Actor
from runs.agents.definition import GROUP
from runs.models import Run
from runs.record import events as e
from runs.record.reading import decoded, stored
from runs.review.inbox import Request, described, open_items
from runs.views.excerpts import Excerpt, excerpt_of, visible
from runs.views.timeline import Row, rows_of

PAGE_REQUESTS = 50
_ARGUMENTS_ROOM = 30_000
_MOST_ARGUMENTS = 100
_RESULTS_SHOWN = 5


@dataclass(frozen=True)
class Inbox:
    requests: list[Request]
    earlier: int | None
    later: int | None

    @property
    def any_mine(self) -> bool:
        return any(request.mine for request in self.requests)


@dataclass(frozen=True)
class Detail:
    request: Request
    arguments: list[tuple[str, Excerpt]]
    more_arguments: int
    # None when they are too large to edit in a form.
    editable: str | None
    results: list[Row]
    candidates: list[str]


def inbox(actor: Actor, skip: int) -> Inbox:
    rows = list(open_items(actor).filter(kind="approval")[skip : skip + PAGE_REQUESTS + 1])
    earlier = max(skip - PAGE_REQUESTS, 0) if skip else None
    return Inbox(
        described(actor, rows[:PAGE_REQUESTS]), earlier, skip + PAGE_REQUESTS if rows[PAGE_REQUESTS:] else None
    )


def detail(actor: Actor, run: Run, seq: int) -> Detail | None:
    """None unless that request is open."""
    if not (found := described(actor, list(open_items(actor, run).filter(kind="approval", seq=seq)))):
        return None
    request = found[0]
    shown = list(request.arguments.items())[:_MOST_ARGUMENTS]
    room = _ARGUMENTS_ROOM // max(len(shown), 1)
    arguments = [(name, excerpt_of(request.text_ref, _as_text(value), room)) for name, value in shown]
    editable = _as_text(request.arguments)
    if visible(editable) != editable:
        # As escapes, which a browser sends back unchanged.
        editable = json.dumps(request.arguments, indent=2)
    results = decoded(
        stored(run, e.ToolResult).filter(step__lt=request.step).order_by("-step", "-seq")[:_RESULTS_SHOWN]
    )
    members = list(actor.workspace.memberships.filter(user__is_active=True).select_related("user"))
    candidates = {member.user.username for member in members} | {GROUP + g for member in members for g in member.groups}
    return Detail(
        request,
        arguments,
        len(request.arguments) - len(shown),
        editable if len(editable) <= _ARGUMENTS_ROOM else None,
        rows_of(run, results[::-1]),
        sorted(candidates),
    )


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
