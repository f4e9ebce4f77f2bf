"""Blobs on a real S3-compatible server."""

import random

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from access.errors import Unavailable
from agentops.readiness import readiness
from agentops.store_settings import store_settings
from evidence.frames import FRAME_BYTES
from evidence.models import Evidence
from evidence.reading import Damaged, open_evidence
from evidence.storage import StoreDown, blob_name
from runs.audit.checking import check_record
from runs.record import events as e
from runs.record.journal import Journal
from runs.retention import policies, sweeping
from runs.retention.text_erasure import erase_text
from tests.retention.test_policies import wait  # noqa: F401
from tests.support.agents import call
from tests.web.site import Page, chat, client_for

NAME = b"Quintessa Oyelaran"


@pytest.fixture
def use_bucket(s3, settings, monkeypatch, tmp_path):
    def use(**changes):
        for name, value in (s3.settings | {"no_proxy": "127.0.0.1"} | changes).items():
            monkeypatch.setenv(name, value)
        store = store_settings(tmp_path)
        store["OPTIONS"]["tries"] = 1
        settings.STORAGES = settings.STORAGES | {"default": store}

    use()
    return use


def noted(actor, content):
    journal = Journal.reopened(chat(actor))
    draft = journal.prepare(content)
    with journal.commit():
        journal.append(e.Annotated(1, "cli", len(content)), draft)
    return draft.ref


def name_of(ref):
    blob = Evidence.objects.get(ref=ref).blob
    return blob_name(blob.workspace_id, bytes(blob.digest))


def test_ranges_erasure_damage_and_retention(admin, s3, use_bucket, wait):  # noqa: F811
    rng = random.Random(1)
    content = NAME + rng.randbytes(16 * FRAME_BYTES)
    ref, sent = noted(admin, content), []
    events = default_storage.connection.meta.client.meta.events
    events.register("after-call.s3.GetObject", lambda parsed, **_: sent.append(parsed.get("ContentLength")))
    original = open_evidence(admin, ref)
    assert original.read(1_000_000, 1_000_100) == content[1_000_000:1_000_100]
    assert FRAME_BYTES < sum(sent) < FRAME_BYTES + 100
    sent.clear()
    assert (original.read() == content, len(sent) <= 5, sum(sent) < len(content) + 1000) == (True, True, True)
    for start, end in (sorted(rng.sample(range(len(content) + 10), 2)) for _ in range(5)):
        assert original.read(start, end) == content[start:end]

    (before,) = s3.objects()
    default_storage.save(blob_name(admin.workspace.pk, bytes(16)), ContentFile(b"left by a crash"))
    erase_text(admin, NAME.decode(), "Asked.")
    (after,) = s3.objects()
    masked = open_evidence(admin, ref).read()
    assert (after != before, NAME in masked, masked[len(NAME) :] == content[len(NAME) :]) == (True, False, True)
    assert check_record(admin, None).problems == []

    default_storage.save(name_of(ref), ContentFile(b"cut"))
    with pytest.raises(Damaged):
        open_evidence(admin, ref).read(1_000_000)
    default_storage.delete(name_of(ref))
    assert "its file is missing" in check_record(admin, None).lines[0]

    noted(admin, rng.randbytes(100_000))
    assert len(s3.objects()) == 1
    wait(31)
    policies.save(admin, policies.draft(admin, "all", 30))
    sweeping.apply_now(admin)
    assert (s3.objects(), check_record(admin, None).problems) == ([], [])


def test_a_store_that_is_down_or_refuses_is_not_taken_for_damage_and_a_run_goes_on_after(lab, admin, s3, use_bucket):
    ref = noted(admin, NAME + random.Random(2).randbytes(100_000))
    for wrong in ({"AGENTOPS_S3_SECRET_KEY": "not-the-right-key"}, {"AGENTOPS_S3_BUCKET": "another"}):
        use_bucket(**wrong)
        with pytest.raises(Unavailable, match="refused; check"):
            check_record(admin, None)
        assert not readiness()["blobs"]
    run = lab.run(call("look", what="ledger", lines=20_000))
    assert "refused; check" in lab.why(run)
    use_bucket()
    s3.process.kill()
    with pytest.raises(StoreDown):
        erase_text(admin, NAME.decode(), "Asked.")
    assert "does not answer" in Page(client_for(admin, "ada").get(f"/evidence/{ref}/"), 502).text
    assert not readiness()["blobs"]
    with pytest.raises(StoreDown):
        lab.resume(run)

    s3.start()
    assert (lab.go_on(run).status, len(lab.step_requests())) == ("completed", 2)
    assert (readiness()["blobs"], check_record(admin, None).problems, len(s3.objects())) == (True, [], 2)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("ACCESS_KEY", ""), ("SECRET_KEY", " "), ("BUCKET", ""), ("BUCKET", "s3://b1"), ("BUCKET", "b1/../x")),
        *(("ENDPOINT", "localhost:9000"), ("REGION", "eu west")),
    ],
)
def test_settings_that_are_missing_or_malformed_are_refused(name, value, monkeypatch, tmp_path):
    for each, given in ({"BUCKET": "b1", "ACCESS_KEY": "a", "SECRET_KEY": "s"} | {name: value}).items():
        monkeypatch.setenv(f"AGENTOPS_S3_{each}", given)
    with pytest.raises(ImproperlyConfigured, match=f"AGENTOPS_S3_{name}"):
        store_settings(tmp_path)
