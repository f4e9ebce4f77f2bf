"""The record's invariants: append-only, a pure fold, text only in evidence, and tamper evidence."""

import hashlib
import json

import pytest
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext

from access.transactions import write_transaction
from agentops.demo.standin import Call
from evidence.models import Blob, Evidence
from runs import actions
from runs.models import Checkpoint, Run, StoredEvent
from runs.record import events as e
from runs.record.fold import apply
from runs.record.journal import Journal
from runs.record.prompts import request_at_step
from runs.record.reading import load_state
from runs.record.state import State
from runs.record.verify import verify_run
from tests.support.agents import call
from tests.support.erasing import erase

SMALL = "[context]\nbudget_tokens = 4000"


def long_run(lab, steps):
    return lab.run(*[call("look", what=f"t{n}", lines=20) for n in range(steps)], tables=SMALL)


def test_a_checkpoint_plus_later_events_is_the_fold_from_the_start(lab):
    run = lab.run(
        *[[call("pay", invoice=f"I{n}"), call("look", what=f"t{n}", lines=30)] for n in range(12)], tables=SMALL
    )

    folded = State()
    for event in lab.events(run):
        apply(folded, event)
        assert event.seq == folded.seq
        assert load_state(run, event.seq) == folded
    assert [event.seq for event in lab.events(run)] == list(range(1, run.head_seq + 1))
    assert set(Checkpoint.objects.values_list("reason", flat=True)) >= {"effect", "start"}
    assert Checkpoint.objects.filter(seq=50).exists()


def test_later_steps_store_no_more_than_earlier_ones_and_a_resume_reads_only_the_tail(lab):
    run = long_run(lab, 300)

    def stored_for(first_step):
        events = StoredEvent.objects.filter(run=run, step__range=(first_step, first_step + 99))
        states = Checkpoint.objects.filter(seq__in=events.values("seq")).values_list("state", flat=True)
        return sum(map(len, events.values_list("payload", flat=True))), max(map(len, states))

    (middle_bytes, middle_state), (late_bytes, late_state) = stored_for(101), stored_for(201)
    assert late_bytes < 1.15 * middle_bytes
    assert late_state < 1.15 * middle_state
    assert run.head_seq - Checkpoint.objects.latest("seq").seq < 50
    with CaptureQueriesContext(connection) as queries:
        load_state(run)
    assert len(queries) == 2


def test_free_text_is_only_in_the_evidence_store(lab):
    marker = "MARKERxyzzy"
    run = lab.start(
        [
            Call("look", {"what": marker, "lines": 900}, id=marker),
            Call(marker, {}),
            call("write", path=f"/srv/{marker}"),
        ],
        call("pay", invoice=marker),
        *[call("look", what=f"{marker}{n}", lines=20) for n in range(10)],
        goal=marker,
        summary=marker,
        tables=SMALL,
    )
    actions.pause(lab.actor, run.uid, marker)
    run = lab.resume(run)

    assert run.compactions > 0
    assert lab.step_requests()[-1].count(marker.encode()) > 5
    for model in set(apps.get_models()) - {Blob}:
        assert marker not in str(list(model.objects.values_list())), model


def test_an_event_cannot_be_saved_again(lab):
    lab.start()
    with pytest.raises(TypeError, match="never changed"):
        StoredEvent.objects.first().save()


def test_a_failed_commit_leaves_nothing_and_spoils_its_journal(lab):
    run = lab.start()
    journal = Journal(lab.fresh(run))

    def fail_halfway():
        with journal.commit():
            journal.append(e.RunStopped("paused"), journal.prepare("never stored"))
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        fail_halfway()
    assert (lab.fresh(run).status, lab.fresh(run).head_seq) == ("queued", run.head_seq)
    with pytest.raises(RuntimeError, match="open a new one"):
        journal.catch_up()


def test_writers_on_many_threads_make_one_gapless_chain(lab):
    run = lab.start()

    def write():
        journal = Journal(lab.fresh(run))
        for n in range(15):
            with journal.commit():
                journal.append(e.RunStopped("paused"), journal.prepare(f"note {n}"))

    for _ in range(5):
        lab.in_thread(write)
    lab.join_threads()
    assert lab.fresh(run).head_seq == run.head_seq + 75
    assert verify_run(lab.fresh(run)) is None


