"""Approvals that one person cannot give alone. A service's token is no person: an admin can make many."""

from access.actors import TOKEN_PREFIX, Actor
from access.safeguards import safeguards_of
from runs.agents.definition import Approval, Tool
from runs.models import Run
from runs.record.reading import steering_state
from runs.record.state import OpenCall, State
from runs.review.authority import why_lapsed


def _insiders(run: Run, state: State, tool: Tool, call: OpenCall) -> set[str]:
    """Those whose word is not enough by itself. Empty unless a second person is required."""
    if not ((tool.approval or Approval()).second_person or safeguards_of(run.workspace).second_person):
        return set()
    steering = steering_state(run, state)
    return {steering.started_by, steering.sponsor, call.edited_by}


def _approvers(run: Run, tool: Tool, call: OpenCall) -> set[str]:
    given = [*call.earlier_approvals, *filter(None, [call.approval])]
    # Handing the request on to the next person does not undo an approver's earlier word.
    return {one.by for one in given if not all(why_lapsed(run.workspace, tool, one, to) for to in {"", call.assignee})}


def lacks_a_person(run: Run, state: State, tool: Tool, call: OpenCall) -> bool:
    """For a call whose latest approval still counts."""
    insiders, needed = _insiders(run, state, tool, call), (tool.approval or Approval()).people
    if not insiders and needed == 1:
        return False
    people = {by for by in _approvers(run, tool, call) if not by.startswith(TOKEN_PREFIX)}
    return len(people) < needed or not people - insiders


def why_not_enough(actor: Actor, run: Run, state: State, tool: Tool, call: OpenCall) -> str:
    """Why this person's approval would add nothing; empty if it would."""
    insiders, needed = _insiders(run, state, tool, call), (tool.approval or Approval()).people
    if not insiders and needed == 1:
        return ""
    if actor.id.startswith(TOKEN_PREFIX):
        return f"This {tool.name} call needs a second person, and a service's token is not one."
    if actor.id in _approvers(run, tool, call):
        return f"You have approved this {tool.name} call. It now needs someone else."
    if actor.id in insiders and needed == 1:
        return f"This {tool.name} call needs a second person: someone who did not start, resume or edit it."
    return ""
