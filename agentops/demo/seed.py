"""What `agentops serve --demo` starts with."""

from pathlib import Path

from access.actors import Actor
from runs import actions
from runs.agents.folder import read_folder
from runs.agents.versions import deploy
from runs.engine.endpoints import STAND_IN
from runs.finding import RunFilter, list_runs
from runs.models import Run
from runs.record.state import FINAL

EXAMPLES = Path(__file__).parent / "agents"
GOAL = "Audit the month's supplier invoices, request a credit note for each overcharge, and report what you found."


def demo_run(actor: Actor) -> Run:
    """The unfinished demo run, or a new one. It uses the stand-in even when a key is set: nobody asked to pay."""
    folder = read_folder(EXAMPLES / "invoice-audit")
    deploy(actor, folder, promote=None)
    name = folder.definition.name
    unfinished = list_runs(actor, RunFilter(agent=name, stand_in=True)).exclude(status__in=FINAL).first()
    return unfinished or actions.start_run(actor, name, GOAL, endpoint=STAND_IN)
