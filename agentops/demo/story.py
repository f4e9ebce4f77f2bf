"""The flagship demo's story, as steps that scripted people take on real runs of `operating-review`.

Each step looks at the record first and does nothing if it is not due, so the story can be taken up at any point.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from access.accounts import set_member
from access.actors import Actor, actor_for
from access.models import Role
from agentops.demo.standin.brains.review.report import BENCHMARK
from agentops.demo.standin.brains.review.theories import CURRENCY
from runs import actions
from runs.agents.folder import read_folder
from runs.agents.versions import deploy
from runs.engine.endpoints import STAND_IN
from runs.engine.foreground import drive_until_stopped
from runs.finding import RunFilter, find_run, list_runs
from runs.models import Run
from runs.record.casebook import Casebook
from runs.record.events import RunCreated
from runs.record.journal import Journal
from runs.record.reading import event_at, events_between
from runs.review import approvals, deliverables, findings

AGENT = "operating-review"
FOLDER = Path(__file__).parent / "agents" / AGENT
FINISHED_MONTH, NEXT_MONTH = "2026-10", "2026-11"
OWNERS = "finance"
REJECTION = "The bridge puts the currency effect at a fraction of the fall. Look at which customers changed contracts."
BETTER_SOURCE = "The CRM's contract changes"
# The words that each comment is anchored on, and the comment. The script understands the first two.
COMMENTS = (
    ("two enterprise downgrades", "Could we have seen it coming? Add their usage and tickets."),
    (BENCHMARK, "Where is this from? Give a source or take it out."),
    ("Seat usage", "Could this be split by region?"),
)
CAVEAT = "- Both downgrades were signed late in the month, so invoices will show them only from next month."


@dataclass(frozen=True)
class Cast:
    finance: Actor
    operator: Actor


def prepare(admin: Actor) -> Cast:
    """Deploys the agent and adds the two demo users. They have no password and get no link, so cannot sign in."""
    deploy(admin, read_folder(FOLDER), promote=None)

    def member(name: str, role: Role, *groups: str) -> Actor:
        return actor_for(set_member(admin, name, role, groups), admin.workspace.slug)

    return Cast(member("demo-finance", Role.REVIEWER, OWNERS), member("demo-operator", Role.OPERATOR))


def start(cast: Cast, month: str, endpoint: str = STAND_IN) -> Run:
    """The same run each time. It uses the stand-in even when a key is set: nobody asked to pay."""
    goal = f"Write the operating review for {month}, have it accepted, and publish it."
    return actions.start_run(cast.operator, AGENT, goal, {"month": month}, endpoint=endpoint, key=f"demo {month}")


def started(cast: Cast, month: str) -> Run | None:
    for run in list_runs(cast.operator, RunFilter(agent=AGENT, stand_in=True, evaluation="")).filter(origin=None):
        if isinstance(made := event_at(run, 1).payload, RunCreated) and (made.by, made.period) == (
            cast.operator.id,
            month,
        ):
            return run
    return None


def is_untouched(cast: Cast, run: Run) -> bool:
    """Nobody but the demo users has had a hand in it."""
    people = {getattr(event.payload, "by", "") for event in events_between(run)}
    return people <= {"", cast.finance.id, cast.operator.id}


def casebook(cast: Cast, run: Run) -> Casebook:
    journal = Journal(find_run(cast.operator, run.uid))
    return Casebook(journal.run, journal.state, journal.texts)


def go_on(cast: Cast, run: Run) -> Run:
    return drive_until_stopped(find_run(cast.operator, run.uid))


def reject_currency(cast: Cast, run: Run) -> None:
    for finding in casebook(cast, run).findings:
        if finding.status == "proposed" and CURRENCY.mark in finding.claim:
            findings.decide(cast.finance, run.uid, finding.name, "reject", REJECTION, source=BETTER_SOURCE)


def send_comments(cast: Cast, run: Run) -> None:
    book = casebook(cast, run)
    if book.current is None or book.comments or book.state.accepted:
        return
    for words, comment in COMMENTS:
        if (at := book.current.text.encode().find(words.encode())) >= 0:
            deliverables.add_comment(cast.finance, run.uid, book.current.number, comment, at, at + len(words.encode()))
    deliverables.send_review(cast.finance, run.uid)


def add_caveat(cast: Cast, run: Run) -> None:
    book = casebook(cast, run)
    if book.current and CAVEAT not in book.current.text and not book.state.accepted:
        deliverables.edit(cast.finance, run.uid, book.current.number, book.current.text + CAVEAT)


def accept_findings(cast: Cast, run: Run) -> None:
    for finding in casebook(cast, run).findings:
        if finding.status == "proposed":
            findings.decide(cast.finance, run.uid, finding.name, "accept")


def accept_report(cast: Cast, run: Run) -> None:
    if current := casebook(cast, run).current:
        deliverables.accept(cast.finance, run.uid, current.number, "This agrees with the ledger.")


def approve_publishing(cast: Cast, run: Run) -> None:
    for item in casebook(cast, run).state.items:
        if item.kind == "approval":
            approvals.approve(cast.operator, run.uid, item.seq, "Finance has accepted it.")


Step = Callable[[Cast, Run], None]
# From the first draft to the request to publish.
REVIEW: tuple[Step, ...] = (reject_currency, send_comments, add_caveat, accept_report)


def play(cast: Cast, run: Run, *steps: Step) -> Run:
    """Drives the run to its next stop before each step, and after the last. One that is not waiting is left alone."""
    for step in steps:
        if (run := go_on(cast, run)).status == "waiting":
            step(cast, run)
    return go_on(cast, run)
