"""The pages of schedules, holds and versions."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from access.models import Role
from runs import actions
from runs.models import Hold, Run
from runs.operating import holds
from runs.schedules.models import Schedule
from tests.support.agents import write_agent
from tests.web.site import Page, client_for

HOSTILE = "<script>alert(1)</script>\u202e"
FORM = {"name": "close", "cron": "0 6 1 * *", "zone": "Europe/Berlin", "goal": HOSTILE, "endpoint": "default"}
FORM |= {"overlap": "skip", "missed": "latest", "computed.month": "previous_month", "input.limit": "7"}


def test_a_schedule_from_its_form_to_its_deletion(office):
    olive, new, at = client_for(office.actor, "olive"), "/agents/clerk/schedule/", "/schedules/close/"
    assert "No schedules yet" in Page(olive.get("/schedules/")).text
    refused = Page(olive.post(new, FORM | {"cron": "0 25 * * *"}), 400)
    assert "bad hour field" in refused.text
    assert refused.all("input", name="cron", value="0 25 * * *")
    assert "Fri 2030-02-01 06:00 CET month=2030-01" in Page(olive.post(new, FORM | {"preview": ""})).text
    assert not Schedule.objects.exists()

    page = Page(olive.post(new, FORM | {"reason": HOSTILE}, follow=True))
    assert "<script>alert" not in page.html
    assert "Mon 2030-04-01 06:00 CEST month=2030-03" in page.text
    edit = Page(olive.get(f"{at}edit/"))
    assert edit.all("input", name="input.limit", value="7")
    assert edit.all("option", value="previous_month", selected=None)
    olive.post(f"{at}edit/", FORM | {"input.limit": "", "revision": 1})
    assert Schedule.objects.get().inputs == {}

    (url,) = {olive.post(f"{at}run/", {"key": "k"}).url for _ in range(2)}
    assert url == f"/runs/{Run.objects.get().uid}/"
    assert "skips overlaps" in Page(olive.post(f"{at}run/", {"key": "other"}), 409).text
    office.tick("05:00")
    text = Page(olive.post(f"{at}pause/", {"reason": "Holiday."}, follow=True)).text
    assert all(said in text for said in ("had not ended", "Asked for by olive", "Holiday.", "None while it is paused"))
    for _ in range(2):
        assert "Schedule close is deleted" in Page(olive.post(f"{at}delete/", follow=True)).text


def test_a_hold_is_on_every_page_with_its_runs_until_it_is_lifted(office):
    olive, ada = client_for(office.actor, "olive"), client_for(office.actor, "ada", Role.ADMIN)
    office.create()
    actions.start_run(office.actor, "clerk", "Go.")
    office.deploy((write_agent(office.folder) / "agent.toml").read_text().split("\n", 2)[2])
    for _ in range(2):
        actions.start_run(office.actor, "clerk", "Go.", {"world": "w"})
    Run.objects.update(status="waiting", cause="held")

    assert "Give a reason" in Page(olive.post("/holds/", {"scope": "pay/"}), 400).text
    assert "Did you mean 'pay'" in Page(olive.post("/holds/", {"scope": "pai/", "reason": "x"}), 404).text
    assert "What to hold" in Page(ada.post("/holds/", {"reason": "No scope is not the workspace."}), 400).text
    assert "admin role" in Page(olive.post("/holds/", {"scope": "/", "reason": "x"}), 403).text
    for _ in range(2):
        page = Page(olive.post("/holds/", {"scope": "pay/clerk", "reason": HOSTILE, "back": "clerk"}, follow=True))
    assert "2 runs waiting" in page.text
    assert "<script>alert" not in page.html
    assert "There is a hold on the tool pay of clerk: <script>" in Page(olive.get("/runs/")).text
    ada.post("/holds/", {"scope": "/", "reason": "Freeze."})
    assert "There are holds on the workspace and the tool pay of clerk." in Page(olive.get("/schedules/")).text
    assert "3 runs waiting · 1 schedule stopped" in Page(olive.get("/holds/")).text

    assert olive.post("/holds/lift/", {"scope": "/"}).status_code == 403
    for scope in ("/", "/", "pay/clerk"):
        text = Page(ada.post("/holds/lift/", {"scope": scope, "reason": "Mended."}, follow=True)).text
    assert ("Nothing is held" in text, text.count("Lifted"), text.count("Placed")) == (True, 2, 2)
    assert not Hold.objects.exists()
    assert "See holds" not in Page(olive.get("/")).text


def test_an_admin_promotes_a_version_and_is_told_of_schedules_that_it_breaks(office):
    ada, promote = client_for(office.actor, "ada", Role.ADMIN), "/agents/clerk/versions/2/promote/"
    office.create(inputs={"limit": 3})
    office.deploy("", promote=False)
    assert Page(client_for(office.actor, "olive").get("/agents/clerk/versions/")).posts_to == set()
    assert Page(ada.get("/agents/clerk/versions/")).posts_to == {promote}
    assert "Give a reason" in Page(ada.post(promote), 400).text
    text = Page(ada.post(promote, {"reason": "Tried."}, follow=True)).text
    assert all(said in text for said in ("Promoted clerk v2 ada", "Revert to v1", "Schedule close cannot start"))
    assert "Its next start will fail" in Page(ada.get("/schedules/close/")).text


def test_many_schedules_and_starts_take_the_queries_of_a_few(office, monkeypatch):
    monkeypatch.setattr("runs.schedules.showing.HISTORY_PAGE", 2)
    olive = client_for(office.actor, "olive")
    holds.place(office.actor, "Freeze.")

    def queries(path):
        with CaptureQueriesContext(connection) as made:
            Page(olive.get(path))
        return len(made)

    paths = ["/schedules/", "/schedules/close/", "/holds/", "/agents/clerk/"]
    office.create(missed="all")
    office.tick("01:00")
    few = [queries(path) for path in paths]
    for number in range(3):
        office.create(f"other-{number}")
    office.tick("03:00")
    assert [queries(path) for path in paths] == few
    (older,) = Page(olive.get("/schedules/close/")).links("?older=")
    assert "Waiting Tue 2030-01-01 01:00 UTC" in Page(olive.get(older)).text
