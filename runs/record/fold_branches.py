"""The part of the fold about rollbacks, forks, moves and new versions."""

from decimal import Decimal

from msgspec.structs import asdict

from compaction.prices import Usage
from runs.record import events as e
from runs.record.fold_inbox import close_item
from runs.record.repeats import Repeats
from runs.record.state import FINAL, ROLLED_BACK, SUPERSEDED, State


def apply_branches(state: State, event: e.Event) -> None:
    match event.payload:
        case e.RolledBack() as back:
            _leave_the_step(state)
            for name, value in asdict(back.bearings).items():
                setattr(state, name, list(value) if isinstance(value, list) else value)
            state.reply, state.concluded, state.corrections = None, False, []
            state.status, state.cause, state.stopped_by, state.stop_ref = "paused", ROLLED_BACK, back.by, event.evidence
        case e.Forked():
            state.concluded &= not state.open_calls
            _leave_the_step(state)
            state.queue()
            state.items = tuple(item for item in state.items if item.kind not in ("approval", "question", "stop"))
            state.delegations, state.superseded = {}, False
            state.usage, state.estimated, state.priced_usd, state.unpriced = Usage(), False, Decimal(0), False
        case e.Moved(new_epoch=True):
            # The tools may have changed, so whatever needs approval is asked for again.
            for call in state.open_calls:
                call.approval, call.earlier_approvals = None, ()
                if call.status == "awaiting":
                    call.status = "pending"
                    close_item(state, call.request)
        case e.HandedOver() as handed:
            state.handoff, state.superseded_goal = event.span(handed.size), handed.superseded_goal
        case e.Superseded(by=by):
            state.superseded = True
            if state.status not in FINAL:
                state.status, state.cause = "cancelled", SUPERSEDED
                state.stopped_by, state.stop_ref = by, event.evidence


def _leave_the_step(state: State) -> None:
    state.open_calls, state.reopening, state.repeats = [], True, Repeats()
    state.pause_after_calls = False
    state.faults = state.bad_replies = state.overflows = state.retry_at_ms = state.early_stops = 0
