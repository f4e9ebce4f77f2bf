import json
import re

import pytest
from django.http import HttpResponse
from django.test import Client

from access.models import User
from evidence.models import Evidence
from runs.review import deliverables, findings
from tests.support.reporting import FIRST, ROWS, write
from tests.web.site import Page

HOSTILE = '<script>alert(1)</script> ![x](https://a.test/x.png) "><img src=x onerror=y> \x1b[31m\u202e'


def signed_in(actor):
    client = Client()
    client.force_login(User.objects.get(uid=actor.id))
    return client


@pytest.fixture
def fiona(desk):
    return signed_in(desk.finance)


@pytest.fixture
def remy(desk):
    return signed_in(desk.reviewer)


def assert_inert(page):
    for tag, attributes in page.elements:
        assert not [name for name in attributes if name == "style" or name.startswith("on")]
        if tag in ("script", "img", "link"):
            assert (attributes.get("src") or attributes["href"]).startswith("/static/")


def test_the_owner_decides_beside_the_source_rows_and_sees_both_claims_after_a_rejection(desk, fiona, remy):
    run = desk.start(desk.nrr(f"NRR fell to 96%, or 7%. {HOSTILE}"), desk.tickets(), tables="")
    at, seq = f"/runs/{run.uid}/review/", desk.book.findings[0].event.seq

    page = Page(fiona.get(at))
    assert_inert(page)
    for words in ("2 findings wait for your", "End ÷ Start × 100 = $3,936,000 ÷ $4,100,000 × 100", "End over start."):
        assert words in page.text
    assert "7% no source" in page.text
    assert re.search("<mark[^>]*>4100000</mark>", page.html)
    assert not re.search(r"token|JSON|event|ev_", page.text.replace("Your API tokens", ""), re.IGNORECASE)
    end = ROWS.encode().index(b"3936000")
    link = f"/evidence/{desk.rows}/?range={end}-{end + 7}&via={run.uid}:{seq}:nrr"
    assert page.link(**{"class": "sourced-number"}) == link
    assert "3936000" in Page(fiona.get(link)).text

    theirs = Page(remy.get(at))
    assert [article["id"] for article in theirs.all("article")] == ["F2", "F1"]
    assert "This is for the finance group to decide." in theirs.text
    assert not theirs.all("input", name="finding", value="F1")
    no = {"finding": "F1", "verdict": "reject", "reason": f"We hedge {HOSTILE}", "scope": "report"}
    assert "What you wrote was not saved We hedge" in Page(remy.post(at, no), 403).text

    refused = Page(fiona.post(at, no | {"source": "ev_aaaaaaaaaaaa"}), 404)
    assert refused.all("input", name="source", value="ev_aaaaaaaaaaaa")
    assert refused.all("input", value="report", checked=None)
    assert "We hedge <script>" in refused.text
    assert "You rejected F1." in Page(fiona.post(at, no, follow=True)).text
    right = {"finding": "F2", "verdict": "correct", "reason": "Spam", "correction": "400 came in."}
    assert "The agent had written: 412 tickets" in Page(remy.post(at, right, follow=True)).text
    assert {fiona.post(at, no | wrong).status_code for wrong in ({"verdict": "x"}, {"reason": "\0"})} == {400}

    exported = json.loads(b"".join(fiona.get(f"/runs/{run.uid}/checkpoint/download/")))
    assert exported["rejected_findings"][0]["rejected_by"] == "fiona"
    later = desk.start(desk.nrr("Exchange rates did it.", differs="Only the euro"), month="2026-08", tables="")
    page = Page(fiona.get(f"/runs/{later.uid}/review/"))
    assert_inert(page)
    for words in ("NRR fell to 96%", "Rejected by fiona, for 2026-07: We hedge", "it differs: Only the euro"):
        assert words in page.text


def test_a_link_to_a_finding_opens_the_page_that_holds_it(desk, fiona, monkeypatch):
    monkeypatch.setattr("agentops.web.pages.review.PAGE_FINDINGS", 1)
    at = f"/runs/{desk.start(desk.nrr(), desk.tickets(), tables='').uid}/review/"

    for query, shown in (({}, "F1"), ({"finding": "F2"}, "F2"), ({"page": 99}, "F2"), ({"finding": "x"}, "F1")):
        assert [article["id"] for article in Page(fiona.get(at, query)).all("article")] == [shown]


def test_comments_are_drafts_until_sent_and_the_next_version_says_what_became_of_them(desk, fiona, remy):
    run = desk.start(desk.nrr(), desk.tickets(), FIRST)
    at = f"/runs/{run.uid}/report/"
    page = Page(remy.get(at))
    assert "1 number has no source: 7%" in page.text
    assert "F1 waits for the finance group" in page.text

    opened = Page(remy.get(at + page.links("&on=")[-1].removesuffix("#composer")))
    comment = {"verb": "comment", "version": 1, "on": opened.all("input", name="on")[0]["value"]}
    assert "hidden" not in opened.all("form", id="composer")[0]
    assert "long " * 500 in Page(remy.post(at, comment | {"text": "long " * 9000}), 400).html
    for wrong in ({"on": "0-99999"}, {"on": "x"}, {"version": "9" * 30}, {"verb": "x"}):
        assert remy.post(at, comment | {"text": "Mine"} | wrong).status_code == 400
    remy.post(at, comment | {"text": f"From where? {HOSTILE}", "selected": "up 7%"})
    remy.post(at, comment | {"text": "Never mind"})
    remy.post(at, {"verb": "discard", "version": 1, "draft": deliverables.drafts(desk.reviewer, run).last().pk})
    assert "Send review with 1 comment" in Page(remy.get(at)).text
    assert "From where?" not in Page(fiona.get(at)).text

    assert "Being revised" in Page(remy.post(at, {"verb": "send", "version": 1}, follow=True)).text
    desk.then(write(1, "C1", Support="We had 412 tickets [F2]."))
    page = Page(fiona.get(at))
    assert_inert(page)
    assert re.search("What became of 1 comment remy .* up 7% From where.* Done in version 2 Changed.", page.text)
    assert "412 tickets<del>, up 7%</del> [F2]" in Page(fiona.get(f"{at}changes/")).html
    assert fiona.get(f"{at}changes/", {"old": 9}).status_code == 404

    findings.decide(desk.finance, run.uid, "F1", "reject", "No")
    page = Page(fiona.get(at))
    assert "F1 · rejected" in page.text
    assert not page.all("button", value="accept")


