"""Erasing evidence of a run: the bytes go in the commit of the event that says so, unless a legal hold covers them."""

from collections.abc import Collection, Mapping

from access import safeguards
from access.errors import Conflict
from access.ids import new_id
from access.models import Workspace
from evidence import erasing
from evidence.models import Erasure
from evidence.writing import Draft
from runs.record import events as e
from runs.record.journal import Journal
from runs.retention.legal_holds import hold_covering
from runs.retention.models import LegalHold

# The most references in one event.
BATCH = 200


class Held(Conflict):
    def __init__(self, hold: LegalHold, what: str) -> None:
        super().__init__(f"The legal hold {hold.uid} covers {what}, so nothing in it can be erased.")
        self.hold = hold.uid


def new_erasure(workspace: Workspace, by: str = "", policy: str = "", reason: str = "") -> Erasure:
    """It is stored with the first thing that it erases."""
    return Erasure(uid=new_id("er"), workspace=workspace, by=by, policy=policy, reason=reason)


def erase_in(journal: Journal, erasure: Erasure, gone: Collection[str], successors: Mapping[str, Draft]) -> None:
    """Call inside a commit of the run that brought the evidence in."""
    run = journal.run
    # This takes the workspace's row, as placing a hold does, so that neither misses the other.
    safeguards.touch(run.workspace)
    if hold := hold_covering(run.workspace, run.agent_name, run.family):
        raise Held(hold, f"run {run.uid}")
    if erasure.pk is None:
        erasure.save()
    masked = {ref: draft.salted_digest.hex() for ref, draft in successors.items()}
    event = journal.append(e.Erased(erasure.uid, erasure.by, erasure.policy, tuple(gone), masked))
    erasing.let_go(erasure, gone, successors, event.at_ms)
