"""A changed objective: a new version of the run, which starts from a handoff and not from the old history."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from access.actors import Actor
from access.errors import Conflict
from access.models import Role
from compaction.messages import render
from evidence.clearance import require_clearance
from runs.actions import wake
from runs.engine import leases, relatives
from runs.engine.opening import Opening, open_run
from runs.engine.session import Conduct, Session
from runs.finding import find_run
from runs.models import SUBTASK, VERSION, Run
from runs.operating.effects import effects_since, tell_of
from runs.operating.notes import checked_note, fitting
from runs.operating.points import Point
from runs.operating.resting import Obstacle, take_over, why_not_at_rest
from runs.record import events as e
from runs.record.casebook import Casebook
from runs.record.journal import Entry, Journal
from runs.record.once import created_once
from runs.record.reading import decoded, live
from runs.record.state import State
from runs.record.task import read_milestone

_MOST_LINES = 30


@dataclass(frozen=True)
class Handoff:
    """Each is text, one item a line."""

    accepted: str
    rejected: str
    open: str

    def text(self) -> str:
        sections = (("Accepted", self.accepted), ("Rejected", self.rejected), ("Open", self.open))
        return "\n\n".join(f"{title}:\n{lines.strip() or 'Nothing.'}" for title, lines in sections)


@dataclass(frozen=True)
class Draft:
    """What the record suggests, for a person to edit."""

    handoff: Handoff
    obstacle: Obstacle | None


def draft(actor: Actor, run_id: str) -> Draft:
    session = _open(actor, run_id)
    lines = list(_lines(session))
    handoff = Handoff(*(_listed(line for kind, line in lines if kind == wanted) for wanted in Handoff.__annotations__))
    return Draft(handoff, why_not_at_rest(session.run, session.state))


def revise(
    actor: Actor, run_id: str, goal: str, handoff: Handoff | None = None, reason: str = "", *, leased: bool = False
) -> Run:
    """Ends the run, if it has not ended, and returns its next version. Rules and the ledger carry over."""
    actor.require(Role.OPERATOR, "change a run's goal")
    session = _open(actor, run_id)
    old, state = session.journal, session.state
    goal = fitting(goal, "goal", state.budget // 5)
    text = fitting((handoff or draft(actor, run_id).handoff).text(), "handoff", state.budget // 5)
    note = old.prepare(checked_note(reason))
    with old.commit():
        # A crash may have come between this commit and the new run's.
        if not state.superseded:
            take_over(old)
            old.append(e.Superseded(actor.id), note)
    relatives.pass_word(old.run)

    def create(digest: str) -> Run:
        journal = Journal.for_new_run(
            actor.workspace,
            request_digest=digest,
            origin=old.run,
            relation=VERSION,
            origin_seq=state.seq,
            revision=old.run.revision + 1,
            family=old.run.family,
            label=old.run.label,
            stub_ledger=old.run.stub_ledger,
            **leases.born_with(leased),
        )
        rules = {rule.ref: render([rule], session.texts) for rule in state.rules}
        definition = replace(
            session.definition,
            instructions=render([state.instructions] if state.instructions else [], session.texts),
            rules=tuple(rule for ref, rule in rules.items() if ref in state.defined_rules),
            limits=state.limits,
            off_peak=state.off_peak,
            context=replace(session.definition.context, budget_tokens=state.budget_tokens),
        )
        carried: list[Entry] = []
        for rule in (rule for ref, rule in rules.items() if ref not in state.defined_rules):
            evidence = journal.prepare(rule)
            carried.append((e.RuleAdded(len(evidence.content), actor.id), evidence))
        done = tell_of(session, effects_since(old.run, Point(0, State())), "before")
        evidence = journal.prepare(text + render(done, session.texts))
        assert state.goal is not None
        carried.append((e.HandedOver(actor.id, len(evidence.content), old.run.uid, state.seq, state.goal), evidence))
        open_run(
            journal, Opening(actor.id, definition, state.agent_version, state.endpoint, goal, session.inputs), carried
        )
        return journal.run

    run = created_once(actor.workspace, ["version", old.run.uid], create)
    if (session.texts(run.title_ref) or b"").decode(errors="replace") != old.screen.text(goal):
        raise Conflict(f"Run {run_id} has a next version already, {run.uid}. Change the goal of that one.")
    if not leased:
        wake(run)
    return run


def _open(actor: Actor, run_id: str) -> Session:
    run = find_run(actor, run_id)
    if run.status == "imported" or run.relation == SUBTASK or run.subtask:
        raise Conflict(f"Run {run_id} is {'a subtask' if run.subtask else 'an import'}, so its goal cannot change.")
    require_clearance(actor, run.label, f"Run {run_id}")
    return Session(Journal(run), Conduct())


def _lines(session: Session) -> Iterator[tuple[str, str]]:
    """Each with its section, oldest first."""
    state, texts = session.state, session.texts
    kinds = (e.MilestoneReached, e.ApprovalDecided, e.Answered, e.NoteMade, e.SubtaskEnded)
    for event in reversed(decoded(live(session.run, state, *kinds).order_by("-step", "-seq")[: 3 * _MOST_LINES])):
        match event.payload:
            case e.MilestoneReached():
                yield from (("accepted", done) for done in read_milestone(texts, event.evidence or "").done)
            case e.ApprovalDecided(approved=False) | e.NoteMade(kind="why_not"):
                yield "rejected", render(session.task.words(event), texts)
            case e.Answered() | e.SubtaskEnded(status="completed"):
                yield "accepted", render(session.task.words(event), texts)
    for finding in Casebook(session.run, state, texts).findings:
        if finding.verdict and finding.status in ("accepted", "corrected", "rejected"):
            refs = " ".join(dict.fromkeys(span.ref for span in finding.made.cited))
            rejected = finding.status == "rejected"
            said = f" Reason: {finding.verdict.reason}" if rejected else f" ({refs})"
            yield "rejected" if rejected else "accepted", f"{finding.made.metric}: {finding.claim}{said}"
    if current := state.deliverable:
        yield (
            "accepted" if state.accepted else "open",
            f"Version {current.version} of the deliverable: {current.span.ref}",
        )
    yield from (("open", line) for line in session.task.pending().splitlines())
    for item in state.items:
        if item.text and item.kind not in ("deliverable", "stop"):
            yield (
                "open",
                f"{item.kind} {item.tool}".strip() + f": {render(session.task.wording.words(item.text), texts)}",
            )


def _listed(lines: Iterable[str]) -> str:
    unique = list(dict.fromkeys(" ".join(line.split()) for line in lines))
    return "\n".join(f"- {line}" for line in unique[-_MOST_LINES:])
