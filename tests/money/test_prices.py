import json
from datetime import datetime
from decimal import Decimal

import pytest

from access import audit
from access.actors import Actor
from access.errors import BadInput, Denied
from access.models import Role, Workspace
from compaction.prices import Price
from runs.agents.cautions import cautions
from runs.agents.folder import read_folder
from runs.ingest.importing import import_transcript
from runs.money import price_editing
from runs.money.price_editing import add_holiday, remove_price, save_price
from runs.money.prices import price_for, price_list
from tests.support.agents import call
from tests.web.site import Page

ONES, TWOS = ("1", "1", "1"), ("2", "2", "2")


def test_which_price_holds_when(admin):
    def miss(model, moment):
        price = price_for(admin.workspace, model, datetime.fromisoformat(f"{moment}Z"))
        return price and str(price.miss)

    save_price(admin, "deepseek-v4-flash", "2027-01-04 10:00+08:00", ONES)
    save_price(admin, "deepseek-flash", "2027-02-01", TWOS, ("0", "0.25", "0"))
    save_price(admin, "local/qwen", "2026-01-01", ("0", "$3.00", "0"))
    add_holiday(admin, "2027-01-05")

    moments = ["01-04T01:59:59", "01-04T02:00", "01-04T05:00", "01-05T02:00", "02-01T02:00", "02-01T12:00"]
    assert [miss("deepseek-flash", f"2027-{it}") for it in moments] == ["0.30", "1", "0.5", "0.5", "2", "0.25"]
    assert [miss("local/qwen", f"{it}T12:00") for it in ("2025-12-31", "2027-01-04")] == [None, "3"]
    assert price_list(admin.workspace).models() == ["deepseek-flash", "deepseek-v4-pro", "local/qwen"]
    assert "local/qwen" not in price_list(Workspace.objects.create(slug="other")).models()
    remove_price(admin, "deepseek-flash", "2027-01-04 02:00 UTC")
    assert miss("deepseek-flash", "2027-01-04T02:00") == "0.30"


def test_bad_entries_are_refused_by_name_and_change_nothing(admin, monkeypatch):
    for given, why in [
        (("two words", "", ONES), "model's name"),
        (("m", "tomorrow", ONES), "Give the moment"),
        (("m", "0001-01-01T00:00+08:00", ONES), "Give the moment"),
        (("m", "", ("", "1", "1")), "cached input is missing"),
        (("m", "", ONES, "third"), "half, same"),
        *((("m", "", ("1", bad, "1")), "fresh input is an amount") for bad in ("-1", "NaN", "1e99", "0,5", "1e-7")),
    ]:
        with pytest.raises(BadInput, match=why):
            save_price(admin, *given)
    with pytest.raises(Denied):
        save_price(Actor(admin.workspace, Role.OPERATOR, "cli"), "m", "", ONES)
    assert (admin.workspace.money, audit.entries(admin, "price").count()) == ("{}", 0)

    monkeypatch.setattr(price_editing, "MOST_PRICES", 1)
    save_price(admin, "m", "2027-01-01", ONES)
    save_price(admin, "m", "2027-01-01", TWOS)
    with pytest.raises(BadInput, match="can have 1 prices"):
        save_price(admin, "m", "2027-01-02", ONES)


def test_a_run_under_way_takes_a_new_price_and_keeps_the_old_for_what_is_recorded(lab, admin, clock):
    def reprice(request):
        save_price(Actor(Workspace.objects.get(), Role.ADMIN, "cli"), "deepseek-flash", "2026-01-01", ONES)
        return call("look", what="b")

    run = lab.run(call("look", what="a"), reprice, call("look", what="c"))
    remove_price(admin, "deepseek-flash", "")

    replies = [event.payload for event in lab.events(run, "model_reply")]
    assert [str(reply.price.miss) for reply in replies] == ["0.30", "0.30", "1", "1"]
    assert lab.fresh(run).cost_usd == sum(reply.price.cost(reply.usage) for reply in replies)


def test_a_model_is_unpriced_until_it_is_given_a_price(lab, admin):
    def imported(goal):
        reply = {"role": "assistant", "content": "Hi", "model": "acme/big", "usage": {"prompt_tokens": 1000}}
        return import_transcript(admin, "a.json", json.dumps([{"role": "user", "content": goal}, reply]).encode()).run

    before = imported("one")
    lab.start(top='model = "acme/big"')
    assert "has no price" in next(cautions(admin.workspace, read_folder(lab.folder)))

    save_price(admin, "acme/big", "", TWOS)

    assert not list(cautions(admin.workspace, read_folder(lab.folder)))
    assert (lab.fresh(before).cost_usd, imported("two").cost_usd) == (None, Decimal("0.002"))


def test_page_command_and_api_edit_the_same_list(admin, browser, api, agentops, clock):
    form = {"verb": "save", "form": "price", "model": "acme", "since": "2027-01-01", "hit": "0.1", "output": "4"}
    refused = Page(browser.post("/admin/prices/", form | {"miss": "lots"}), 400)
    assert (refused.all("input", name="miss")[0]["value"], "fresh input is an amount" in refused.text) == ("lots", True)
    cheap = {"miss": "2", "off_hit": "0", "off_miss": "1.5", "off_output": "3"}
    page = Page(browser.post("/admin/prices/", form | cheap, follow=True))
    assert "acme $0.10 / $2.00 / $4.00 In force since 2027-01-01 00:00 UTC · Off-peak: $0.00 / $1.50" in page.text
    correcting = Page(browser.get("/admin/prices/" + page.links("model=acme")[0]))
    assert correcting.all("input", name="off_miss")[0]["value"] == "1.5"

    agentops("prices set acme --since 2027-01-01 --hit 1 --miss 2 --output 3 --off-peak 1/1/1")
    assert price_list(admin.workspace).off_peak("acme", datetime.fromisoformat("2027-01-02T00:00Z")) == Price(1, 1, 1)
    listed = api("PUT prices/", {"model": "acme", "hit": 2, "miss": 2, "output": 0.1, "off_peak": "half"})
    assert [(it["off_peak"]["output"], it["in_force"]) for it in listed["prices"][:2]] == [(0.05, True), (1, False)]
    assert "has 2 prices" in agentops("prices remove acme", 1)
    api("DELETE prices/", model="acme", since=listed["prices"][0]["since"])
    browser.post("/admin/prices/", {"verb": "remove", "model": "acme", "since": "2027-01-01 00:00"})

    assert "It is peak now" in agentops("prices")
    assert api("PUT prices/holidays/2027-01-04/")["is_peak"] is False
    api("DELETE prices/holidays/2027-01-01/", status=404)
    assert agentops("prices holiday 2027-01-04 --remove --json") == api("GET prices/")
    assert [entry.action for entry in audit.entries(admin, "price", "holiday")][::-1] == [
        *("price.added", "price.corrected", "price.added", "price.removed", "price.removed"),
        *("holiday.added", "holiday.removed"),
    ]
    soon = api("PUT prices/", {"model": "acme", "since": " Now", "hit": 1, "miss": 1, "output": 1})["prices"][0]
    assert (soon["model"], soon["in_force"]) == ("acme", True)