def test_a_stale_edit_is_kept_beside_what_changed(desk, fiona, remy):
    run = desk.start(desk.nrr(), desk.tickets(), FIRST)
    at, text = f"/runs/{run.uid}/report/edit/", desk.book.current.text
    assert "Saved as version 2" in Page(fiona.post(at, {"version": 1, "text": f"{text}Hers."}, follow=True)).text

    page = Page(remy.post(at, {"version": 1, "text": f"{text}His. </textarea>{HOSTILE}"}), 409)

    assert_inert(page)
    assert ("His. </textarea>" in page.text, "<ins>Hers.</ins>" in page.html) == (True, True)
    assert page.all("input", name="version", value="2")
    assert "F9 does not exist" in Page(remy.post(at, {"version": 2, "text": "[F9]"}), 400).text
    late = Page(fiona.post(f"/runs/{run.uid}/report/", {"verb": "accept", "version": 1, "text": "Fine"}), 409)
    assert (len(desk.book.versions), bool(late.all("input", value="Fine"))) == (2, True)


def test_an_accepted_report_is_frozen_listed_and_exported_as_one_file(desk, fiona):
    body = f"96% [F1] {HOSTILE}\n\n```chart\nbar {HOSTILE}\nEnd: $3,936,000 [F1]\n```"
    run = desk.start(desk.nrr(explanation=HOSTILE), write(0, Revenue=body, Caveats=f"Not closed. {HOSTILE}"))
    at = f"/runs/{run.uid}/report/"
    assert fiona.get(f"{at}download/").url == at

    page = Page(fiona.post(at, {"verb": "accept", "version": 1, "text": HOSTILE}, follow=True))
    findings.correct_definition(desk.finance, "clerk", "nrr", "Anew.", "Changed")

    assert_inert(page)
    assert ("Frozen with this version" in page.text, page.posts_to) == (True, set())
    assert "not saved Too late" in Page(fiona.post(at, {"verb": "send", "version": 1, "text": "Too late"}), 409).text
    assert "review, 2026-07 stand-in model Version 1, accepted by fiona" in Page(fiona.get("/reports/")).text
    download = fiona.get(f"{at}download/")
    assert "operating-review-2026-07.html" in download["Content-Disposition"]
    file = Page(HttpResponse(download))
    assert not [tag for tag, _ in file.elements if tag in ("script", "link", "img", "form", "use")]
    assert not re.search(r"url\(|@import", file.html)
    targets = {f"#{attributes['id']}" for _, attributes in file.elements if "id" in attributes}
    assert {"#F1", "#F1-nrr"} <= {link["href"] for link in file.all("a") if "rel" not in link} <= targets
    for words in (
        "A stand-in model wrote",
        "End over start.",
        "Accepted by fiona",
        "Not closed.",
        "3936000",
        desk.rows,
    ):
        assert words in file.text
    assert "Anew." not in file.text


def test_the_pages_outlast_erasures(desk, fiona):
    run = desk.start(desk.nrr(), desk.tickets(), FIRST)
    deliverables.accept(desk.finance, run.uid, 1)
    book, at = desk.book, f"/runs/{run.uid}/"
    frozen = desk.lab.events(run, "deliverable_accepted")[0].evidence

    for ref, page, words in (
        (desk.rows, "review/", "This source has been erased"),
        (book.findings[0].event.evidence, "report/", "96.0% no source"),
        (frozen, "report/", "What was frozen with it is erased"),
        (book.current.event.evidence, "report/", "[erased: "),
    ):
        Evidence.objects.filter(ref=ref).update(blob=None, salt=None)
        assert words in Page(fiona.get(at + page)).text
    assert [fiona.get(at + page).status_code for page in ("review/", "report/download/")] == [200, 409]


def test_correcting_a_definition_says_first_what_it_puts_out_of_date(desk, fiona, remy):
    run = desk.start(desk.nrr(), desk.tickets(), FIRST)
    at, typed = "/agents/clerk/metrics/?correct=nrr", {"base": 1, "text": f"Anew {HOSTILE}", "reason": "Trials"}

    page = Page(fiona.get(at))
    assert ("Sections to rewrite: Revenue " in page.text, "F1" in page.text, "F2" in page.text) == (True, True, False)
    assert not Page(remy.get("/agents/clerk/metrics/")).links("?correct")
    assert "Anew" in Page(remy.post(at, typed), 403).text
    assert "Anew" in Page(fiona.post(at, typed | {"reason": ""}), 400).text

    page = Page(fiona.post(at, typed, follow=True))
    assert_inert(page)
    assert re.search("Version 2 · corrected by fiona, just now : Trials 1 earlier version End over start", page.text)
    assert "Mine" in Page(fiona.post(at, typed | {"text": "Mine"}), 409).text
    assert "Net revenue retention has changed since" in Page(fiona.get(f"/runs/{run.uid}/review/")).text
    assert fiona.get("/agents/clerk/metrics/?correct=x").status_code == 404