def test_the_chain_is_as_the_docs_state_it(lab):
    run = lab.run(call("look", what="a"))

    link = hashlib.sha256(run.uid.encode()).hexdigest()
    for row in StoredEvent.objects.filter(run=run).order_by("seq"):
        ref, digest = row.evidence_ref or "", ""
        if ref:
            content_hash = hashlib.sha256(lab.text(ref).encode()).digest()
            digest = hashlib.sha256(Evidence.objects.get(ref=ref).salt + content_hash).hexdigest()
        header = f"{link} {row.seq} {row.kind} {row.version} {row.step} {row.at_ms} {ref} {digest}\n"
        link = hashlib.sha256(header.encode() + row.payload).hexdigest()
    assert link == run.head_hash.hex()


def swap(events, seq):
    for old, new in ((seq, 999), (seq + 1, seq), (999, seq + 1)):
        with connection.cursor() as cursor:
            cursor.execute("UPDATE runs_event SET seq = %s WHERE seq = %s", [new, old])


def other_blob():
    return Evidence.objects.get(ref=Run.objects.get().title_ref).blob


TAMPERING = {
    "payload": lambda events, seq, ref: events.filter(seq=seq).update(payload=b'{"call":0}'),
    "time": lambda events, seq, ref: events.filter(seq=seq).update(at_ms=5),
    "kind": lambda events, seq, ref: events.filter(seq=seq).update(kind="late_result"),
    "dropped": lambda events, seq, ref: events.filter(seq=seq).delete(),
    "cut tail": lambda events, seq, ref: events.filter(seq__gte=seq).delete(),
    "head moved back": lambda events, seq, ref: Run.objects.update(head_seq=seq - 1),
    "reordered": lambda events, seq, ref: swap(events, seq),
    "evidence deleted": lambda events, seq, ref: Evidence.objects.filter(ref=ref).delete(),
    "evidence swapped": lambda e, s, ref: Evidence.objects.filter(ref=ref).update(
        blob=other_blob(), size=other_blob().size
    ),
    "blob garbled": lambda e, s, ref: Blob.objects.filter(pk=Evidence.objects.get(ref=ref).blob_id).update(
        frames=b"junk"
    ),
    "size": lambda events, seq, ref: Evidence.objects.filter(ref=ref).update(size=3),
}


@pytest.mark.parametrize("tamper", TAMPERING.values(), ids=TAMPERING)
def test_tampering_is_caught_at_the_first_bad_event(lab, tamper):
    run = long_run(lab, 3)
    target = lab.events(run, "tool_result")[1]
    assert verify_run(run) is None

    tamper(StoredEvent.objects.filter(run=run), target.seq, target.evidence)
    assert verify_run(lab.fresh(run)).seq == target.seq


def test_an_edited_checkpoint_or_total_is_caught(lab):
    run = lab.run(call("pay", invoice="A"))
    Run.objects.update(cost_text="0")
    assert "cost" in verify_run(lab.fresh(run)).problem

    checkpoint = Checkpoint.objects.get(reason="effect")
    Checkpoint.objects.filter(seq=checkpoint.seq).update(state=checkpoint.state.replace(b'"step":1', b'"step":9'))
    assert verify_run(run).seq == checkpoint.seq


def test_the_chain_verifies_and_the_prompt_is_marked_once_evidence_has_lost_its_content_and_salt(lab):
    run = lab.run(call("look", what="secret"))
    ref = lab.events(run, "tool_result")[0].evidence
    erase(ref)

    assert verify_run(lab.fresh(run)) is None
    request = request_at_step(run, 2)
    assert json.loads(request.body)["messages"][-1]["content"] == f"[erased: {ref}]"
    assert request.exact is False


def test_an_old_payload_is_upcast_and_a_newer_one_asks_for_an_upgrade(monkeypatch):
    monkeypatch.setattr(e.RuleAdded, "VERSION", 2)
    monkeypatch.setitem(e.UPCASTS, ("rule_added", 1), lambda old: {"size": old["bytes"]})

    assert e.decode_payload("rule_added", 1, b'{"bytes": 7}') == e.RuleAdded(7)
    for kind, version in (("rule_added", 3), ("from_the_future", 1)):
        with pytest.raises(e.Unreadable, match="newer release"):
            e.decode_payload(kind, version, b"{}")


def test_a_checkpoint_of_another_version_is_passed_over(lab):
    run = lab.run(call("pay", invoice="A"))
    expected = load_state(run)
    with write_transaction():
        Checkpoint.objects.update(version=0, state=b"an older layout")

    assert load_state(run) == expected
