"""The inbox, and the items that have a page of their own: a request for approval, and a question."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from django.db.models import Count, QuerySet

from access.actors import Actor, actor_name
from access.errors import BadInput
from compaction.memory import LOOKUPS
from evidence.reading import Texts
from runs.agents.definition import GROUP
from runs.agents.effective import definition_for
from runs.models import InboxItem, Run
from runs.record import events as e
from runs.record.reading import decoded, event_at, live, load_state, stored
from runs.record.task import read_question
from runs.review.inbox import Request, described, open_items
from runs.review.second_person import why_not_enough
from runs.views.excerpts import Excerpt, Shelf, excerpt_of, visible
from runs.views.timeline import Row, rows_of

PAGE_REQUESTS = 50
_DESCRIBED_AT_A_TIME = 200
_ARGUMENTS_ROOM = 30_000
_MOST_ARGUMENTS = 100
_RESULTS_SHOWN = 5
_EXCERPT_ROOM = 1500


@dataclass(frozen=True)
class Kind:
    plural: str
    # Of the page on which an item is dealt with.
    path: str


KINDS = {
    "approval": Kind("Approvals", "/runs/{run}/approvals/{seq}/"),
    "question": Kind("Questions", "/runs/{run}/questions/{seq}/"),
    "exception": Kind("Exceptions", "/runs/{run}/questions/{seq}/"),
    "stop": Kind("Stopped runs", "/runs/{run}/"),
    "finding": Kind("Findings", "/runs/{run}/review/"),
    "deliverable": Kind("Deliverables", "/runs/{run}/report/"),
}


@dataclass(frozen=True)
class Entry:
    request: Request

    @property
    def path(self) -> str:
        return KINDS[self.request.kind].path.format(run=self.request.run.uid, seq=self.request.seq)

    @property
    def is_undoing(self) -> bool:
        """Only a call that a person ordered has no reply behind it."""
        return self.request.kind == "approval" and not self.request.reply_ref

    @property
    def label(self) -> str:
        if self.request.kind == "stop":
            return "in doubt" if self.request.tool else self.request.run.status
        return "undoing" if self.is_undoing else self.request.kind

    @property
    def reason(self) -> str:
        """The agent's last words did not ask for a stop."""
        return "" if self.request.kind == "stop" else self.request.reason


@dataclass(frozen=True)
class Inbox:
    entries: list[Entry]
    earlier: int | None
    later: int | None
    # Each kind that is open or asked for, with its plural and its count in the whole workspace.
    kinds: list[tuple[str, str, int]]
    candidates: list[str]

    @property
    def total(self) -> int:
        return sum(count for _, _, count in self.kinds)

    @property
    def any_mine(self) -> bool:
        return any(entry.request.mine for entry in self.entries)

    @property
    def any_to_approve(self) -> bool:
        return any(entry.request.mine and entry.request.kind == "approval" for entry in self.entries)


@dataclass(frozen=True)
class Order:
    """A person's order to undo an effect."""

    by: str
    reason: str
    deed: e.Deed
    rollback_seq: int


@dataclass(frozen=True)
class Detail:
    request: Request
    arguments: list[tuple[str, Excerpt]]
    more_arguments: int
    # None when they are too large to edit in a form; and for an undoing, as other arguments would not undo that call.
    editable: str | None
    results: list[Row]
    order: Order | None
    candidates: list[str]
    # Why this person's approval would not do, if it would not.
    not_enough: str


@dataclass(frozen=True)
class Question:
    request: Request
    evidence: list[Excerpt]
    results: list[Row]
    candidates: list[str]


def entries(actor: Actor, kind: str = "", mine: bool = False, skip: int = 0) -> Iterator[Entry]:
    """The most urgent first."""
    if kind and kind not in KINDS:
        raise BadInput(f"No item is of the kind {kind!r:.40}; choose from {', '.join(KINDS)}.")
    rows = open_items(actor).filter(kind=kind) if kind else open_items(actor)
    if not mine:
        return _entries(actor, rows, skip)
    # Owners are named in each agent's definition, so the database cannot pick them.
    return islice((entry for entry in _entries(actor, rows, 0) if entry.request.mine), skip, None)


def _entries(actor: Actor, rows: QuerySet[InboxItem], skip: int) -> Iterator[Entry]:
    size = PAGE_REQUESTS + 1
    while True:
        batch = list(rows[skip : skip + size])
        yield from map(Entry, described(actor, batch))
        if len(batch) < size:
            return
        skip, size = skip + size, _DESCRIBED_AT_A_TIME


