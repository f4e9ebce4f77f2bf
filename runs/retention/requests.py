"""Erasures that a person asks for: how each begins and ends, and those of a whole run or one piece of evidence."""

import msgspec
from django.conf import settings
from django.db.models import QuerySet

from access import audit
from access.actors import Actor
from access.errors import BadInput, Conflict
from access.models import Role
from access.secrets.screening import screen_of
from access.transactions import write_transaction
from evidence import erasing
from evidence.models import Erasure, Evidence
from evidence.reading import open_evidence
from runs.describing import counted
from runs.finding import find_run
from runs.ingest.live import settling
from runs.models import Run, StoredEvent
from runs.record.journal import Journal
from runs.record.state import INERT
from runs.retention import outside
from runs.retention.erasing import BATCH, Held, erase_in, new_erasure
from runs.retention.legal_holds import hold_covering
from runs.retention.receipts import Receipt


def begin(actor: Actor, what: str, reason: str) -> Erasure:
    if not (reason := screen_of(actor.workspace).text(audit.checked_reason(reason))):
        raise BadInput("Give a reason, such as the number of the request: it goes on the receipt.")
    settling.empty(actor.workspace)
    erasure = new_erasure(actor.workspace, actor.id, reason=reason)
    with write_transaction():
        erasure.save()
        audit.record(actor, "erasure.started", f"{erasure.uid}, of {what}", reason)
    return erasure


def finish(actor: Actor, erasure: Erasure, receipt: Receipt) -> Erasure:
    while erasing.delete_released():
        pass
    erasing.delete_stray_files(actor.workspace)
    if not erasing.rewrite_database(outside.TABLES):
        receipt.left.append("A long read, such as a backup, kept old pages in the database. Erase again to clear them.")
    for folder in sorted(settings.AGENTOPS_HOME.glob("replaced-*")):
        receipt.left.append(
            f"It does not reach {folder.name} in the home, which a restore set aside. Delete that folder."
        )
    erasure.receipt = msgspec.to_builtins(receipt)
    with write_transaction():
        erasure.save(update_fields=["receipt"])
        audit.record(actor, "erasure.finished", f"{erasure.uid}, with {counted(receipt.total, 'text')}")
    return erasure


def erase_run(actor: Actor, run_id: str, reason: str) -> Erasure:
    """All the evidence of the run's family, which shares it. Events, totals and the ledger stay."""
    actor.require(Role.ADMIN, "erase a run")
    run = find_run(actor, run_id, even_importing=True)
    family = list(Run.objects.filter(workspace=run.workspace, family=run.family).order_by("pk"))
    for member in family:
        _require_no_hold(member)
        if member.status not in INERT:
            raise Conflict(f"Run {member.uid} is {member.status}. Cancel it first, as it could not go on afterwards.")
    erasure, receipt = begin(actor, run.family, reason), Receipt("run")
    for member in family:
        own = StoredEvent.objects.filter(run=member).values("evidence_ref")
        if texts := _erase_all(member, erasure, Evidence.objects.filter(ref__in=own)):
            receipt.texts[member.uid] = texts
    return finish(actor, erasure, receipt)


def erase_evidence(actor: Actor, ref: str, reason: str) -> Erasure:
    actor.require(Role.ADMIN, "erase evidence")
    evidence = open_evidence(actor, ref).evidence
    if evidence.run_key is None:
        raise Conflict(f"{ref} is part of an agent. Erase the text in it instead.")
    if evidence.erased and evidence.erasure:
        return evidence.erasure
    run = Run.objects.get(pk=evidence.run_key)
    _require_no_hold(run)
    erasure = begin(actor, ref, reason)
    texts = _erase_all(run, erasure, Evidence.objects.filter(ref=ref))
    return finish(actor, erasure, Receipt("evidence", {run.uid: texts}))


def _require_no_hold(run: Run) -> None:
    if hold := hold_covering(run.workspace, run.agent_name, run.family):
        raise Held(hold, f"run {run.uid}")


def _erase_all(run: Run, erasure: Erasure, evidence: QuerySet[Evidence]) -> int:
    refs, journal = list(evidence.filter(blob__isnull=False).values_list("ref", flat=True)), Journal.reopened(run)
    for start in range(0, len(refs), BATCH):
        with journal.commit():
            erase_in(journal, erasure, refs[start : start + BATCH], {})
    return len(refs)
