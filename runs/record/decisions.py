"""The kinds of event that are a person's word. A rollback keeps them."""

from runs.record import events as e

# An operator may drop these as part of a rollback.
DROPPABLE: tuple[type[e.Payload], ...] = (
    e.ApprovalDecided,
    e.Answered,
    e.UserSaid,
    e.RuleAdded,
    e.RuleRetired,
    e.GoalReplaced,
    e.FindingAccepted,
    e.FindingRejected,
    e.Commented,
)
# These say what happened in the world, or to the run.
FACTUAL: tuple[type[e.Payload], ...] = (e.CallSettled, e.RepeatAllowed, e.RolledBack)
DECISIONS = (*DROPPABLE, *FACTUAL)
