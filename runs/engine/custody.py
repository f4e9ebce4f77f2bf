"""Whether a run may go on after its workspace's members or rules have changed, or evidence has been erased."""

from access.actors import actor_name, present_role
from access.labels import Label
from access.models import Role
from evidence.clearance import current_reader
from evidence.models import Evidence
from runs.engine.guards import Halt
from runs.engine.reopening import reopen
from runs.engine.session import Session, stop
from runs.record.journal import Journal
from runs.record.reading import steering_state
from runs.record.task import lost_essential

ACCESS_REVOKED, NOT_CLEARED, ERASED = "access_revoked", "not_cleared", "erased"


def look_again(session: Session) -> None:
    """Halts the run, or starts the epoch that an erasure calls for, or only notes that all is well."""
    journal, standing = session.journal, session.standing
    current_reader().clearance = journal.agent_reads
    session.forget_texts()
    erased = _erased_since_epoch(session)
    halt = obstacle(journal)
    if halt or erased:
        with journal.commit():
            if halt:
                stop(journal, "halted", halt.cause, halt.why)
                return
            reopen(session, "erasure", session.prompt)
    session.checked = standing


def obstacle(journal: Journal) -> Halt | None:
    run, state = journal.run, journal.state
    if (sponsor := steering_state(run, state).sponsor) and present_role(run.workspace, sponsor) not in (
        Role.OPERATOR,
        Role.ADMIN,
    ):
        name = actor_name(sponsor)
        return Halt(
            ACCESS_REVOKED,
            f"It ran on the authority of {name}, who may no longer start runs here. Whoever resumes it takes it over.",
        )
    if run.label > journal.agent_reads:
        return Halt(
            NOT_CLEARED,
            f"It holds {Label(run.label).label} text, and its agent reads up to {Label(journal.agent_reads).label}."
            " An admin can let the agent read more; or fork the run from before that text came in.",
        )
    if run.workspace.erased_ms and (ref := lost_essential(state, journal.texts)):
        return Halt(ERASED, f"Evidence {ref}, without which the agent cannot go on, has been erased. Start a new run.")
    return None


def _erased_since_epoch(session: Session) -> bool:
    began = session.prompt.began_ms
    if session.run.workspace.erased_ms < began:
        return False
    refs = {ref for message in session.prompt.messages for ref in message.refs()} | {session.state.settings}
    return Evidence.objects.filter(ref__in=refs, erased_ms__gte=began).exists()
