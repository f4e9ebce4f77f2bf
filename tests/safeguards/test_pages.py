"""The admin's forms for labels and secrets, filled in as a person would."""

import pytest

from access import audit
from access.models import Role
from runs.safeguards import changing
from tests.web.site import Page, chat, client_for
from tests.web.test_bad_input import HOSTILE, assert_inert


@pytest.fixture
def send(admin):
    ada = client_for(admin, "ada", Role.ADMIN)

    def post(page, verb, status=200, **form):
        response = ada.post(f"/admin/{page}/", {"verb": verb, **form}, follow=True)
        admin.workspace.refresh_from_db()
        return Page(response, status)

    return post


def test_a_pattern_is_previewed_saved_changed_and_removed_and_never_logged(admin, send):
    chat(admin, result=f"{HOSTILE} C-1234")
    rule = {"form": "rule", "name": "Customer", "pattern": r"C-\d{4}", "action": "hide"}
    previewed = send("secrets", "preview", **rule)
    assert_inert(previewed)
    assert "customer would match 2 of" in previewed.text
    assert previewed.all("input", name="pattern")[0]["value"] == rule["pattern"]

    send("secrets", "save", **rule)
    send("secrets", "save", name="customer", action="redact")
    assert [(one.action, one.pattern) for one in changing.current(admin).secret_rules] == [("redact", rule["pattern"])]
    assert "next of orders" in send("secrets", "exempt", tool="orders", field="next").text
    send("secrets", "unexempt", tool="orders", field="next")
    send("secrets", "remove", name="customer")
    assert (changing.current(admin).secret_rules, changing.current(admin).exemptions) == ((), ())
    logged = [entry.subject for entry in audit.entries(admin, "secret_rule")]
    assert logged == ["customer", "customer: redact", "customer: hide"]


def test_clearances_and_label_rules_are_saved(lab, admin, send):
    run = lab.run()
    send("labels", "clearances", reviewers="confidential", operators="restricted", agents="confidential")
    send("labels", "agent", agent="clerk", label="internal")
    send("labels", "second-person", always="on")
    page = send("labels", "save", name="pay", label="restricted", tool="pay")
    now = changing.current(admin)
    assert (now.reviewers_read, now.operators_read, now.agents_read, now.agent_reads) == (1, 2, 1, (("clerk", 0),))
    assert now.second_person
    assert "What pay returns in any run" in page.text
    assert "are now confidential" in send("labels", "raise", run=run.uid, label="confidential", reason="HR").text


@pytest.mark.parametrize(
    ("page", "verb", "form", "why"),
    [
        (
            "labels",
            "clearances",
            {"reviewers": "secret", "operators": "internal", "agents": "internal"},
            "cannot read less",
        ),
        (
            "labels",
            "clearances",
            {"reviewers": "internal", "operators": "internal", "agents": "secret"},
            "No agent reads",
        ),
        ("labels", "save", {"name": "x", "label": "restricted"}, "Say what the rule is for"),
        ("labels", "save", {"name": "x", "label": "top\0", "tool": "t"}, "is not a label"),
        ("secrets", "save", {"name": "a b", "action": "redact", "pattern": "x"}, "A name has"),
        ("secrets", "save", {"name": "x", "action": "redact", "pattern": "(x"}, "cannot be read"),
        ("secrets", "save", {"name": "jwt", "action": "redact", "pattern": "x"}, "built-in detector"),
        ("secrets", "remove", {"name": "jwt"}, "built in"),
        ("secrets", "exempt", {"tool": "t", "field": "a|b"}, "one JSON field"),
        ("retention", "save", {"name": "x", "days": "-1"}, "whole number"),
        ("retention", "hold", {"scope": "workspace", "reason": " "}, "Give a reason"),
        ("erasures", "find", {"text": "ab"}, "4 to 500"),
        ("erasures", "erase-whole", {"what": "run_x", "reason": "r"}, "Tick the box"),
        ("erasures", "nothing", {}, "not one of this page's"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(admin, send, page, verb, form, why):
    before = audit.entries(admin).count()
    assert why in send(page, verb, 400, **form).text
    assert audit.entries(admin).count() == before
