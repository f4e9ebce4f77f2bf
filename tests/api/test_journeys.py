"""What people do on the pages, done through the API."""

import json
from decimal import Decimal
from io import BytesIO

from access.models import Role
from runs.audit.bundle import open_bundle
from runs.models import Run
from tests.support.agents import REFUND, budget, call, filler
from tests.support.reporting import FIRST, Desk, write
from tests.support.transcripts import chat, user


def test_a_run_is_started_approved_rolled_back_forked_and_costed(lab, admin, api, api_for):
    tools = {"pay": 'approval = true\nundo = "refund"'}
    lab.start(*filler(8, 150), call("pay", invoice="A"), tools=tools, tables=REFUND + budget(4000))
    operator = api_for()
    uid = operator("POST runs/", {"agent": "clerk", "goal": "Pay.", "inputs": {"world": str(lab.world)}}, 201)["id"]
    at, run = f"runs/{uid}/", lab.go_on(Run.objects.get(uid=uid))

    (item,) = operator("GET inbox/", mine=True)["items"]
    assert b"".join(operator.raw(f"GET evidence/{item['evidence']}/")) == b'{"invoice": "A"}'
    operator(f"POST {at}rules/", {"text": "Be brief."})
    operator(f"POST {at}pins/", {"ref": lab.events(run, "tool_result")[0].evidence, "end": 20})
    operator(f"POST {at}requests/{item['request']}/approve/", {"arguments": {"invoice": "B", "amount": 2.5}})
    lab.go_on(run)
    shown = operator(f"GET {at}")
    assert (shown["status"], shown["answer"], lab.marks("pay")) == ("completed", "All done.", ["B"])
    assert [rule["text"] for rule in operator(f"GET {at}rules/")][-1] == "Be brief."
    prompt = operator.raw(f"GET {at}steps/10/prompt/")
    assert (prompt.content, prompt["AgentOps-Exact"]) == (lab.step_requests()[-1], "true")
    assert operator("GET effects/", q="paid")["items"][0]["run"] == uid
    assert operator(f"GET {at}drill/")["checkpoints"] == len(operator.all(f"GET {at}checkpoints/", limit=2))

    charges = operator.all(f"GET {at}costs/", limit=4)
    assert {charge["kind"] for charge in charges} == {"model_reply", "summary"}
    assert sum(Decimal(str(charge["cost_usd"])) for charge in charges) == lab.fresh(run).cost_usd
    fork = operator(f"POST {at}fork/", {"step": 8, "stub_effects": True}, 201)
    forked = lab.go_on(Run.objects.get(uid=fork["id"]))
    assert operator(f"GET {at}compare/{fork['id']}/")["first_difference"] == 9
    (spent,) = operator.all("GET costs/", by="agent", book="stand_in")
    assert (spent["runs"], Decimal(str(spent["cost_usd"]))) == (2, lab.fresh(run).cost_usd + forked.cost_usd)

    preview = operator(f"GET {at}rollback/", step=8)
    operator(f"POST {at}rollback/", {"step": 8, "undo": [preview["effects"][0]["id"]], "seen": preview["seen"]})
    assert (lab.go_on(run).status, lab.marks("refund")) == ("paused", ["B"])
    assert operator(f"GET {at}resume/", steps=99)["objective"] == "Pay."
    assert operator("POST stopped/resume/", {"runs": [uid, "run_none"]})[1]["refusal"].startswith("There is no run")
    assert operator(f"POST {at}cancel/")["status"] == "cancelled"
    assert "run.cancelled" in {entry["action"] for entry in api.all("GET audit/", limit=3)}


