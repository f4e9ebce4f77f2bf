"""Planted faults, from the deploy to the exit code, the alert and the pages."""

import json
import re
import time
from datetime import UTC, datetime

import pytest

from access import audit
from access.errors import BadInput, Conflict
from access.models import Role
from runs.agents import versions
from runs.agents.stamps import find_stamp
from runs.evaluating.models import Trial
from runs.money.price_editing import save_price
from runs.notifying.models import Delivery, Webhook
from runs.notifying.outbox import TOPICS
from runs.safeguards.relabelling import raise_run
from runs.watching import checking, managing
from runs.watching.models import WatchCheck
from tests.watching.conftest import TASKS
from tests.web.site import Page, client_for


def test_a_runaway_tool_is_caught_named_and_kept_from_becoming_current(desk, admin, api):
    Webhook.objects.create(uid="wh_1", workspace=admin.workspace, url="http://127.0.0.1/", topics=TOPICS[-2:])
    assert desk.deploy(rows=300) == {"agent": "counter", "version": 2, "created": True, "current": 1, "checking": True}

    found = desk.check(code=1)
    assert (found["check"], found["version"], found["outcome"], found["stand_in"]) == (2, 2, "regressed", True)
    comparison = found["comparison"]
    assert comparison["now"]["cost_usd"]["p95"] > 3 * comparison["accepted"]["cost_usd"]["p95"]
    (suspect,) = comparison["suspects"]
    assert re.fullmatch(r"Runaway tool shelf: .* 3 calls of it, .* 27,\d+ \(was 2,\d+\) bytes.", suspect["words"])
    (alert,) = (json.loads(delivery.body) for delivery in Delivery.objects.all())
    assert (alert["type"], alert["data"]["comparison"]) == ("watch.regressed", comparison)
    assert api("GET watches/counter/checks/2/") == found
    assert [it["outcome"] for it in api.all("GET watches/counter/checks/", limit=1)] == ["regressed", "passed"]

    client = client_for(admin, "ada", Role.ADMIN)
    assert suspect["words"] in Page(client.get("/")).text
    page = Page(client.get(alert["data"]["path"]))
    assert "stand-in model" in page.text
    assert "shelf 1 holds 0 of item 0" in Page(client.get(page.links("/events/")[0])).text.replace("shelf 3", "shelf 1")
    assert "regressed in check 2" in api("POST agents/counter/versions/2/promote/", {"reason": "Now."}, 409)["detail"]

    desk.deploy(shelves=12)
    assert "Runaway tool shelf: a run has 12 (was 3) calls" in desk.watch("run", "counter", code=1)
    assert desk.current == 1

    assert "Give a reason" in Page(client.post("/watches/counter/3/accept/"), 400).text
    client.post("/watches/counter/3/accept/", {"reason": "There are more shelves."})
    assert "Runaway" not in Page(client.get("/")).text
    assert api("POST watches/counter/checks/", {}, 202)["version"] == 3
    checking.tick()
    assert api("GET watches/")[0]["latest"]["comparison"]["against"] == 3
    assert desk.current == 3


def test_a_runaway_tool_is_caught_though_the_policy_trims_it_and_no_reference_is_paid_for(desk):
    desk.deploy(rows=600, policy="structured")
    comparison = desk.check(code=1)["comparison"]
    assert comparison["now"]["cost_usd"]["p95"] < comparison["accepted"]["cost_usd"]["p95"] * 2
    assert "what shelf returns in a run rose from 2," in comparison["regressions"][-1]
    assert "shelf" in [suspect["name"] for suspect in comparison["suspects"]]
    assert set(Trial.objects.values_list("policy", flat=True)) == {"truncate", "structured"}


def test_a_timestamp_in_the_instructions_is_caught_and_named(desk, admin):
    desk.deploy(policy="tests.watching.clocked:Clocked")
    found = desk.check(code=1)
    suspect, difference = found["comparison"]["suspects"][0], found["broken_prefix"]
    assert (suspect["kind"], suspect["name"], difference["part"]) == ("prefix", "instructions", "instructions")
    assert difference["shared"].startswith("It is 20")
    assert difference["byte"] == len(difference["shared"])
    assert found["comparison"]["now"]["cache_hit_rate"]["p50"] == 0
    assert difference["shared"] not in json.dumps(list(WatchCheck.objects.values("samples", "comparison")))
    assert f"at byte {difference['byte']}: was: It is" in Page(client_for(admin, "al").get("/watches/counter/")).text

    raise_run(admin, suspect["run"], "restricted", "Stock levels.")
    page = Page(client_for(admin, "rex", Role.REVIEWER).get("/watches/counter/"))
    assert "Broken prefix" in page.text
    assert "It is 20" not in page.text


def test_a_timestamp_that_a_deploy_writes_is_caught_and_its_check_is_paid_for_once(desk):
    desk.deploy(top=f"Now: {datetime.now(UTC).isoformat()}\n")
    while WatchCheck.objects.filter(outcome="open"):
        checking.tick()
    found = desk.check(code=1)
    assert "Broken prefix. The instructions hold a timestamp at byte 5." in found["why"]
    assert (found["check"], WatchCheck.objects.count(), desk.current) == (2, 2, 1)
    desk.watch("accept", "counter", 2, "--reason", "It is built once a month.")
    desk.deploy(top=f"Now: {time.time():.0f}\n")
    assert desk.check()["check"] == 3


