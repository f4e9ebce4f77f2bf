"""Holding a call at the gate until a person has approved it."""

from compaction.wire import Call
from runs.clock import HOUR_MS, now_ms
from runs.engine.session import Session
from runs.record import events as e
from runs.record.state import OpenCall
from runs.review.authority import needs_approval, why_lapsed
from runs.review.second_person import lacks_a_person
from runs.tools.gate import Allowed


def hold_for_approval(session: Session, call: OpenCall, asked: Call, allowed: Allowed) -> bool:
    """Call inside a commit. Says whether the call must wait, and asks for an approval if none is open."""
    tool, given = allowed.tool, call.approval
    if call.status == "awaiting":
        return True
    # Coming in under the threshold frees no call that a person has edited or once rejected.
    if tool.approval is None or not (given or allowed.was_rejected or needs_approval(tool, allowed.arguments)):
        return False
    again = why_lapsed(session.run.workspace, tool, given, call.assignee) if given else ""
    if given and not again and lacks_a_person(session.run, session.state, tool, call):
        again = "second_person"
    if given and not again:
        return False
    due = now_ms() + int(tool.approval.due_hours * HOUR_MS) if tool.approval.due_hours else None
    arguments = session.arguments_of(asked)
    size, shared = len(arguments.content), tool.shares_ledger
    request = e.ApprovalRequested(call.call, tool.name, size, tool.effect, allowed.key, shared, due, again)
    session.journal.append(request, arguments)
    return True