def test_a_report_is_reviewed_as_the_member_whose_token_it_is(lab, api_for):
    desk = Desk(lab)
    at = f"runs/{desk.start(desk.nrr(), desk.tickets(), FIRST).uid}/"
    finance, other = (api_for(Role.REVIEWER, member) for member in (desk.finance, desk.reviewer))
    other(f"POST {at}findings/F1/decide/", {"verdict": "accept"}, 403)
    decided = finance(f"POST {at}findings/F1/decide/", {"verdict": "accept"})
    assert (decided["decision"]["by"], decided["figures"][2]["value"]) == ("fiona", 96)
    source = decided["figures"][0]["source"]
    assert "F1" in str(other(f"GET evidence/{source['ref']}/trace/", start=source["start"], end=source["end"]))

    assert other(f"GET {at}deliverable/")["unsourced"] == ["7%"]
    other(
        f"POST {at}deliverable/review/", {"version": 1, "comments": [{"text": "Why?", "start": 0, "end": 10**6}]}, 400
    )
    other(f"POST {at}deliverable/review/", {"version": 1, "comments": [{"text": "Drop the 7%.", "end": 9}]})
    desk.then(write(1, "C1", Support="We had 412 tickets [F2]."))
    assert other(f"GET {at}deliverable/changes/")["changes"]
    text = other(f"GET {at}deliverable/")["text"]
    other(f"PUT {at}deliverable/", {"base": 1, "text": "Stale."}, 409)
    assert other(f"PUT {at}deliverable/", {"base": 2, "text": text + "\nThanks."})["version"] == 3
    assert finance(f"POST {at}deliverable/accept/", {"version": 3})["accepted"]
    assert b"Thanks." in b"".join(other.raw(f"GET {at}deliverable/export/"))
    assert len(other("GET reports/")["items"]) == 1


def test_a_transcript_is_imported_continued_and_bundled(lab, api):
    lab.start(call("look", what="ledger"))
    large = json.dumps([user("Count. " * 500_000), *chat()]).encode()
    first, again = (api("POST imports/", large, name="run.json")["items"][0] for _ in range(2))
    assert (first["created"], again["created"], again["run"]["id"]) == (True, False, first["run"]["id"])
    assert "run.json: " in api("POST imports/", b"{", 400, name="run.json")["detail"]

    run = api("POST imports/", chat())["items"][0]["run"]["id"]
    fork = api(f"POST runs/{run}/fork/", {"step": 1, "agent": "clerk", "inputs": {"world": str(lab.world)}}, 201)
    assert (fork["agent"], fork["origin"]) == ("clerk", run)
    bundle = b"".join(api.raw(f"GET runs/{run}/bundle/"))
    with open_bundle(BytesIO(bundle)) as opened:
        assert (opened.manifest.run, opened.check().lines) == (run, [])
    assert "it is an audit bundle" in api("POST imports/", bundle, 400)["detail"]


def test_an_admin_sets_policies_and_erases(lab, api):
    run = lab.run(call("look", what="Quillfeather"))
    assert api("POST secrets/rules/name/preview/", {"pattern": "Quill\\w+"})["matching"] == 3
    api("PUT labels/rules/looks/", {"label": "confidential", "tool": "look"})
    assert api("PATCH labels/read/", {"reviewers": "confidential"})["rules"][0]["name"] == "looks"
    assert api("POST retention/policies/all/preview/", {"days": 0})["going"]["all"]["runs"] == [run.uid]
    hold = api("POST retention/legal-holds/", {"run": run.uid, "reason": "Matter 7"}, 201)["id"]
    assert api("POST erasures/preview/", {"text": "Quillfeather"})["held"] == {hold: 3}
    api(f"POST retention/legal-holds/{hold}/release/", {"reason": "Settled."})
    erasure = api("POST erasures/", {"text": "Quillfeather", "reason": "Asked."}, 201)
    assert (erasure["texts"], api("GET erasures/")["items"]) == (3, [erasure])

    plan = {"agent": "clerk", "cron": "@daily", "goal": "Go.", "inputs": {"world": "w"}}
    api("POST schedules/", {"name": "daily", **plan}, 201)
    assert api("PUT schedules/daily/", plan | {"goal": "Go on.", "revision": 1})["goal"] == "Go on."
    started = api("POST schedules/daily/run/")
    assert (api("GET schedules/daily/starts/")["items"][0]["run"], api("DELETE schedules/daily/")["deleted"]) == (
        started["run"],
        True,
    )
