import json

import pytest

from access.errors import Denied
from access.models import Role
from runs import actions
from runs.review import approvals
from runs.safeguards import changing
from tests.support.agents import call
from tests.web.site import Page, client_for


@pytest.fixture
def asked(lab, member):
    """A run of olive's that waits to pay, and a way to approve its latest request."""

    def start(approval):
        lab.start(call("pay", invoice="A"), tools={"pay": f"approval = {approval}"})
        run = lab.go_on(actions.start_run(member("olive"), "clerk", "Go.", {"world": str(lab.world)}))

        def approve(name, **edit):
            request = lab.events(run, "approval_requested")[-1].seq
            approvals.approve(member(name), run.uid, request, arguments=json.dumps(edit) if edit else None)
            lab.go_on(run)
            return lab.marks("pay")

        return run, approve

    return start


@pytest.mark.parametrize("said_by", ["agent", "workspace"])
def test_whoever_started_the_run_is_not_enough(lab, admin, asked, said_by):
    changing.set_second_person(admin, said_by == "workspace")
    run, approve = asked("{ second_person = true }" if said_by == "agent" else "true")
    request = lab.events(run, "approval_requested")[0].seq
    page = Page(client_for(admin, "olive").get(f"/runs/{run.uid}/approvals/{request}/"))
    assert ("needs a second person" in page.text, page.all("button", value="approve")) == (True, [])
    with pytest.raises(Denied, match="second person"):
        approve("olive")
    assert approve("omar") == ["A"]


def test_whoever_edits_the_arguments_is_not_enough(asked):
    _, approve = asked("{ second_person = true }")
    assert approve("omar", invoice="B") == []
    with pytest.raises(Denied, match="someone else"):
        approve("omar")
    assert approve("pia") == ["B"]


def test_two_people_must_approve_the_same_arguments_and_still_have_the_right(asked, member):
    _, approve = asked("{ people = 2 }")
    assert approve("olive") == []
    with pytest.raises(Denied, match="You have approved"):
        approve("olive")
    assert approve("omar", invoice="B") == []
    member("omar", Role.REVIEWER)
    assert approve("pia") == []
    assert approve("olive") == ["B"]
