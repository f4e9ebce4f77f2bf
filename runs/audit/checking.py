"""Checks a workspace's record against itself, and against seals that were held elsewhere."""

import hashlib
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from access import audit
from access.actors import Actor
from access.errors import BadInput
from access.models import Role
from runs.audit import sealing
from runs.audit.keys import signing_key
from runs.audit.problems import Verdict
from runs.audit.signatures import public_hex
from runs.finding import find_run, list_runs
from runs.models import AgentVersion, Run
from runs.record import projections
from runs.record.journal import Journal
from runs.record.reading import stored
from runs.record.verify import verify_run, verify_version


def check_record(
    actor: Actor, run_id: str | None, rebuild_ledger: bool = False, progress: Callable[[int, int], None] | None = None
) -> Verdict:
    actor.require(Role.ADMIN, "verify the record")
    runs = [find_run(actor, run_id)] if run_id else list(list_runs(actor).reverse())
    versions = AgentVersion.objects.filter(agent__workspace=actor.workspace).select_related("agent")
    if run_id:
        versions = versions.filter(agent__name=runs[0].agent_name, number=runs[0].agent_version)
    verdict, checked = Verdict(len(runs), sum(run.head_seq for run in runs)), 0

    def on_progress(seq: int) -> None:
        if progress:
            progress(checked + seq, verdict.events)

    for run in runs:
        if rebuild_ledger:
            with Journal(run).commit():
                projections.rebuild(run)
        if flaw := verify_run(run, on_progress):
            verdict.at_event(run.uid, flaw.seq, flaw.problem)
        checked += run.head_seq
    for version in versions:
        if problem := verify_version(actor.workspace, version):
            name = version.agent.name
            verdict.add(f"{name} v{version.number}", problem, agent=name, version=version.number)
    if not run_id and (bad_entry := audit.first_flaw(actor.workspace)):
        verdict.at_entry(*bad_entry)
    return verdict


def check_seals(actor: Actor, path: Path, public_key: str | None, verdict: Verdict) -> int:
    """Compares stored hashes, which `check_record` has recomputed. Returns how many seals there were."""
    actor.require(Role.ADMIN, "verify the record")
    public_key = public_key or public_hex(signing_key())
    paths = sealing.series(path, actor.workspace) if path.is_dir() else [path]
    if not paths:
        raise BadInput(f"{path} holds no seal of this workspace ({actor.workspace.uid}).")
    runs: dict[str, set[tuple[int, str]]] = defaultdict(set)
    log, previous = set(), ""
    for file in paths:
        content = sealing.read_seal(file)
        try:
            seal = sealing.opened(content, public_key)
        except BadInput as refusal:
            verdict.add(file.name, str(refusal), seal=file.name)
        else:
            if seal.workspace != actor.workspace.uid:
                raise BadInput(f"{file} seals the workspace {seal.workspace}; this is {actor.workspace.uid}.")
            if seal.previous != previous:
                verdict.add(
                    file.name, "the seal before it is missing or changed; give the whole folder", seal=file.name
                )
            log.add(seal.audit_log)
            for uid, head in seal.runs.items():
                runs[uid].add(head)
        previous = hashlib.sha256(content).hexdigest()
    for uid, heads in runs.items():
        if (run := Run.objects.filter(workspace=actor.workspace, uid=uid).first()) is None:
            verdict.at_event(uid, 1, "the run was sealed, and has been deleted")
            continue
        links = stored(run).filter(seq__lte=run.head_seq).values_list("hash", flat=True)
        hashes = {seq: bytes(link).hex() for seq, _ in heads for link in links.filter(seq=seq)}
        if found := _departure(heads, hashes, run.head_seq):
            verdict.at_event(uid, *found)
    entries = audit.entries(actor).values_list("hash", flat=True)
    hashes = {number: link for number, _ in log for link in entries.filter(number=number)}
    if found := _departure(log, hashes, audit.head(actor.workspace)[0]):
        verdict.at_entry(*found)
    return len(paths)


def _departure(sealed: set[tuple[int, str]], hashes: dict[int, str], head: int) -> tuple[int, str] | None:
    agreed = 0
    for number, link in sorted(sealed):
        if number > head:
            return head + 1, f"it is missing: the chain was sealed at {number}, and has been shortened"
        if number and hashes.get(number) != link:
            return agreed + 1, f"the chain has been rewritten since it was sealed, between here and {number}"
        agreed = number
    return None
