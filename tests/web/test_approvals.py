import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from access.accounts import set_member
from access.actors import Actor
from access.models import Role, Workspace
from runs.engine.foreground import drive_until_stopped
from tests.support.agents import call
from tests.web.site import Page, client_for

RULE = {"pay": 'approval = { approvers = ["group:finance"], preview = "Pay {amount} for {invoice}" }'}


@pytest.fixture
def finance(admin):
    client = client_for(admin, "fay", Role.REVIEWER)
    set_member(admin, "fay", Role.REVIEWER, ["finance"])
    return client


def waiting(lab, *invoices):
    run = lab.run(call("look", what="statement"), [call("pay", invoice=invoice) for invoice in invoices], tools=RULE)
    return run, [f"/runs/{run.uid}/approvals/{event.seq}/" for event in lab.events(run, "approval_requested")]


def test_a_request_shows_its_call_its_reason_and_its_evidence_as_text(lab, finance):
    run, (address,) = waiting(lab, "<script>x</script>\x1b\ud800")

    page = Page(finance.get(address))
    assert all(words in page.text for words in ("Pay 10 for <script>x</script>", "Step 2", "statement row 0"))
    assert b"<script>x" not in finance.get(address).content + finance.get("/inbox/").content
    assert page.links(lab.events(run, "tool_result")[0].evidence)
    assert Page(finance.get(f"/runs/{run.uid}/")).links(address)


def test_a_refused_edit_keeps_what_was_typed_and_a_good_one_runs(lab, finance):
    run, (address,) = waiting(lab, "A")

    refused = Page(finance.post(address, {"verb": "edit", "arguments": '{"invoice": 7}', "reason": "Typo"}), 400)
    assert all(words in refused.text for words in ("Invalid arguments", '{"invoice": 7}', "Typo"))
    assert (
        "You have changed"
        in Page(finance.post(address, {"verb": "approve", "arguments": '{"invoice": "B"}'}), 400).text
    )
    for _ in range(2):
        assert finance.post(address, {"verb": "edit", "arguments": '{"invoice": "B"}'}).url == "/inbox/"
    assert "decided already" in Page(finance.post(address, {"verb": "reject", "reason": "No"}), 409).text
    assert "/events/" in finance.get(address).url

    drive_until_stopped(lab.fresh(run))
    assert lab.marks("pay") == ["B"]


def test_only_an_owner_is_offered_the_decision_or_can_make_it(lab, finance, operator):
    run, (address,) = waiting(lab, "A")
    key = address.removeprefix("/runs/").replace("/approvals", "").rstrip("/")
    stranger = client_for(
        Actor(Workspace.objects.create(slug="other", name="Other"), Role.ADMIN, "cli"), "sam", Role.ADMIN
    )

    assert "Approve as asked" not in Page(operator.get(address)).text
    assert operator.post(address, {"verb": "approve"}).status_code == 403
    assert "Pay 10" not in Page(stranger.get("/inbox/")).text
    for client in (operator, stranger):
        assert "could not be decided" in Page(client.post("/inbox/", {"verb": "approve", "chosen": key}), 400).text
    assert lab.fresh(run).status == "waiting"

    finance.post(address, {"verb": "reassign", "to": operator.user.username})
    operator.post(address, {"verb": "approve"})
    assert lab.fresh(run).status == "queued"


def test_many_are_decided_at_once_and_the_inbox_takes_the_same_queries_however_full(lab, finance):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            finance.get("/inbox/")
        return len(captured)

    waiting(lab, "first")
    few = queries()
    run, _ = waiting(lab, *"ABCDEF")
    keys = [f"{run.uid}/{event.seq}" for event in lab.events(run, "approval_requested")]
    assert queries() == few

    for bad in ({"verb": "approve"}, {"verb": "approve", "chosen": "\0/1"}, {"verb": "reject", "chosen": keys}):
        assert finance.post("/inbox/", bad).status_code == 400
    finance.post("/inbox/", {"verb": "approve", "chosen": keys[:2]})
    finance.post("/inbox/", {"verb": "reject", "chosen": keys[2:], "reason": "Not this month"})
    assert drive_until_stopped(lab.fresh(run)).status == "completed"
    assert lab.marks("pay") == ["A", "B"]
