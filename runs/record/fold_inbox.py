"""The part of the fold about what waits for a person: approvals, questions, exceptions and stops."""

from msgspec.structs import replace

from compaction.messages import Span
from runs.record import events as e
from runs.record.events import Item, Letter
from runs.record.fold_memory import post
from runs.record.state import ACTIVE, APPROVAL, QUESTION, GivenApproval, OpenCall, Settlement, State


def apply_inbox(state: State, event: e.Event) -> None:
    match event.payload:
        case e.ApprovalRequested() as request if call := state.open_call(request.call):
            if call.approval:
                others = (given for given in call.earlier_approvals if given.by != call.approval.by)
                call.earlier_approvals = (*others, call.approval)
            call.status, call.request, call.approval = "awaiting", event.seq, None
            call.tool, call.effect, call.key, call.shared = request.tool, request.effect, request.key, request.shared
            call.arguments = event.span(request.size)
            item = new_item(state, "approval", call.arguments, request.tool)
            state.items += (replace(item, asked_again=request.again, due_ms=request.due_ms, assignee=call.assignee),)
        case e.QuestionAsked() as asked:
            state.items += (new_item(state, asked.kind, Span(event.evidence or "", *asked.text)),)
            if asked.kind == "question" and (call := state.open_call(asked.call)):
                call.status, call.tool, call.request = "awaiting", "ask", event.seq
        case e.Reassigned() as move:
            state.items = tuple(replace(i, assignee=move.to) if i.seq == move.request else i for i in state.items)
            if call := state.awaiting(move.request):
                call.assignee = move.to
        case e.ArgumentsEdited() as edit if call := state.awaiting(edit.request):
            call.edited, call.edited_by, call.earlier_approvals = event.span(edit.size), edit.by, ()
            words = (f"[Decision] A person changed the arguments of your {call.tool} call to ", call.edited)
            post(state, Letter("notice", words, event.evidence, from_person=True))
        case e.ApprovalDecided() as decision if call := state.awaiting(decision.request):
            _decide(state, call, decision, event)
        case e.Answered() as answer:
            _answer(state, answer, event)
        case e.RunStopped(status="cancelled") | e.Superseded():
            state.items = ()
    if state.items or state.status not in ACTIVE:
        _follow_stop(state, event)


def new_item(state: State, kind: e.ItemKind, text: Span | None, tool: str = "") -> Item:
    due_ms = state.at_ms + state.respond_ms if state.respond_ms else None
    return Item(kind, state.seq, state.step, state.at_ms, text, tool, state.reply or "", due_ms=due_ms)


def close_item(state: State, seq: int) -> None:
    state.items = tuple(item for item in state.items if item.seq != seq)


def _decide(state: State, call: OpenCall, decision: e.ApprovalDecided, event: e.Event) -> None:
    reason = event.span(decision.size)
    if decision.approved:
        call.status, call.approval = "pending", GivenApproval(decision.by, event.at_ms)
        if decision.size and not call.undoes:
            words = (f"[Decision] A person approved your {call.tool} call, and said: ", reason)
            post(state, Letter("notice", words, event.evidence, from_person=True))
    else:
        call.status, call.settlement = "settled", Settlement("refused", reason, by_person=True)
    _go_on(state, call)


def _answer(state: State, answer: e.Answered, event: e.Event) -> None:
    text = event.span(answer.size)
    if call := state.awaiting(answer.request):
        call.status, call.settlement = "settled", Settlement("ok", text, by_person=True)
        _go_on(state, call)
    else:
        close_item(state, answer.request)
        words = ("[Decision] You raised: ", answer.question, "\nA person has resolved it: ", text)
        post(state, Letter("notice", words, event.evidence, from_person=True))


def _go_on(state: State, call: OpenCall) -> None:
    close_item(state, call.request)
    # Calls run in order, so only the first one's answer lets anything go on.
    if state.open_calls[0] is call:
        state.queue_if_waiting(APPROVAL, QUESTION)


def _follow_stop(state: State, event: e.Event) -> None:
    """A run that cannot go on by itself is an item for as long as that lasts."""
    doubts = state.calls("in_doubt") if state.status not in ACTIVE else []
    needs_person = bool(doubts) or state.status in ("halted", "failed")
    item = next((item for item in state.items if item.kind == "stop"), None)
    if item and not needs_person:
        close_item(state, item.seq)
    elif needs_person and not item:
        state.items += (new_item(state, "stop", *((doubts[0].arguments, doubts[0].tool) if doubts else (None, ""))),)
