"""From a search to a highlighted range, and from a selection back to the same bytes."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.agents import wait_until
from tests.support.browser import needs_chromium
from tests.web.site import exchange

pytestmark = [pytest.mark.browser, needs_chromium]

CITED = {"csv": 'é😀\r\nsaid ""no"" 张', "json": '\\ud83d\\ude00\\nsaid \\"no\\" 张'}
RESULTS = {
    "csv": "\ufeffid,name,note\r\n" + "1,Zoë,x\r\n" * 500 + f'2,张伟,"ü {CITED["csv"]}伟"\r\n' + "3,Zoë,x\r\n" * 90,
    "json": '{"a": [' + '"ü",' * 500 + f'{{"note": "ü {CITED["json"]}伟"}}]}}',
}
SELECT_THE_MARKS = """marks => {
  const last = marks.at(-1);
  getSelection().setBaseAndExtent(marks[0], 0, last, last.childNodes.length);
}"""


def test_a_hit_opens_at_its_range_and_a_selection_gives_the_same_bytes_in_every_view(page, install):
    turns = [turn for name, result in RESULTS.items() for turn in exchange(result, tool=name, id=name)]
    (install.folder / "chat.json").write_text(json.dumps(turns))
    install.run("import", "chat.json")
    server = install.serve()
    page.goto(server.link)
    last = "SELECT 1 FROM evidence_indexprogress WHERE blob_key > (SELECT max(id) FROM evidence_blob)"
    wait_until(lambda: install.query(last))
    for name, views in (("csv", ("table", "text", "hex")), ("json", ("json", "text"))):
        page.goto(f"{server.url}/search/?q=张伟")
        page.locator("li", has=page.locator(f"b:text-is('{name}')")).locator(".snippet").click()
        expect(page.locator("mark")).to_have_text("张伟")
        expect(page.locator("mark")).to_be_in_viewport()
        start = RESULTS[name].encode().index(cited := CITED[name].encode())
        for view in views:
            address = f"?view={view}&range={start}-{start + len(cited)}"
            page.goto(page.url.split("?")[0] + address)
            expect(page.locator("mark").first).to_be_in_viewport()
            if view == "table":
                expect(page.locator("thead th").last).to_be_in_viewport()
            page.locator("mark").evaluate_all(SELECT_THE_MARKS)
            expect(page.get_by_role("link", name="Highlight", exact=True)).to_have_attribute("href", address)
