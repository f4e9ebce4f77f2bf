"""The part of the fold about what the agent must keep in mind, and what it has yet to be told."""

from compaction.policy import Summary
from runs.record import events as e
from runs.record.events import Letter, Milestone
from runs.record.repeats import Repeats
from runs.record.state import OPEN_ITEMS, State

# The oldest gives way. Each is still a reference in the record.
MOST_PINS = 20
MOST_CORRECTIONS = 20
_SENT_BACK = {
    "result": "[Not finished] This run ends only with a result. Call submit_result.",
    "deliverable": "[Not finished] This run ends only with an accepted deliverable. Call write_deliverable.",
    "revision": "[Not finished] The deliverable has open comments, or cites findings that no longer stand. Revise it.",
}


def apply_memory(state: State, event: e.Event) -> None:
    match event.payload:
        case e.Pinned(span=span) as pinned:
            state.pins = [*(pin for pin in state.pins if pin != span), span][-MOST_PINS:]
            if pinned.restored_from or pinned.shown:
                post(state, Letter("notice", (f"[A person restored this from {span.ref}]\n", span), span.ref, True))
        case e.Unpinned(ref=ref):
            state.pins = [pin for pin in state.pins if pin.ref != ref]
        case e.MilestoneReached() as reached:
            state.milestone = Milestone(event.span(reached.size), event.seq, event.step)
            state.phase, state.allowed_tools, state.phase_ended = reached.phase, reached.allowed_tools, True
        case e.Drifted() as drifted if state.milestone:
            warning = f"[Drift] That {drifted.tool} call redid work that a milestone lists as done. Your latest one:\n"
            post(state, Letter("notice", (warning, state.milestone.span)))
        case e.RuleAdded(size=size, by=by) if by and state.epoch:
            post(state, Letter("notice", ("[New rule] ", event.span(size)), event.evidence, True))
        case e.RuleRetired(rule=rule):
            post(state, Letter("notice", ("[Rule retired] This no longer applies: ", rule), event.evidence, True))
        case e.RepeatAllowed(deed=deed) as allowed:
            heading = f"[Decision] A person allows the {deed.tool} call of step {deed.step} to be made once more: "
            post(state, Letter("notice", (heading, event.span(allowed.size)), event.evidence, True))
        case e.EvidenceAged(refs=refs):
            warning = f"[Notice] The run was stopped, and these results are out of date: {', '.join(refs)}."
            post(state, Letter("notice", (f"{warning} Fetch them again before you rely on them.",)))
        case e.SentBack(missing=missing):
            post(state, Letter("notice", (_SENT_BACK[missing],)))
        case e.UserSaid(size=size):
            post(state, Letter("user", (event.span(size),), event.evidence, True))
        case e.GoalReplaced(size=size):
            state.superseded_goal, state.goal = state.goal, event.span(size)
            heading = "[New goal] This supersedes the earlier goal, which is cancelled.\n"
            post(state, Letter("notice", (heading, state.goal), event.evidence, True))
        case e.SummaryCorrected() as fix:
            summary = Summary(event.span(fix.size), fix.first_step, fix.last_step, corrected=True)
            state.corrections = [*state.corrections, summary][-MOST_CORRECTIONS:]
            heading = f"[Correction] A person has corrected the summary of steps {fix.first_step} to {fix.last_step}:\n"
            post(state, Letter("notice", (heading, summary.span), event.evidence, True))
        case e.MessageAdded(delivered=True):
            del state.letters[:1]
            state.concluded = False
        case e.MessageAdded():
            state.noticed, state.concluded = True, False
        case e.EpochStarted():
            state.corrections, state.phase_ended = [], False
        case e.ModelReplied():
            state.phase_ended = state.noticed = False
        case e.RunResumed() | e.ApprovalDecided() | e.CallSettled() if not isinstance(event.payload, e.CallChecked):
            state.repeats = Repeats()
        case e.ToolResult() as result if result.fingerprint:
            state.repeats.count_call(result.tool, result.fingerprint, new_to_run=not result.repeats)
            if state.repeats.count_error(result.tool, result.error_kind, event.step):
                warning = (
                    f"[Warning] {result.tool or 'Your call'} keeps failing in the same way, whatever its arguments."
                    " Change your approach, or stop and say what blocks you; otherwise the run will be halted."
                )
                post(state, Letter("notice", (warning,)))


def post(state: State, letter: Letter) -> None:
    if letter not in state.letters:
        state.letters.append(letter)
    if letter.from_person and not letter.quiet:
        state.repeats, state.early_stops = Repeats(), 0
        state.queue_if_waiting(OPEN_ITEMS)
