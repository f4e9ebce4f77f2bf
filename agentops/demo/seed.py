"""What `agentops serve --demo` starts with."""

from pathlib import Path

from access.accounts import FIRST_ADMIN, admin_can_sign_in, set_member
from access.actors import Actor
from access.models import Role
from agentops.demo import story
from agentops.demo.dying import doomed_driver
from runs import actions
from runs.agents.folder import read_folder
from runs.agents.versions import deploy
from runs.engine.endpoints import STAND_IN
from runs.finding import RunFilter, list_runs
from runs.models import Run
from runs.record.state import APPROVAL, FINAL

EXAMPLES = Path(__file__).parent / "agents"
GOAL = "Audit the month's supplier invoices, request a credit note for each overcharge, and report what you found."


def demo_run(actor: Actor) -> Run:
    """The unfinished audit, or a new one. It uses the stand-in even when a key is set: nobody asked to pay."""
    folder = read_folder(EXAMPLES / "invoice-audit")
    deploy(actor, folder, promote=None)
    name = folder.definition.name
    unfinished = list_runs(actor, RunFilter(agent=name, stand_in=True, evaluation="")).exclude(status__in=FINAL).first()
    return unfinished or actions.start_run(actor, name, GOAL, endpoint=STAND_IN)


def admit_visitor(actor: Actor) -> None:
    """The first admin joins the group that owns the review, as being an admin does not make one an owner."""
    if member := actor.workspace.memberships.filter(user__username=FIRST_ADMIN).first():
        set_member(actor, FIRST_ADMIN, Role(member.role), [*member.groups, story.OWNERS])
    elif not admin_can_sign_in(actor.workspace):
        set_member(actor, FIRST_ADMIN, Role.ADMIN, [story.OWNERS])


def seed_review(actor: Actor) -> Run:
    """Plays what is left of the story, and returns the next month's run. What a visitor has touched stays as it is."""
    cast = story.prepare(actor)
    if story.started(cast, story.NEXT_MONTH) is None:
        _finish_month(cast)
    run = story.start(cast, story.NEXT_MONTH)
    if story.is_untouched(cast, run):
        # The report itself is then the one thing left to decide.
        run = story.play(cast, run, story.accept_findings)
    return run


def _finish_month(cast: story.Cast) -> None:
    with doomed_driver() as drive_and_die:
        run = story.play(cast, story.start(cast, story.FINISHED_MONTH), *story.REVIEW)
        if run.cause == APPROVAL:
            story.approve_publishing(cast, run)
            drive_and_die(run.uid)
    story.go_on(cast, run)
