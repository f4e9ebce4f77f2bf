"""What a run that has stopped owes its parent and its subtasks.

No commit spans two runs. The stop's own commit marks the debt, and the sweeper pays any that a crash has left.
"""

from operator import sub

from msgspec.structs import astuple

from access.transactions import write_transaction
from compaction.messages import as_text
from compaction.prices import Usage
from evidence.clearance import Reader, reading_as
from evidence.writing import JSON
from runs.agents.effective import definition_for
from runs.engine import leases
from runs.engine.upkeep import sparing_the_others
from runs.models import SUBTASK, Run
from runs.record import events as e
from runs.record.journal import Journal
from runs.record.reading import decoded, stored
from runs.record.state import FINAL, State
from runs.review import definitions
from runs.signals import run_due
from runs.situation import call_in_doubt

RERUN = "rerun"
_UNWANTED = "parent_gone"
# A fresh start may cure these, as they come of how the model went about it. Other stops wait for a person.
_WORTH_A_RERUN = (
    *("no_result", "loop", "same_error", "step_limit", "tool_call_limit"),
    *("output_limit", "empty_reply", "leaked_markup"),
)
_AT_A_TIME = 50


def subtasks_of(run: Run) -> list[Run]:
    """The unfinished ones."""
    return list(run.offspring.filter(relation=SUBTASK).exclude(status__in=FINAL).select_related("workspace"))


def pay_all() -> None:
    for run in Run.objects.filter(owes_word=True).select_related("workspace").order_by("pk")[:_AT_A_TIME]:
        with sparing_the_others(run):
            pass_word(run)


def pass_word(run: Run) -> None:
    """It copies between runs for whoever set it off, who need not be able to read either."""
    with reading_as(Reader()):
        _pass_word(run)


def _pass_word(run: Run) -> None:
    journal = Journal.reopened(run)
    run, state = journal.run, journal.state
    if not run.owes_word:
        return
    seen = run.head_seq
    for uid in state.delegations.keys() - _awaited(state):
        _call_off(journal, uid)
    if run.relation == SUBTASK:
        # The call in flight has yet to be billed; its driver comes back here.
        if leases.holder(run) == "alive":
            return
        _report(journal)
    with write_transaction():
        Run.objects.filter(pk=run.pk, head_seq=seen).update(owes_word=False)


def is_unwanted(run: Run) -> bool:
    """Asked when a subtask gets a driver: its parent may have been cancelled while it was being made."""
    return (
        run.relation == SUBTASK
        and run.origin is not None
        and run.uid not in _awaited(Journal.reopened(run.origin).state)
    )


def cancel_unwanted(journal: Journal) -> None:
    """Call inside a commit."""
    if journal.state.status not in FINAL:
        why = journal.prepare("Its parent no longer waits for it, having been cancelled or rolled back.")
        journal.append(e.RunStopped("cancelled", _UNWANTED), why)


def _awaited(state: State) -> set[str]:
    return set() if state.status == "cancelled" else {call.child for call in state.calls("delegated")}


def _call_off(parent: Journal, uid: str) -> None:
    if child := Run.objects.filter(uid=uid).select_related("workspace").first():
        journal = Journal(child)
        with journal.commit():
            cancel_unwanted(journal)
        pass_word(child)
        return
    why = parent.prepare("It was called off before it began.")
    with parent.commit() as state:
        if delegation := state.delegations.get(uid):
            ended = e.SubtaskEnded(subtask=delegation.subtask, run=uid, status="cancelled", size=len(why.content))
            parent.append(ended, why)


def _report(child: Journal) -> None:
    assert child.run.origin is not None
    parent, state, uid = Journal.reopened(child.run.origin), child.state, child.run.uid
    if state.status in ("halted", "failed") and state.cause in _WORTH_A_RERUN and _has_tries_left(parent, uid):
        with child.commit():
            if state.status in ("halted", "failed"):
                child.append(e.RunStopped("cancelled", RERUN), child.prepare(f"{_why(child)} A fresh run takes over."))
    if state.status not in FINAL:
        return
    outdated = state.status == "completed" and not definitions.is_current(child.run.workspace, state)
    if outdated:
        evidence = parent.prepare("Its result is refused, as a definition that it worked by has been corrected since.")
    elif state.status == "completed" and state.result:
        evidence = parent.prepare(child.texts(state.result.ref) or b"", JSON, (state.result.ref,))
    else:
        doubt = call_in_doubt(child.run, state)
        unknown = f"Whether its {doubt.tool} call took effect is not known. " if doubt else ""
        evidence = parent.prepare(f"The subtask was cancelled. {unknown}{_why(child)}".strip())
    evidence.label = max(evidence.label, child.run.label)
    with parent.commit():
        if delegation := parent.state.delegations.get(uid):
            ended = e.SubtaskEnded(
                subtask=state.subtask,
                run=uid,
                status=state.status,
                size=len(evidence.content),
                again=outdated or state.cause == RERUN,
                usage=state.usage if state.usage.input_tokens else None,
                cost_usd=state.cost_usd,
                estimated=state.estimated,
                key=delegation.key,
                definitions=state.definition_versions,
            )
            parent.append(ended, evidence)
            parent.set_columns(wake_ms=0)
        elif late := _unbilled(parent.run, child):
            parent.append(late)
    run_due.send_robust(Run, run_id=parent.run.uid)


def _unbilled(parent: Run, child: Journal) -> e.SubtaskBilled | None:
    events = decoded(stored(parent, e.SubtaskEnded, e.SubtaskBilled).filter(seq__gt=child.run.origin_seq))
    bills = [b for event in events if isinstance(b := event.payload, e.SubtaskBilled) and b.run == child.run.uid]
    state, counted = child.state, sum((bill.usage for bill in bills if bill.usage), Usage())
    usage = Usage(*map(sub, astuple(state.usage), astuple(counted)))
    if usage.input_tokens <= 0:
        return None
    cost = None if state.cost_usd is None else state.cost_usd - sum(bill.cost_usd or 0 for bill in bills)
    return e.SubtaskBilled(run=child.run.uid, usage=usage, cost_usd=cost, estimated=state.estimated)


def _has_tries_left(parent: Journal, uid: str) -> bool:
    state = parent.state
    call = next((call for call in state.calls("delegated") if call.child == uid), None)
    subtask = call and definition_for(parent.run, state).subtasks.get(state.delegations[uid].subtask)
    return bool(call and subtask and call.tries < subtask.tries)


def _why(journal: Journal) -> str:
    return as_text(journal.texts(journal.state.stop_ref) or b"") if journal.state.stop_ref else ""
