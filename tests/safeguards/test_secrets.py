"""Secrets in real runs: what the record, the model and the tools each get."""

import json
import re

import pytest

from access.errors import BadInput, Denied
from access.labels import Label
from access.secrets.screening import PLACEHOLDER
from agentops.demo.standin import Answer
from evidence.models import Blob, Evidence
from evidence.reading import open_evidence
from evidence.scanning import scan
from runs import curating
from runs.agents.folder import read_folder
from runs.agents.versions import deploy
from runs.operating import holds
from runs.record.prompts import request_at_step
from runs.record.verify import verify_run
from runs.safeguards import changing, previewing
from runs.schedules import managing
from runs.schedules.plans import Plan
from tests.support.agents import call, last_result, write_agent
from tests.web.site import chat

AWS = "AKIA" + "Q7" * 8
JWT = f"eyJ{'a1' * 8}.eyJ{'b2' * 9}.{'c3' * 12}"


def returning(text):
    return call("raw", hex=text.encode().hex())


def stored():
    return b"\n".join(blob.content for blob in scan(Blob.objects.all())).decode(errors="replace")


def sent(lab):
    return b"".join(exchange.body for exchange in lab.model.requests).decode()


def rule(lab, *parts):
    changing.save_secret_rule(lab.actor, changing.secret_rule(lab.actor, *parts))


def test_a_secret_reaches_neither_the_record_nor_the_model_whoever_brings_it(lab):
    steps = [returning(f"id={AWS} end"), call("look", what=f"from the model {AWS}"), call("write", path="/srv/x")]
    run = lab.run(*steps, goal=f"Use {AWS}.")
    curating.say(lab.actor, run.uid, f"Or {AWS}")
    run = lab.go_on(run)
    imported = chat(lab.actor, result=f"key\n{AWS}", arguments=json.dumps({"key": AWS}))
    held = holds.place(lab.actor, f"{AWS} leaked", agent="clerk")
    schedule = managing.create(lab.actor, "daily", Plan("clerk", "@daily", f"Use {AWS}", inputs={"world": AWS}))

    assert AWS not in stored() + sent(lab) + held.reason + schedule.goal + schedule.inputs["world"]
    (placeholder,) = set(PLACEHOLDER.findall(stored()))
    assert lab.shown_results()[0] == f"id={placeholder} end"
    redactions = lab.events(run, "redacted")
    kinds = {event.seq: event.kind for event in lab.events(run)}
    assert [kinds[event.payload.event] for event in redactions] == [
        "run_created",
        "tool_result",
        "model_reply",
        "user_message",
    ]
    assert {(event.evidence, *event.payload.found) for event in redactions} == {(None, "aws-key")}
    assert (verify_run(run), verify_run(imported), request_at_step(run, 3).exact) == (None, None, True)


def test_an_effect_never_runs_with_a_placeholder_in_the_real_texts_place(lab):
    lab.run(returning(AWS), lambda request: call("write", path=last_result(request)), call("pay", invoice=AWS))
    assert (lab.marks("write"), lab.marks("pay")) == ([], [])
    assert all("stands for text that was taken out" in result for result in lab.shown_results()[1:])


def test_a_hidden_secret_is_kept_for_admins_and_no_look_up_gives_it_to_the_agent(lab, member):
    rule(lab, "iban", "hide", r"DE\d{8}")

    def kept():
        return Evidence.objects.get(label=Label.SECRET).ref

    run = lab.run(
        returning("pay DE12345678"), lambda _: call("read_evidence", ref=kept()), call("search", query="DE1234")
    )

    assert "12345678" not in sent(lab)
    assert (lab.text(kept()), lab.events(run, "redacted")[0].evidence, run.label) == ("pay DE12345678", kept(), 0)
    with pytest.raises(Denied, match="labelled secret"):
        open_evidence(member("olive"), kept())
    with pytest.raises(Exception, match="does not belong"):
        curating.pin(lab.actor, run.uid, kept())
    assert verify_run(run) is None


def test_a_page_token_that_is_exempt_makes_the_round_trip(lab):
    changing.set_exemption(lab.actor, "raw", "next")
    changing.set_exemption(lab.actor, "upsert", "name")
    page = returning(json.dumps({"next": JWT, "session": JWT}))
    lab.run(page, lambda request: call("upsert", name=json.loads(last_result(request))["next"]))
    assert lab.marks("upsert")[0].split()[0] == JWT
    assert PLACEHOLDER.fullmatch(json.loads(lab.shown_results()[0])["session"])


def test_an_error_keeps_its_traceback_apart_when_a_secret_in_it_changes_its_length(lab):
    rule(lab, "table", "redact", "Error: (?P<secret>no such table: [a-z]+)")
    run = lab.run(call("look", what="missing"))
    assert re.fullmatch(rf"Error: FileNotFoundError: {PLACEHOLDER.pattern}", lab.shown_results()[0])
    assert "Traceback" in lab.text(lab.events(run, "tool_result")[0].evidence)


def test_the_providers_key_is_redacted_although_every_rule_allows(lab):
    for name in ("api-key", "named-secret"):
        rule(lab, name, "allow")
    lab.run(returning(f"DEEPSEEK_API_KEY={lab.model.api_key}"), summary=Answer("x"))
    assert lab.model.api_key not in stored() + sent(lab)
    with pytest.raises(BadInput, match="always redacted"):
        rule(lab, "provider-key", "allow")


def test_a_rule_holds_from_the_next_step_of_a_run_that_is_under_way(lab):
    def add_rule(request):
        rule(lab, "customer", "redact", r"C-\d{4}")
        return returning("C-1234")

    lab.run(returning("C-9999"), add_rule)
    assert [PLACEHOLDER.sub("@@", result) for result in lab.shown_results()] == ["C-9999", "@@"]


def test_an_agent_with_a_secret_in_its_files_is_not_stored(lab):
    folder = write_agent(lab.folder)
    (folder / "instructions.md").write_text(f"Be brief.\nUse {AWS}.")
    with pytest.raises(BadInput, match=r"instructions.md, line 2, holds a secret \(aws-key\)"):
        deploy(lab.actor, read_folder(folder))
    assert not Blob.objects.exists()


def test_a_preview_shows_what_a_rule_would_match_and_changes_nothing(admin, monkeypatch):
    old, new = chat(admin, result="first C-1111 and C-2222"), chat(admin, result="none here")
    before = stored()
    found = previewing.preview(admin, changing.secret_rule(admin, "customer", "redact", r"C-\d{4}"))
    # The imported file holds them too.
    assert (found.matching, found.matches, found.partial, stored()) == (2, 4, False, before)
    assert (old.uid, "first", "C-1111") in [(one.run, one.before, one.match) for one in found.samples]
    assert changing.current(admin).secret_rules == ()

    monkeypatch.setattr(previewing, "MOST_TEXTS", 3)
    by_tool = previewing.preview(admin, changing.label_rule(admin, "looks", "restricted", tool="look"))
    assert (by_tool.texts, by_tool.partial, {one.run for one in by_tool.samples}) == (3, True, {new.uid})
