"""Writing an audit bundle."""

import hashlib
import re
import shutil
import tempfile
import zipfile
from typing import IO

import msgspec

from access import audit
from access.actors import Actor, actor_names
from access.errors import Conflict
from access.models import Role, Workspace
from evidence.models import Erasure
from evidence.reading import REF_PATTERN, Damaged, originals
from evidence.writing import salted_digest
from runs.audit import bundle
from runs.audit.bundle import BundledRun, BundledVersion, Line, Manifest, Piece, Tombstone
from runs.audit.keys import signing_key
from runs.audit.signatures import public_hex
from runs.clock import now_ms
from runs.finding import find_run
from runs.models import SUBTASK, AgentVersion, Run, StoredEvent

# An erasure that lands midway spoils a try.
_TRIES = 3
_PAGE = 200


def export_bundle(actor: Actor, run_id: str, file: IO[bytes]) -> Manifest:
    """`file` is read back, so that no bundle leaves which would fail its check."""
    actor.require(Role.ADMIN, "export an audit bundle")
    for _ in range(_TRIES):
        file.seek(0)
        file.truncate()
        try:
            with zipfile.ZipFile(file, "w") as archive:
                manifest = _Writer(archive, actor.workspace).write(actor, find_run(actor, run_id))
        except Damaged as damage:
            problems = [str(damage)]
            continue
        with bundle.open_bundle(file) as written:
            problems = written.check().lines
        if not problems:
            audit.record_export(actor, "bundle", run_id)
            return manifest
    raise Conflict(f"The record fails its check, so no bundle was made. {problems[0]}")


def _needed(run: Run) -> list[Run]:
    """With its origins and subtasks, and theirs."""
    found, added = {run.pk: run}, [run]
    while added:
        origins = Run.objects.filter(pk__in=[one.origin_id for one in added if one.origin_id])
        subtasks = Run.objects.filter(origin__in=added, relation=SUBTASK)
        added = [one for one in origins | subtasks if one.pk not in found]
        found |= {one.pk: one for one in added}
    return [found[key] for key in sorted(found)]


class _Writer:
    def __init__(self, archive: zipfile.ZipFile, workspace: Workspace) -> None:
        self.archive, self.workspace = archive, workspace
        self.written: dict[str, Piece] = {}
        self.named: set[str] = set()
        self.people: set[str] = set()
        self.versions: set[tuple[str, int]] = set()
        self.erasures: dict[int, Erasure] = {}

    def write(self, actor: Actor, run: Run) -> Manifest:
        runs, key = [self._run(one) for one in _needed(run)], signing_key()
        cited = self._pieces(sorted(self.named - self.written.keys()))
        stored = AgentVersion.objects.filter(agent__workspace=self.workspace)
        versions = [
            self._version(name, version)
            for name, number in sorted(self.versions)
            for version in stored.filter(agent__name=name, number=number)
        ]
        ids = self.people | {actor.id}
        people = {uid: name for uid, name in actor_names(ids).items() if uid in ids}
        about = (run.uid, self.workspace.uid, now_ms(), actor.id, public_hex(key))
        manifest = Manifest(bundle.FORMAT, bundle.VERSION, *about, people, runs, versions, list(cited.values()))
        self.archive.writestr(bundle.MANIFEST, content := msgspec.json.encode(manifest))
        self.archive.writestr(bundle.SIGNATURE, key.sign(content).hex())
        return manifest

    def _run(self, run: Run) -> BundledRun:
        events = StoredEvent.objects.filter(run=run, seq__lte=run.head_seq).order_by("seq")
        after, whole = 0, hashlib.sha256()
        # An archive takes one member at a time, and evidence is written as its events come up.
        with tempfile.TemporaryFile() as lines:
            while page := list(events.filter(seq__gt=after)[:_PAGE]):
                pieces = self._pieces([event.evidence_ref for event in page if event.evidence_ref])
                for event in page:
                    payload = bytes(event.payload).decode(errors="replace")
                    self._notice(run, payload)
                    header = (event.seq, event.kind, event.version, event.step, event.at_ms)
                    digest, piece = bytes(event.evidence_digest or b"").hex(), pieces.get(event.evidence_ref or "")
                    raw = msgspec.json.encode(Line(*header, payload, digest, piece, bytes(event.hash).hex())) + b"\n"
                    lines.write(raw)
                    whole.update(raw)
                after = page[-1].seq
            lines.seek(0)
            with self.archive.open(f"runs/{run.uid}.jsonl", "w", force_zip64=True) as member:
                shutil.copyfileobj(lines, member)
        described = {name: getattr(run, name, "") for name in BundledRun.__struct_fields__}
        described |= {"origin": run.origin.uid if run.origin else "", "ancestry": [it[1:] for it in run.ancestry]}
        described |= {"head_hash": bytes(run.head_hash).hex(), "sha256": whole.hexdigest(), "label": int(run.label)}
        return msgspec.convert(described, BundledRun)

    def _notice(self, run: Run, payload: str) -> None:
        self.named.update(re.findall(REF_PATTERN, payload))
        self.people.update(re.findall(r'"(?:by|to)":"(\w+)"', payload))
        self.versions.update((run.agent_name, int(n)) for n in re.findall(r'"agent_version":(\d{1,9})', payload))

    def _version(self, name: str, version: AgentVersion) -> BundledVersion:
        refs = {path: ref for path, (ref, _) in version.files.items()}
        pieces = self._pieces(wanted := [version.definition_ref, *refs.values()])
        if set(wanted) - pieces.keys():
            raise Damaged(f"A file of {name} v{version.number} is missing.")
        files = {path: pieces[ref] for path, ref in refs.items()}
        return BundledVersion(name, version.number, pieces[version.definition_ref], files)

    def _pieces(self, refs: list[str]) -> dict[str, Piece]:
        for ref, original in originals(self.workspace, set(refs) - self.written.keys()).items():
            it, digest, tombstone = original.evidence, "", None
            salt = bytes(it.salt or b"")
            if not it.erased:
                hasher = hashlib.sha256()
                with self.archive.open(f"evidence/{ref}", "w", force_zip64=True) as member:
                    for chunk in original.chunks():
                        member.write(chunk)
                        hasher.update(chunk)
                digest = salted_digest(salt, hasher.digest()).hex()
            if key := it.erasure_id:
                erasure = self.erasures[key] = self.erasures.get(key) or Erasure.objects.get(pk=key)
                tombstone = Tombstone(erasure.uid, it.erased_ms or 0, erasure.by, erasure.policy)
            self.written[ref] = Piece(ref, salt.hex(), digest, it.size, it.media_type, it.label, it.sources, tombstone)
        return {ref: self.written[ref] for ref in refs if ref in self.written}
