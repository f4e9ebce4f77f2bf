"""Getting about a long run by keyboard."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import needs_chromium
from tests.web.site import exchange

pytestmark = [pytest.mark.browser, needs_chromium]


def test_keys_lead_through_the_strip_pages_filters_notes_and_search(page, install, tmp_path):
    turns = [turn for n in range(400) for turn in exchange(f"got{n}", tool="pay" if n % 99 else "look", id=f"c{n}")]
    (tmp_path / "chat.json").write_text(json.dumps([{"role": "user", "content": "Go."}, *turns]))
    (run,) = install.json("import", tmp_path / "chat.json")
    page.goto(f"{install.serve().link.partition('?')[0]}?next=/runs/{run['id']}/")
    press, inspector = page.keyboard.press, page.locator("#inspector")

    # The page itself read only the first thousand events.
    expect(page.locator("#strip-says")).to_have_text("1,205 events")
    press("?")
    expect(page.get_by_role("dialog", name="Keys")).to_be_visible()
    press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()

    page.locator("#rows a").last.click()
    expect(inspector).to_contain_text("got18")
    press("j")
    expect(page).to_have_url(re.compile("/events/61/$"))
    expect(inspector.get_by_role("heading", level=2)).to_have_text("Step 20")
    press("n")
    page.keyboard.type("Look just here.")
    page.get_by_role("button", name="Add the note").click()
    expect(page.locator('[data-seq="61"]')).to_contain_text("Look just here.")
    page.wait_for_load_state()

    for key in ("s", "Shift+ArrowRight", "Enter"):
        press(key)
    expect(inspector).to_contain_text("Note on event 61")
    page.wait_for_load_state()

    press("f")
    page.get_by_label("Tool", exact=True).select_option("look")
    page.get_by_role("button", name="Apply the filter").click()
    expect(page.locator("#rows li")).to_have_count(5)
    page.wait_for_load_state()
    for result in ("got0", "got99"):
        press("j")
        expect(inspector).to_contain_text(result)
    expect(page).to_have_url(re.compile(r"/events/\d+/\?tool=look$"))

    press("/")
    page.keyboard.type("got377\n")
    expect(page).to_have_url(re.compile(rf"/search/\?run={run['id']}&q=got377$"))
