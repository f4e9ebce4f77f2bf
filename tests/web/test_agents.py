import json

import pytest

from runs.agents.folder import read_folder
from runs.agents.versions import deploy
from runs.models import Run
from tests.support.agents import RULE, write_agent
from tests.web.site import PHASES, Page

INPUTS = """
[inputs.items]
type = "integer"
[inputs.day]
type = "date"
[inputs.dry]
type = "boolean"
default = true
[inputs.goal]
type = "string"
choices = ["eu", "us"]
"""
FORM = {"goal": "One.\r\nTwo.", "endpoint": "default", "input.world": "w", "input.day": "2026-07-01"}
FORM |= {"input.items": "3", "input.dry": "false", "input.goal": "us"}


def deploy_clerk(lab, **agent):
    deploy(lab.actor, read_folder(write_agent(lab.folder, **agent)))


def test_an_agent_shows_its_definition_files_and_differences(lab, read):
    lab.start()
    lab.start(tables="[limits]\nsteps = 7")
    deploy_clerk(lab, tables=INPUTS)
    page = read("/agents/clerk/versions/2/")
    for told in (
        RULE,
        "You keep the books.",
        "Pays an invoice. source tools.py:pay once",
        "7 steps",
        "not current",
        "tools.py",
    ):
        assert told in page.text
    assert "items integer required" in read("/agents/clerk/").text
    changes = read("/agents/clerk/compare/", old=2, new=1)
    assert '<code class="removed">-steps = 7</code>' in changes.html
    assert len(changes.all("section")) == 1
    assert "No file differs" in read("/agents/clerk/compare/", old=3, new=3).text


@pytest.mark.parametrize("name", ["a/b", "..", "50% ~2F?#", "审计"])
def test_any_name_has_an_address(lab, read, name):
    deploy_clerk(lab, top=f"name = '{name}'")
    assert read(read("/agents/").link(**{"class": "cover"})).text.startswith(f"{name} v1")


def test_starting_a_run_with_typed_inputs(lab, operator, read):
    deploy_clerk(lab, tables=INPUTS)
    page = read("/agents/clerk/start/")
    assert page.all("input", name="input.items", type="number")
    assert page.all("input", name="input.day", type="date")
    assert page.all("option", value="true", selected=None)
    assert page.all("input", value="default", checked=None)

    refused = Page(operator.post("/agents/clerk/start/", FORM | {"input.items": "3.5"}), 400)
    assert "must be a whole number" in refused.text
    assert refused.all("input", name="input.day", value="2026-07-01")
    assert "Two.</textarea>" in refused.html

    response = operator.post("/agents/clerk/start/", FORM)
    run = Run.objects.latest("pk")
    assert response.url == f"/runs/{run.uid}/"
    state = lab.state(run)
    assert lab.text(state.goal.ref) == "One.\nTwo."
    typed = {"world": "w", "items": 3, "day": "2026-07-01", "dry": False, "goal": "us"}
    assert json.loads(lab.text(state.inputs.ref)) == typed


def test_without_a_key_the_form_offers_the_stand_in(lab, read, monkeypatch):
    lab.start()
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    monkeypatch.delenv("DEEPSEEK_BASE_URL")
    page = read("/agents/clerk/start/")
    assert page.all("input", value="default", disabled=None)
    assert page.all("input", value="stand-in", checked=None)


def test_the_page_shows_guides_phases_context_settings_and_tool_traits(lab, read):
    lab.folder.mkdir()
    (lab.folder / "refunds.md").write_text("Ask first.")
    guide = '[guides.refunds]\nfile = "refunds.md"\ndescription = "How to refund"\n'
    tools = {
        "pay": 'key = ["invoice"]\nunique = "agent"\ngrounded = ["invoice"]',
        "look": 'polls = true\nshow = ["$.total"]',
    }
    lab.start(tables=f"[context]\nrules_tokens = 300\nwhole_result_tokens = 900\n{guide}{PHASES}", tools=tools)
    text = read("/agents/clerk/").text
    for told in (
        "refunds How to refund Ask first.",
        "1. read look 2. settle look, write, pay",
        "Slot for rules 300 tokens Results whole up to 900 tokens",
        "key Calls with the same invoice are one call unique Across all of the agent's runs grounded invoice",
        "polls Asking again and again is not a loop show A trimmed result keeps $.total",
    ):
        assert told in text
