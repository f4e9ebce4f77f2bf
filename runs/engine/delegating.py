"""The parent's side of a subtask. Its start is committed first, with its id, so a crash never makes two."""

from collections import Counter
from contextlib import suppress
from decimal import ROUND_DOWN, Decimal
from typing import Any

from django.db import IntegrityError
from msgspec.structs import replace

from access.errors import BadInput
from access.ids import new_id
from compaction.memory import Unanswerable
from compaction.messages import render
from compaction.wire import Call
from runs.agents.definition import Definition, InputValue, Limits
from runs.agents.effective import for_subtask
from runs.agents.inputs import check_inputs
from runs.engine.opening import Opening, open_run
from runs.engine.results import Result, from_evidence
from runs.engine.session import Session, stop
from runs.models import SUBTASK, Run
from runs.record import events as e
from runs.record.casebook import Casebook
from runs.record.journal import Journal
from runs.record.state import SUBTASKS, OpenCall, State
from runs.signals import run_due
from runs.tools.arguments import parse_arguments

# More calls of one reply wait their turn.
MOST_AT_ONCE = 20
_SMALLEST_AMOUNT = Decimal("0.000001")


def start(session: Session, call: OpenCall, asked: Call, arguments: dict[str, Any], key: str) -> bool:
    """Call inside a commit. False if the call must wait."""
    journal, state = session.journal, session.state
    name, under_way = arguments["subtask"], len(state.calls("delegated"))
    _inputs(session, for_subtask(session.definition, name), arguments)
    if session.count(arguments["goal"]) > (most := state.budget // 5):
        raise Unanswerable(f"A subtask's goal may have {most} tokens. Shorten it.")
    limits = _share(session, name)
    if not under_way and not limits.cost_usd:
        why = f"Nothing is left of the run's limit of ${state.limits.cost_usd:f} for the subtask {name}."
        stop(journal, "halted", "cost_limit", why)
    if under_way >= MOST_AT_ONCE or not limits.cost_usd:
        return False
    evidence = session.arguments_of(asked)
    journal.append(e.SubtaskStarted(call.call, name, new_id("run"), len(evidence.content), limits, key), evidence)
    return True


def known_result(session: Session, call: OpenCall, key: str) -> Result | None:
    """The same subtask and goal again is answered from the record, while the definitions that it used stand."""
    session.journal.flush()
    book = Casebook(session.run, session.state, session.texts)
    for event, ended in reversed(book.subtask_results):
        if ended.key == key and not book.outdated_by(ended.definitions):
            preface = f"[Not run again: step {event.step} delegated the same, and its result stands.]\n"
            return from_evidence(session, call.call, "delegate", "ok", event.span(ended.size), preface)
    return None


def unreserved(state: State) -> Decimal:
    """What the run may still spend, beyond what its subtasks may."""
    return state.limits.cost_usd - state.priced_usd - sum(d.limits.cost_usd for d in state.delegations.values())


def _share(session: Session, name: str) -> Limits:
    """The subtasks of one reply and their parent share equally what is left."""
    state, subtask, calls = session.state, session.definition.subtasks[name], session.latest_calls()
    sharing = 1 + sum(calls[call.call].function.name == "delegate" for call in state.calls("pending"))
    share = max(unreserved(state) / sharing, Decimal(0)).quantize(_SMALLEST_AMOUNT, ROUND_DOWN)
    return Limits(
        min(subtask.steps, state.limits.steps), state.limits.tool_calls, min(share, subtask.cost_usd or share)
    )


def _inputs(session: Session, child: Definition, arguments: dict[str, Any]) -> dict[str, InputValue]:
    given = {name: value for name, value in session.inputs.items() if name in child.inputs}
    if child.period and "period" in arguments:
        given[child.period] = arguments["period"]
    try:
        return check_inputs(child, given)
    except BadInput as error:
        raise Unanswerable(str(error)) from None


def launch(session: Session) -> set[str]:
    """Makes the runs that have been delegated and do not exist yet. Returns all that now exist."""
    wanted = {call.child: call for call in session.state.calls("delegated")}
    made = set(Run.objects.filter(uid__in=wanted).values_list("uid", flat=True)) if wanted else ()
    for uid in (uid for uid in wanted if uid not in made):
        # A stalled driver may be making the same one.
        with suppress(IntegrityError):
            _create(session, wanted[uid])
        run_due.send_robust(launch, run_id=uid)
    return set(wanted)


def _create(session: Session, call: OpenCall) -> None:
    parent, state = session.run, session.state
    assert call.arguments is not None
    arguments = parse_arguments(session.tools["delegate"], render([call.arguments], session.texts))
    delegation = state.delegations[call.child]
    definition = for_subtask(session.definition, delegation.subtask)
    definition = replace(
        definition,
        limits=delegation.limits,
        off_peak=state.off_peak,
        rules=tuple(render([rule], session.texts) for rule in state.rules),
        context=replace(definition.context, budget_tokens=state.budget_tokens),
    )
    journal = Journal.for_new_run(
        parent.workspace,
        call.child,
        origin=parent,
        relation=SUBTASK,
        origin_seq=delegation.seq,
        family=parent.family,
        label=parent.label,
        stub_ledger=parent.stub_ledger,
        evaluation=parent.evaluation,
    )
    inputs = _inputs(session, definition, arguments)
    opening = Opening("", definition, state.agent_version, state.endpoint, arguments["goal"], inputs)
    open_run(journal, opening, subtask=delegation.subtask, parent=parent.uid)


def wait_for(journal: Journal, launched: set[str]) -> None:
    """Call inside a commit in which no call could start."""
    state = journal.state
    awaited = [call.child for call in state.calls("delegated")]
    if awaited and launched.issuperset(awaited):
        counts = Counter(state.delegations[uid].subtask for uid in awaited)
        names = ", ".join(name + f" ({count} runs)" * (count > 1) for name, count in counts.items())
        stop(journal, "waiting", SUBTASKS, f"It goes on when its subtasks have ended: {names}.")
