import json

import pytest
from django.db import connection

from access import audit
from access.models import AuditEntry
from access.transactions import write_transaction
from runs import actions
from runs.audit import sealing
from runs.audit.checking import check_record, check_seals
from runs.audit.problems import Verdict
from tests.support.agents import call
from tests.web.site import client_for


def sql(statement, *values):
    with connection.cursor() as cursor:
        cursor.execute(statement, values)


def note(actor, subject, reason=""):
    with write_transaction():
        audit.record(actor, "hold.placed", subject, reason)


def test_writers_at_once_leave_one_chain_which_erasure_keeps_and_an_edit_breaks(lab, admin):
    for _ in range(4):
        lab.in_thread(lambda: [note(admin, "clerk", "for Ada") for _ in range(10)])
    lab.join_threads()
    assert sorted(audit.entries(admin).values_list("number", flat=True)) == list(range(1, 41))
    entry = audit.entries(admin).first()
    for change in (entry.save, entry.delete, AuditEntry.objects.all().delete, AuditEntry.objects.update):
        with pytest.raises(TypeError, match="append-only"):
            change()
    assert audit.erase_text(admin, lambda text: text.replace("Ada", "***")) == 40
    assert (audit.first_flaw(admin.workspace), "Ada" in str(list(audit.entries(admin).values()))) == (None, False)
    sql("UPDATE access_auditentry SET reason = 'for Bob' WHERE number = 30")
    audit.erase_text(admin, lambda text: text.replace("for", "***"))
    assert audit.first_flaw(admin.workspace) == (30, "its subject or reason has changed")
    sql("UPDATE access_auditentry SET actor = 'u_other' WHERE number = 20")
    assert audit.first_flaw(admin.workspace)[0] == 20
    sql("DELETE FROM access_auditentry WHERE number = 10")
    assert audit.first_flaw(admin.workspace) == (10, "it is missing")


def test_actions_on_runs_and_exports_are_logged_once_and_found(lab, admin):
    run = lab.start(call("pay", invoice="A"))
    lab.resume(actions.pause(admin, run.uid))
    assert check_record(admin, None, rebuild_ledger=True).problems == []
    assert [entry.action for entry in audit.entries(admin, "run")] == ["run.resumed", "run.paused", "run.started"]
    note(admin, "=cmd()", "<b>why</b>")
    client = client_for(admin, "ada", "admin")
    client.get(f"/runs/{run.uid}/steps/1/prompt/download/")

    def exported(**query):
        return b"".join(client.get("/admin/audit/export/", query).streaming_content).decode()

    assert json.loads(exported(format="jsonl", person="ada", action="export.prompt"))["name"] == "ada"
    assert '"\'=cmd()"' in exported(words="WHY cmd")
    assert exported(format="jsonl", until="2001-01-01") == ""
    page = client.get("/admin/audit/", {"action": "hold"}).text
    assert ("&lt;b&gt;why" in page, "run.started" in page) == (True, False)
    refused = client.get("/admin/audit/", {"since": "soon", "words": "kept"})
    assert (refused.status_code, 'value="kept"' in refused.text) == (400, True)
    operator = client_for(admin, "olive")
    assert {operator.get(f"/admin/audit/{end}").status_code for end in ("", "export/", "seal/")} == {403}


def test_seals_locate_what_was_rewritten_shortened_or_deleted(lab, admin, tmp_path, monkeypatch):
    monkeypatch.setattr(sealing, "_OVERLAP_MS", -1)
    folder, (resting, moving, lost) = tmp_path / "seals", (lab.start() for _ in range(3))
    sealing.write_due(folder)
    sealing.write_due(folder)
    sealed_at, moving = lab.fresh(moving).head_seq, lab.go_on(moving)
    second = sealing.write_seal(admin, folder)
    assert (second.name[-7:], list(json.loads(second.read_text().splitlines()[0])["runs"])) == ("02.seal", [moving.uid])

    def found(path=folder, key=None):
        check_seals(admin, path, key, verdict := Verdict())
        return {(it.get("run") or it.get("seal"), it.get("seq") or it.get("audit_entry")) for it in verdict.problems}

    assert (found(), found(second), len(found(key="ab" * 32))) == (set(), {(second.name, None)}, 2)
    sql("UPDATE runs_event SET hash = %s WHERE run_id = %s AND seq > %s", b"x" * 32, moving.pk, sealed_at)
    sql("UPDATE runs_run SET head_seq = 2 WHERE id = %s", resting.pk)
    sql("UPDATE runs_run SET uid = 'run_gone' WHERE id = %s", lost.pk)
    sql("DELETE FROM access_auditentry WHERE number > 2")
    assert found() == {(moving.uid, sealed_at + 1), (resting.uid, 3), (lost.uid, 1), (None, 3)}
