"""What holds for the whole API: errors, paging, keys, rates, ranges and the stream."""

import json
import random

import httpx2
import pytest

from access import audit
from access.models import Role
from access.tokens import revoke_token
from agentops.api import idempotency
from runs import actions
from runs.models import KeptAnswer, Run
from runs.retention.text_erasure import erase_text
from tests.support.agents import call, filler
from tests.support.serving import serving
from tests.web.site import Page, chat, client_for, stored_evidence


@pytest.mark.parametrize(
    ("operation", "body", "query", "status", "words"),
    [
        ("GET runs", None, {}, 404, "ends in a slash"),
        ("POST nothing/", None, {}, 404, "no such path"),
        ("PUT runs/", None, {}, 405, "not allowed"),
        ("GET runs/", None, {"limit": "0"}, 400, "limit"),
        ("GET runs/", None, {"staus": "failed"}, 400, "unknown field `staus`"),
        ("GET runs/", None, {"cursor": "x"}, 400, "cursor"),
        ("GET runs/", None, {"agent": "a\0"}, 400, "NUL"),
        ("GET runs/run_none/", None, {}, 404, "no run"),
        ("POST runs/", b"{", {}, 400, "truncated"),
        ("POST runs/", b'{"agent": "a", "goal": "g", "inputs": {"a": ' + b"[" * 100_000, {}, 400, "body"),
        ("POST runs/", {"agent": "a"}, {}, 400, "missing required field `goal`"),
        ("POST runs/", b" " * 3_000_000, {}, 413, "at most"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_every_error_has_one_form_and_names_its_cause(api, operation, body, query, status, words):
    problem = api(operation, body, status, **query)
    assert (set(problem), problem["status"]) == ({"status", "code", "title", "detail"}, status)
    assert words in problem["detail"]


def test_pages_miss_nothing_and_repeat_nothing_while_the_list_grows(admin, api):
    runs = [chat(admin, result=str(number)).uid for number in range(5)]
    first = api("GET runs/", limit=2)
    chat(admin, result="later")
    rest = api("GET runs/", cursor=first["next"], limit=3)
    assert ([run["id"] for run in first["items"] + rest["items"]], rest["next"]) == (runs[::-1], None)
    events = api.all(f"GET runs/{runs[0]}/events/", limit=3)
    assert [event["seq"] for event in events] == list(range(1, api(f"GET runs/{runs[0]}/")["last_event"] + 1))


def test_a_write_with_a_key_happens_once(lab, api, api_for):
    lab.start()
    start, key = {"agent": "clerk", "goal": "Go.", "inputs": {"world": "w"}}, {"Idempotency-Key": "order 17"}
    assert "goal is empty" in api("POST runs/", start | {"goal": ""}, 400, key)["detail"]
    first, again = (api.raw("POST runs/", start, key) for _ in range(2))
    assert (again.status_code, again.content, again["Idempotent-Replayed"]) == (201, first.content, "true")
    assert api("POST runs/", start | {"goal": "Other."}, 422, key)["code"] == "idempotency_key_reused"
    assert api_for()("POST runs/", start, 201, key)["id"] != first.json()["id"]

    # As after a kill between the run's commit and the answer's.
    KeptAnswer.objects.update(status=0, body="")
    assert api.raw("POST runs/", start, key)["Retry-After"] == "1"
    KeptAnswer.objects.update(at_ms=KeptAnswer.objects.first().at_ms - idempotency.KEPT_MS // 2)
    assert (api("POST runs/", start, 201, key)["id"], Run.objects.count()) == (first.json()["id"], 3)


def test_a_kept_answer_loses_erased_text(lab, admin, api):
    lab.start()
    api("POST holds/", {"agent": "clerk", "reason": "Quillfeather rang"}, headers={"Idempotency-Key": "k"})
    erase_text(admin, "Quillfeather", "Asked.")
    assert json.loads(KeptAnswer.objects.get().body)[0]["reason"] == "▮▮▮▮ rang"


def test_a_token_over_its_rate_is_told_when_to_come_back_and_others_go_on(api, api_for, settings):
    settings.AGENTOPS_API_REQUESTS_A_MINUTE = 2
    # Five, as a new minute may begin among them.
    refused = [response for _ in range(5) if (response := api.raw("GET me/")).status_code != 200]
    assert (refused[0].status_code, refused[0].json()["code"]) == (429, "rate_limited")
    assert 1 <= int(refused[0]["Retry-After"]) <= 60
    assert api_for()("GET me/")["role"] == "operator"


def test_a_range_gives_those_bytes(admin, api):
    content = b"Quillfeather" + random.Random(1).randbytes(300_000)
    at, size = f"GET evidence/{stored_evidence(admin, content)}/", len(content)

    def get(wanted, **more):
        response = api.raw(at, headers={"Range": f"bytes={wanted}", **more})
        return response.status_code, b"".join(response), response.get("Content-Range")

    assert get("131000-131099") == (206, content[131000:131100], f"bytes 131000-131099/{size}")
    assert (get("-10")[1], get("299990-")[1], get("0-999999")[1]) == (content[-10:], content[299990:], content)
    assert [get(wanted)[::2] for wanted in (f"{size}-", "-0")] == [(416, f"bytes */{size}")] * 2
    assert {get(passed_over)[:2] for passed_over in ("5-1", "0-1,3-4", "-")} == {(200, content)}
    tag = api.raw(at)["ETag"]
    assert get("0-1", **{"If-Range": tag})[0] == 206
    erase_text(admin, "Quillfeather", "Asked.")
    assert (get("0-1", **{"If-Range": tag})[0], api(f"{at}about/")["erasure"]["whole"]) == (200, False)


def test_labels_hold_and_reads_are_logged(lab, admin, api, api_for):
    run = lab.run(call("look", what="Quillfeather"), tools={"look": 'label = "restricted"'})
    ref, operator = lab.events(run, "tool_result")[0].evidence, api_for()
    assert "restricted" in operator(f"GET evidence/{ref}/", status=403)["detail"]
    prompt = operator.raw(f"GET runs/{run.uid}/steps/2/prompt/")
    assert (b"amount=" in prompt.content, prompt["AgentOps-Exact"]) == (False, "false")
    assert (
        operator("GET search/", q="amount Quillfeather row")["items"],
        operator(f"GET runs/{run.uid}/")["answer"][:9],
    ) == (
        [],
        "[withheld",
    )
    operator(f"POST runs/{run.uid}/messages/", {"text": "Tell me."}, 403)
    assert b"amount=" in b"".join(api.raw(f"GET evidence/{ref}/"))
    assert audit.entries(admin).filter(action="evidence.read").get().reason == ref


def follow(url, token, run, **headers):
    asking = {"Authorization": f"Bearer {token}", **headers}
    with httpx2.stream("GET", f"{url}/api/v1/runs/{run.uid}/events/stream/", headers=asking, timeout=30) as response:
        assert response.headers["content-type"] == "text/event-stream"
        yield from filter(None, response.iter_lines())


def test_the_stream_is_live_resumes_without_a_gap_and_ends_with_the_run_or_the_token(lab, admin, api):
    run, ids = lab.start(*filler(3), tables="[limits]\nsteps = 1"), []
    with serving() as url:
        for line in follow(url, api.token, run):
            ids += [int(line[4:])] if line.startswith("id: ") else []
            if line == f"id: {run.head_seq}":
                lab.in_thread(lambda: lab.go_on(run))
            if '"halted"' in line:
                break
        lab.join_threads()
        lab.in_thread(lambda: lab.resume(run, steps=9))
        lines = list(follow(url, api.token, run, **{"Last-Event-ID": str(ids[-1])}))
        ids += [int(line[4:]) for line in lines if line.startswith("id: ")]
        assert ids == list(range(1, lab.fresh(run).head_seq + 1))
        assert (lines[-2], json.loads(lines[-1][6:])["status"]) == ("event: end", "completed")

        waiting = follow(url, api.token, actions.pause(admin, lab.start().uid))
        next(waiting)
        revoke_token(admin, api("GET me/")["token"])
        assert "event: end" not in list(waiting)


def test_the_reference_page_lists_each_operation_with_its_fields(admin, client):
    page = Page(client_for(admin, "rita", Role.REVIEWER).get("/api/"))
    assert "POST runs/{run}/pause/ Pause a run" in page.text
    assert "goal string required" in page.text
    assert client.get("/api/v1/openapi.json").json()["openapi"] == "3.1.0"