@pytest.mark.parametrize(
    ("text", "before", "byte"),
    [
        ("É 2026-12-25T21:45:21+00:00", "", 3),
        ("Built Fri Dec 25 21:45:21 UTC 2026", "", 10),
        ("Built Sat, 26 Dec 2026 01:45:21 +0400", "", 11),
        ("12/25/2026 9:45 PM", "", 0),
        ("build 1798235121000", "", 6),
        ("At 2020-01-01 10:05.", "At 2020-01-01 10:00.", 3),
        ("Write times as 2026-07-14T10:00:00Z.", "", None),
        ("Close by 2026-12-25, and never after 17:00. Account 4400123456.", "", None),
        ("Since 2026-12-25 10:00 be brief.", "Since 2026-12-25 10:00 be kind.", None),
    ],
)
def test_a_stamp_is_a_time_of_the_deploy_or_all_that_has_changed(text, before, byte):
    stamp = find_stamp(text, datetime(2026, 12, 25, 21, 45, tzinfo=UTC), before)
    assert (stamp and stamp.byte) == byte


def test_an_unchanged_version_passes_whatever_the_prices_and_a_cheap_failure_does_not(desk, admin):
    first = desk.check()
    assert first["accepted_at"]
    save_price(admin, "deepseek-flash", "", ("0.06", "3", "12"))
    again = desk.check("--again")["comparison"]
    assert again["now"] == again["accepted"]
    assert again["now"]["cost_usd"]["p95"] == pytest.approx(10 * first["comparison"]["now"]["cost_usd"]["p95"])

    desk.deploy(rows=31)
    assert (desk.check()["comparison"]["against"], desk.current) == (1, 2)
    desk.deploy(shelves=0, say="no")
    assert desk.check(code=1)["why"] == "The pass rate fell from 100% to 0%; 10 points are allowed."
    save_price(admin, "deepseek-v4-pro", "", ("0.6", "30", "120"))
    desk.deploy(model="deepseek-v4-pro")
    assert [it["kind"] for it in desk.check(code=1)["comparison"]["suspects"]] == ["model"]


def test_only_a_pass_an_override_or_going_back_changes_the_version(desk, admin):
    assert "v2 is staged" in desk.run(rows=31)
    assert (desk.current, WatchCheck.objects.count()) == (1, 1)
    with pytest.raises(Conflict, match="v2 has not been checked"):
        versions.promote(admin, "counter", 2, "Now.")
    desk.deploy(rows=32)
    client = client_for(admin, "ada", Role.ADMIN)
    refused = Page(client.post("/agents/counter/versions/3/promote/", {"reason": "A hot fix."}), 409)
    assert refused.all("input", id="override", value="A hot fix.")
    client.post("/agents/counter/versions/3/promote/", {"reason": "A hot fix.", "override": ""})
    assert audit.entries(admin, "watch").filter(action="watch.overridden").get().reason == "A hot fix."
    # An older number is no way round for a version that was never current.
    with pytest.raises(Conflict, match="v2 has not been checked"):
        versions.promote(admin, "counter", 2, "Back.")

    desk.deploy(rows=33)
    assert versions.revert(admin, "counter", "It broke.")[0].number == 1
    # v4 passes, and must not undo the revert that came after its deploy.
    assert (desk.check("--version", 4)["outcome"], desk.current) == ("passed", 1)
    versions.promote(admin, "counter", 4, "It passed.")
    WatchCheck.objects.filter(version__number=1).delete()
    assert versions.promote(admin, "counter", 1, "Back.")[1]


def test_a_check_that_cannot_finish_or_be_compared_neither_passes_nor_regresses(desk, admin, lab, monkeypatch):
    desk.check()
    desk.deploy(rows=31)
    # As if the accepted result had been a real model's.
    WatchCheck.objects.update(stand_in=False)
    assert (desk.check(code=4)["comparison"]["accepted"], desk.current) == (None, 1)

    desk.tasks.write_text(TASKS.replace("Count the stock", "Count it all"))
    desk.watch("set", desk.tasks)
    with pytest.raises(Conflict, match="had other tasks"):
        managing.accept(admin, "counter", 1)
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-wrong-0123456789")
    found = desk.check(code=3)
    assert (found["outcome"], desk.current) == ("unfinished", 1)
    assert "key" in found["why"]
    with pytest.raises(Conflict, match="has not run every task"):
        managing.accept(admin, "counter", found["check"])
    assert "no watch on" in desk.watch("run", "other", code=3)

    desk.tasks.write_text(TASKS.replace('"answer_contains", text', '"never_called", tool'))
    with pytest.raises(BadInput, match="has no tool"):
        desk.watch("set", desk.tasks)
    assert desk.watch("remove", "counter", "--json")["removed"]
    assert desk.deploy(rows=31)["current"] == 2
