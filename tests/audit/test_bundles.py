import io
import json
import random
import zipfile
from pathlib import Path

import pytest
from django.core.files.storage import default_storage
from django.db import transaction

from access.actors import command_line_actor
from access.errors import BadInput, Conflict
from evidence.models import Blob, Evidence
from evidence.storage import blob_name
from runs import actions
from runs.audit.bundle import open_bundle
from runs.audit.checking import check_record
from runs.audit.exporting import export_bundle
from runs.audit.importing import import_bundle
from runs.models import AgentVersion, Run, StoredEvent
from runs.record.verify import verify_run
from tests.audit.test_log import sql
from tests.operating.test_forking import forked
from tests.support.agents import call
from tests.support.databases import empty_tables
from tests.support.erasing import erase
from tests.web.site import client_for

FIRST_FORMAT = Path(__file__).with_name("bundle-1.zip")


def worked(lab):
    """With a blob that is large enough to be filed."""
    return lab.run(call("look", what="a"), call("look", what="big", lines=20_000), call("pay", invoice="A"))


def results(lab, run):
    return [event.evidence for event in lab.events(run, "tool_result")]


def packed(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file


def flipped(rng, content):
    at = rng.randrange(len(content))
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


def test_a_forks_bundle_is_restored_elsewhere_as_a_record_to_read(lab, admin, tmp_path):
    origin = worked(lab)
    fork, (small, big, paid), path = forked(lab, origin, step=2), results(lab, origin), tmp_path / "fork.zip"
    erase(big)
    erase(small, b"#" * len(lab.text(small).encode()))
    Evidence.objects.filter(ref=paid).update(label=2)
    path.write_bytes(b"".join(client_for(admin, "ada", "admin").get(f"/runs/{fork.uid}/bundle/").streaming_content))
    assert client_for(admin, "olive").get(f"/runs/{fork.uid}/bundle/").status_code == 403
    empty_tables()
    lab.actor = admin = command_line_actor()
    run = import_bundle(admin, path)
    assert (run.uid, set(Run.objects.values_list("status", flat=True))) == (fork.uid, {"imported"})
    assert (AgentVersion.objects.count(), Evidence.objects.get(ref=paid).label, lab.text(small)[0]) == (0, 2, "#")
    with pytest.raises(Conflict):
        actions.resume(admin, run.uid)
    client = client_for(admin, "ada", "admin")
    for one in Run.objects.all():
        ends = ["", "context/", "memory/", "steps/1/prompt/", *(f"events/{n + 1}/" for n in range(one.head_seq))]
        assert {client.get(f"/runs/{one.uid}/{end}").status_code for end in ends} == {200}
    assert {client.get(page).status_code for page in ("/", "/effects/", "/admin/erasures/")} == {200}
    erase(paid)
    assert (import_bundle(admin, path).pk, Run.objects.count(), lab.text(paid)) == (run.pk, 2, "")
    assert check_record(admin, None).problems == []


def test_any_tampering_with_a_bundle_is_located(lab, admin):
    run, rng = worked(lab), random.Random(6)
    export_bundle(admin, run.uid, file := io.BytesIO())
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    lines = members[name := f"runs/{run.uid}.jsonl"].splitlines(keepends=True)

    def located(changes, key=None):
        with open_bundle(packed({k: v for k, v in (members | changes).items() if v is not None})) as bundle:
            return [problem.get("seq") for problem in bundle.check(key).problems]

    assert (located({}), located({}, "ab" * 32)) == ([], [None])
    for n, line in enumerate(lines):
        before, after, event = lines[:n], lines[n + 1 :], json.loads(line)
        column = rng.choice(["step", "at_ms", "version", "payload", "kind"])
        changed = json.dumps(event | {column: event[column] + (" " if column in ("payload", "kind") else 1)})
        ways = [before, before + after, [*before, line[:-9]], [*before, changed.encode() + b"\n", *after]]
        for way in [*ways, [*before, after[0], line, *after[1:]]] if after else ways:
            assert located({name: b"".join(way)}) == [n + 1]
        if event["evidence"] and (content := members[blob := f"evidence/{event['evidence']['ref']}"]):
            for damaged in (None, content[:-1], flipped(rng, content)):
                assert located({blob: damaged}) == [n + 1]
    for odd in (packed(members | {"../x": b""}), packed(members, zipfile.ZIP_DEFLATED), io.BytesIO(b"PK"), packed({})):
        with pytest.raises(BadInput), open_bundle(odd):
            pass


def test_any_tampering_with_the_database_is_located(lab):
    run, rng = worked(lab), random.Random(6)

    def located(*statements):
        with transaction.atomic():
            for statement in statements:
                sql(*statement)
            flaw = verify_run(run)
            transaction.set_rollback(True)
        return flaw and flaw.seq

    pieces = list(Evidence.objects.filter(run_key=run.pk, size__gt=0).order_by("seq"))
    for event in StoredEvent.objects.filter(run=run):
        seq, move = event.seq, "UPDATE runs_event SET seq = %s WHERE seq = %s"
        payload = flipped(rng, bytes(event.payload))
        assert located(("UPDATE runs_event SET payload = %s WHERE seq = %s", payload, seq)) == seq
        assert located(("DELETE FROM runs_event WHERE seq = %s", seq)) == seq
        assert located(("DELETE FROM runs_event WHERE seq >= %s", seq)) == seq
        assert located((move, 0, seq), (move, seq, seq + 1), (move, seq + 1, 0)) == seq
    for piece in pieces:
        other, blob = rng.choice([it for it in pieces if it.seq != piece.seq]), piece.blob
        rename = "UPDATE evidence_evidence SET ref = %s WHERE ref = %s"
        assert located(("DELETE FROM evidence_evidence WHERE ref = %s", piece.ref)) == piece.seq
        swap = (rename, "x", piece.ref), (rename, piece.ref, other.ref), (rename, other.ref, "x")
        assert located(*swap) == min(piece.seq, other.seq)
        first = min(it.seq for it in pieces if it.blob_id == blob.pk)
        if blob.frames is None:
            path = Path(default_storage.path(blob_name(blob.workspace_id, bytes(blob.digest))))
            whole = path.read_bytes()
            for damaged in (whole[:-9], flipped(rng, whole), b""):
                path.write_bytes(damaged)
                assert located() == first
            path.write_bytes(whole)
        else:
            for damaged in (bytes(blob.frames)[:-9], rng.randbytes(len(blob.frames))):
                assert located(("UPDATE evidence_blob SET frames = %s WHERE id = %s", damaged, blob.pk)) == first
    assert Blob.objects.filter(frames=None).exists()
    big = results(lab, run)[1]
    assert verify_run(run, lambda seq: seq == 1 and erase(big)) is None


def test_the_first_format_is_checked_with_no_home_and_imported(install, tmp_path):
    assert install.json("verify", FIRST_FORMAT, AGENTOPS_HOME=str(tmp_path / "none"))["ok"]
    assert not (tmp_path / "none").exists()
    run = install.json("import", FIRST_FORMAT)[0]["id"]
    key = install.json("seal", "one.seal")["public_key"]
    assert install.json("verify", "--seal", "one.seal", "--public-key", key)["runs"] == 1
    assert install.json("verify", install.json("export", run)["path"], "--public-key", key)["ok"]
    assert [entry["action"] for entry in install.json("audit")] == ["export.bundle", "export.seal", "run.imported"]
