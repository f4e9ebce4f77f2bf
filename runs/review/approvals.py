"""What people do with a request for approval. An answer names its request, and so binds to one call."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from access.actors import Actor
from access.errors import BadInput, Conflict, Denied, NotFound, Refusal
from compaction.wire import encodable
from evidence.clearance import require_clearance
from evidence.writing import JSON
from runs.actions import wake
from runs.agents.definition import Tool
from runs.agents.versions import definition_of, find_version
from runs.finding import find_run
from runs.models import Run
from runs.operating.notes import checked_note
from runs.record import events as e
from runs.record.journal import Journal
from runs.record.reading import decoded, event_at, stored
from runs.record.state import FINAL, OpenCall, State
from runs.review.authority import require_owner
from runs.review.second_person import why_not_enough
from runs.tools.arguments import normalised, parse_arguments

MAX_ARGUMENT_CHARACTERS = 1_000_000


def approve(actor: Actor, run_id: str, request: int, reason: str = "", arguments: str | None = None) -> Run:
    """`request` is the `approval_requested` event. `arguments`, as JSON, take the place of the agent's."""
    return _decide(actor, run_id, request, True, reason, arguments)


def reject(actor: Actor, run_id: str, request: int, reason: str) -> Run:
    if not reason.strip():
        raise BadInput("Give a reason: the agent needs it to do something else.")
    return _decide(actor, run_id, request, False, reason, None)


@dataclass(frozen=True)
class Decided:
    run_id: str
    request: int
    # Why this one was left open, if it was.
    refusal: str | None


def decide_many(actor: Actor, requests: Iterable[tuple[str, int]], approved: bool, reason: str = "") -> list[Decided]:
    """One that cannot be decided does not stop the others."""
    outcomes = []
    for run_id, request in requests:
        try:
            (approve if approved else reject)(actor, run_id, request, reason)
            outcomes.append(Decided(run_id, request, None))
        except Refusal as refusal:
            outcomes.append(Decided(run_id, request, str(refusal)))
    return outcomes


def _decide(actor: Actor, run_id: str, request: int, approved: bool, reason: str, arguments: str | None) -> Run:
    journal, tool, asked = _open(actor, run_id, request)
    require_clearance(actor, journal.run.label, f"Run {run_id}")
    note = journal.prepare(checked_note(reason))
    edit = None
    if arguments is not None and _differs(tool, arguments, journal.texts(asked.evidence or "") or b"{}"):
        edit = journal.prepare(encodable(arguments).strip(), JSON, (asked.evidence or "",))
    with journal.commit() as state:
        if state.awaiting(request) is None and _was_sent_before(
            journal, actor, asked, approved, edit.content if edit else None
        ):
            return journal.run
        require_owner(actor, tool.approvers, _awaiting(state, request).assignee, f"decide on this {tool.name} call")
        if (
            approved
            and not edit
            and (why := why_not_enough(actor, journal.run, state, tool, _awaiting(state, request)))
        ):
            raise Denied(why)
        if edit and _awaiting(state, request).undoes:
            raise BadInput("An undoing cannot be edited: other arguments might not undo it. Approve or reject it.")
        if edit:
            journal.append(e.ArgumentsEdited(request, actor.id, len(edit.content)), edit)
        decided = e.ApprovalDecided(
            request,
            tool.name,
            approved,
            actor.id,
            len(note.content),
            edit.ref if edit else asked.evidence or "",
            bool(edit),
        )
        journal.append(decided, note)
        journal.set_columns(wake_ms=0)
    wake(journal.run)
    return journal.run


def _open(actor: Actor, run_id: str, request: int) -> tuple[Journal, Tool, e.Event]:
    run = find_run(actor, run_id)
    asked = event_at(run, request)
    if not isinstance(asked.payload, e.ApprovalRequested):
        raise NotFound(f"Event {request} of run {run_id} is not a request for approval.")
    definition = definition_of(run.workspace, find_version(run.workspace, run.agent_name, run.agent_version))
    if asked.payload.tool not in definition.tools:
        raise Conflict(f"The run has moved to a version without {asked.payload.tool}, so the call will not be made.")
    return Journal(run), definition.tools[asked.payload.tool], asked


def _differs(tool: Tool, edited: str, original: bytes) -> bool:
    """Raises BadInput unless the tool takes the edited arguments."""
    if len(edited) > MAX_ARGUMENT_CHARACTERS:
        raise BadInput(f"The arguments have over {MAX_ARGUMENT_CHARACTERS:,} characters.")
    wanted = normalised(tool, parse_arguments(tool, edited))
    with suppress(BadInput):
        return wanted != normalised(tool, parse_arguments(tool, original.decode()))
    # Erasure has spoilt the agent's own.
    return True


def _was_sent_before(journal: Journal, actor: Actor, asked: e.Event, approved: bool, edit: bytes | None) -> bool:
    for event in decoded(stored(journal.run, e.ApprovalDecided).filter(step=asked.step)):
        if isinstance(earlier := event.payload, e.ApprovalDecided) and earlier.request == asked.seq:
            edited_then = None if earlier.arguments == asked.evidence else journal.texts(earlier.arguments)
            return (earlier.by, earlier.approved, edited_then) == (actor.id, approved, edit)
    return False


def _awaiting(state: State, request: int) -> OpenCall:
    if state.status in FINAL:
        raise Conflict(f"The run is {state.status}, so the call will not be made.")
    if (call := state.awaiting(request)) is None:
        raise Conflict("That request has been decided already, or withdrawn.")
    return call
