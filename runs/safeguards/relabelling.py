"""An admin's two ways to change labels after the fact: lowering an accepted deliverable, and raising a run."""

from access import audit
from access.actors import Actor
from access.errors import BadInput, Conflict
from access.labels import Label, label_named
from access.models import Role
from access.safeguards import touch
from evidence.models import Evidence
from runs.finding import find_run
from runs.models import Run
from runs.operating.notes import checked_note
from runs.record import events as e
from runs.record.casebook import Casebook
from runs.record.journal import Journal
from runs.record.reading import event_at, stored


def accepted_refs(book: Casebook) -> list[str]:
    """The accepted version and all that is frozen with it: its findings and the verdicts, but not their sources."""
    state, current = book.state, book.current
    if not (state.accepted and current):
        return []
    findings = [finding for finding in book.findings if finding.decision or finding in book.cited(current)]
    events = [current.event, event_at(book.run, state.accepted)]
    events += [event for finding in findings for event in (finding.event, finding.decision) if event]
    return [event.evidence for event in events if event.evidence]


def deliverable_label(book: Casebook) -> Label:
    ref = book.current.event.evidence if book.current else ""
    return Label(Evidence.objects.filter(ref=ref).values_list("label", flat=True).first() or 0)


def lower_deliverable(actor: Actor, run_id: str, label: str, reason: str) -> Run:
    actor.require(Role.ADMIN, "lower a deliverable's label")
    journal, lowered = Journal(find_run(actor, run_id)), label_named(label)
    note = journal.prepare(_required(reason))
    with journal.commit() as state:
        book = Casebook(journal.run, state, journal.texts)
        if not (refs := accepted_refs(book)):
            raise Conflict(f"Run {run_id} has no accepted deliverable. Only an accepted one can be lowered.")
        if lowered > (present := deliverable_label(book)):
            raise BadInput(f"The deliverable is {present.label}, which is lower than {lowered.label}.")
        if Evidence.objects.filter(ref__in=refs, label__gt=lowered).update(label=lowered):
            journal.append(e.Relabelled(actor.id, len(note.content), lowered.value, tuple(refs)), note)
            audit.record(actor, "label.lowered", f"the deliverable of {run_id}, to {lowered.label}")
    return journal.run


def raise_run(actor: Actor, run_id: str, label: str, reason: str) -> Run:
    """With its whole family, which shares its text. It also takes back a lowering."""
    actor.require(Role.ADMIN, "raise a run's label")
    run, raised, reason = find_run(actor, run_id), label_named(label), _required(reason)
    if raised < run.label or not raised:
        raise BadInput(f"Run {run_id} is {Label(run.label).label}, and a run's label only rises.")
    for member in Run.objects.filter(workspace=run.workspace, family=run.family).select_related("workspace"):
        journal = Journal(member)
        note = journal.prepare(reason)
        with journal.commit():
            own = stored(member).filter(run=member).values("evidence_ref")
            if Evidence.objects.filter(ref__in=own, label__lt=raised).update(label=raised) or member.label < raised:
                journal.set_columns(label=(highest := max(member.label, raised.value)))
                member.label = highest
                touch(member.workspace)
                journal.append(e.Relabelled(actor.id, len(note.content), raised.value), note)
                audit.record(actor, "label.raised", f"{member.uid}, to {raised.label}")
    return find_run(actor, run_id)


def _required(reason: str) -> str:
    if not (reason := checked_note(reason)):
        raise BadInput("Give a reason: it goes into the run's record.")
    return reason