def inbox(actor: Actor, skip: int, kind: str = "", mine: bool = False) -> Inbox:
    found = list(islice(entries(actor, kind, mine, skip), PAGE_REQUESTS + 1))
    counts = dict(open_items(actor).order_by().values_list("kind").annotate(Count("seq")))
    return Inbox(
        entries=found[:PAGE_REQUESTS],
        earlier=max(skip - PAGE_REQUESTS, 0) if skip else None,
        later=skip + PAGE_REQUESTS if found[PAGE_REQUESTS:] else None,
        kinds=[(name, it.plural, counts.get(name, 0)) for name, it in KINDS.items() if name in (kind, *counts)],
        candidates=_candidates(actor),
    )


def detail(actor: Actor, run: Run, seq: int) -> Detail | None:
    """None unless that request is open."""
    if (request := _open(actor, run, seq, "approval")) is None:
        return None
    shown = list(request.arguments.items())[:_MOST_ARGUMENTS]
    room = _ARGUMENTS_ROOM // max(len(shown), 1)
    arguments = [(name, excerpt_of(request.text_ref, _as_text(value), room)) for name, value in shown]
    editable = _as_text(request.arguments)
    if visible(editable) != editable:
        # As escapes, which a browser sends back unchanged.
        editable = json.dumps(request.arguments, indent=2)
    order = _order(run, seq)
    return Detail(
        request,
        arguments,
        len(request.arguments) - len(shown),
        editable if len(editable) <= _ARGUMENTS_ROOM and not order else None,
        [] if order else _just_read(run, request.step),
        order,
        _candidates(actor),
        _not_enough(actor, run, request),
    )


def _not_enough(actor: Actor, run: Run, request: Request) -> str:
    state = load_state(run)
    call, tool = state.awaiting(request.seq), definition_for(run, state).tools.get(request.tool)
    return why_not_enough(actor, run, state, tool, call) if call and tool else ""


def question(actor: Actor, run: Run, seq: int) -> Question | None:
    """None unless that question or exception is open."""
    request = _open(actor, run, seq, "question", "exception")
    if request is None or request.question is None:
        return None
    refs = list(dict.fromkeys(request.question.refs))
    shelf = Shelf(run.workspace, refs)
    evidence = [excerpt for ref in refs if (excerpt := shelf.excerpt(ref, _EXCERPT_ROOM, indent=True))]
    return Question(request, evidence, _just_read(run, request.step), _candidates(actor))


def answer_text(run: Run, seq: int, option: int | None, text: str) -> str:
    """The question's option, counted from 1, and then whatever else the person wrote."""
    if option is None:
        return text
    asked = event_at(run, seq)
    is_question = isinstance(asked.payload, e.QuestionAsked)
    options = read_question(Texts(run.workspace), asked.evidence or "").options if is_question else []
    if not 0 < option <= len(options):
        raise BadInput(f"There is no option {option}; event {seq} offers {len(options) or 'none'}.")
    return f"{options[option - 1]}\n\n{text}".strip()


def _open(actor: Actor, run: Run, seq: int, *kinds: str) -> Request | None:
    return next(iter(described(actor, list(open_items(actor, run).filter(kind__in=kinds, seq=seq)))), None)


def _just_read(run: Run, step: int) -> list[Row]:
    """A rollback has taken the results of the branch that it left out of the agent's sight."""
    results = live(run, load_state(run), e.ToolResult).filter(step__lt=step)
    latest = decoded(results.order_by("-step", "-seq")[: 4 * _RESULTS_SHOWN])
    # A look-up only repeats the record, perhaps a draft that has been superseded.
    own = [event for event in latest if getattr(event.payload, "tool", "") not in LOOKUPS]
    return rows_of(run, own[:_RESULTS_SHOWN][::-1])


def _order(run: Run, request: int) -> Order | None:
    asked = event_at(run, request).payload
    call = load_state(run).open_call(asked.call) if isinstance(asked, e.ApprovalRequested) and asked.call < 0 else None
    if call is None or call.undoes is None:
        return None
    # No second rollback is allowed while an undoing is open, so the latest one ordered it.
    (back,) = decoded(stored(run, e.RolledBack).order_by("-seq")[:1])
    assert isinstance(back.payload, e.RolledBack)
    by, reason = back.payload.by, Shelf(run.workspace, [back.evidence]).line(back.evidence, 3000)
    return Order(actor_name(by), reason, call.undoes, back.seq)


def _candidates(actor: Actor) -> list[str]:
    members = list(actor.workspace.memberships.filter(user__is_active=True).select_related("user"))
    return sorted({member.user.username for member in members} | {GROUP + g for m in members for g in m.groups})


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
