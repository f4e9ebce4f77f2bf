import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from access.accounts import set_member
from access.actors import Actor
from access.models import Role, Workspace
from runs.engine.foreground import drive_until_stopped
from runs.models import InboxItem, Run
from runs.operating import rollback
from tests.engine.test_subtasks import delegate, start
from tests.support.agents import REFUND, call, filler
from tests.web.site import Page, client_for

RULE = {"pay": 'approval = { approvers = ["group:finance"], preview = "Pay {amount} for {invoice}" }'}
ASKING = '[inbox]\nask = true\nowners = ["group:finance"]\n'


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


def test_a_question_is_answered_by_an_option_and_an_exception_in_words(lab, finance, operator):
    def ask(request):
        refs = [lab.events(Run.objects.get(), "tool_result")[0].evidence]
        return call("ask", kind="question", text="Which <b>account</b>?", options=["ACC-72", "ACC-73"], refs=refs)

    run = lab.run(call("look", what="statement"), call("ask", kind="exception", text="No order"), ask, tables=ASKING)
    raised, asked = (f"/runs/{run.uid}/questions/{event.seq}/" for event in lab.events(run, "question"))

    assert all(Page(finance.get("/inbox/")).links(address) for address in (raised, asked))
    assert all(words in Page(finance.get(asked)).text for words in ("Which <b>account</b>?", "It refers to", "row 0"))
    assert asked not in Page(operator.get(asked)).posts_to
    assert operator.post(asked, {"option": 1}).status_code == 403
    assert "Mine, kept" in Page(finance.post(asked, {"option": 3, "text": "Mine, kept"}), 400).text
    assert "empty" in Page(finance.post(raised, {"text": " "}), 400).text
    for _ in range(2):
        assert finance.post(asked, {"option": 2, "text": "From July on."}).url == "/inbox/"
    assert "decided already" in Page(finance.post(asked, {"option": 1}), 409).text
    finance.post(raised, {"text": "Order 55 covers it"})

    assert lab.go_on(run).status == "completed"
    assert all(words in lab.last_words() for words in ("ACC-73\n\nFrom July on.", "Order 55 covers it"))


def test_every_kind_is_listed_overdue_first_and_can_be_filtered_and_handed_on(lab, finance, operator, monkeypatch):
    halted = lab.run(*filler(2, lines=1), tables="[limits]\nsteps = 1")
    waiting(lab, "A")
    lab.run(call("ask", kind="question", text="Which account?"), tables=ASKING + "due_hours = 0.000001")
    previews = ["Which account?", "Step limit reached", "Pay 10 for A"]

    def listed(client, query=""):
        text = Page(client.get(f"/inbox/{query}")).text
        return sorted((preview for preview in previews if preview in text), key=text.index)

    assert (listed(operator), "overdue" in Page(operator.get("/inbox/")).text) == (previews, True)
    assert (listed(operator, "?mine=1"), listed(finance, "?kind=approval&mine=1")) == (previews[1:2], previews[2:])
    assert operator.get("/inbox/?kind=nothing").status_code == 400
    chosen = [f"{item.run.uid}/{item.seq}" for item in InboxItem.objects.all()]
    handed = Page(operator.post("/inbox/", {"verb": "reassign", "to": "fay", "chosen": chosen}), 400)
    assert ("2 items could not be reassigned" in handed.text, bool(handed.links(halted.uid))) == (True, True)
    monkeypatch.setattr("runs.views.approvals.PAGE_REQUESTS", 1)
    assert [listed(finance, f"?mine=1&skip={skip}") for skip in range(3)] == [[preview] for preview in previews]


def test_an_undoing_is_not_put_in_the_agents_mouth_and_a_subtask_names_its_parent(lab, operator):
    tools = {"pay": 'undo = "refund"'}
    run = lab.run(call("pay", invoice="A"), tables=REFUND + "approval = true\n", tools=tools)
    (effect,) = rollback.preview(lab.actor, run.uid, step=0).effects
    lab.go_on(rollback.roll_back(lab.actor, run.uid, step=0, undo=[effect.id], reason="Paid twice"))
    children = {"south": [call("pay", invoice="B")]}
    parent = lab.go_on(start(lab, delegate("payer", "south"), children=children, tools=RULE))

    undoing, delegated = (
        Page(operator.get(f"/runs/{item.run.uid}/approvals/{item.seq}/")) for item in InboxItem.objects.order_by("run")
    )
    assert all(words in undoing.text for words in ("the command line ordered it", "call of step 1", "Paid twice"))
    assert "The agent's reason" not in undoing.text
    assert ("subtask payer" in delegated.text, bool(delegated.links(parent.uid))) == (True, True)
    assert all(words in Page(operator.get("/inbox/")).text for words in ("A person ordered this", "subtask payer"))
