"""What people do with any item of the inbox: answer a question or an exception, and hand an item on."""

from access.actors import Actor
from access.errors import BadInput, Conflict
from access.models import Role
from compaction.wording import most_words
from runs.actions import wake
from runs.agents.definition import GROUP
from runs.agents.effective import definition_for
from runs.finding import find_run
from runs.models import Run
from runs.operating.notes import fitting
from runs.record import events as e
from runs.record.journal import Journal
from runs.record.reading import decoded, live
from runs.record.state import FINAL, State
from runs.review.authority import owners_of, require_owner


def answer(actor: Actor, run_id: str, request: int, text: str) -> Run:
    """`request` is the `question` event. The answer to an exception resolves it."""
    journal = Journal(find_run(actor, run_id))
    evidence = journal.prepare(fitting(text, "answer", most_words(journal.state.budget)))
    with journal.commit() as state:
        if state.item(request) is None and _was_answered(journal, actor, request, evidence.content):
            return journal.run
        item = open_item(state, request)
        if item.kind not in ("question", "exception") or item.text is None:
            raise BadInput(f"Event {request} of run {run_id} is not a question or an exception.")
        require_owner(actor, definition_for(journal.run, state).inbox.owners, item.assignee, f"answer this {item.kind}")
        journal.append(e.Answered(request, item.text, actor.id, len(evidence.content)), evidence)
        journal.set_columns(wake_ms=0)
    wake(journal.run)
    return journal.run


def reassign(actor: Actor, run_id: str, request: int, to: str) -> Run:
    """`to` is a user's name or `group:NAME`. An owner may hand an item on, and an admin may move any."""
    journal = Journal(find_run(actor, run_id))
    assignee = _assignee(actor, to.strip())
    with journal.commit() as state:
        item = open_item(state, request)
        if item.assignee != assignee:
            if not actor.may(Role.ADMIN):
                owners = owners_of(definition_for(journal.run, state), item.kind, item.tool)
                require_owner(actor, owners, item.assignee, "hand this on")
            journal.append(e.Reassigned(request, actor.id, assignee))
    return journal.run


def open_item(state: State, request: int) -> e.Item:
    if (item := state.item(request)) is None:
        ended = f"The run is {state.status}, so that" if state.status in FINAL else "That"
        raise Conflict(f"{ended} item is not open: it has been decided already, or withdrawn.")
    return item


def _was_answered(journal: Journal, actor: Actor, request: int, text: bytes) -> bool:
    for event in decoded(live(journal.run, journal.state, e.Answered).filter(seq__gt=request)):
        if isinstance(given := event.payload, e.Answered) and (given.request, given.by) == (request, actor.id):
            return journal.texts(event.evidence or "") == text
    return False


def _assignee(actor: Actor, to: str) -> str:
    for member in actor.workspace.memberships.filter(user__is_active=True).select_related("user"):
        if to == member.user.username:
            return member.user.uid
        if to in (GROUP + group for group in member.groups):
            return to
    raise BadInput(f"Nobody in this workspace is {to!r}. Give a user's name, or group:NAME.")
