import pytest

from agentops.web.pages import lists
from tests.support.agents import call
from tests.web.site import Page, chat, client_for, event_page, exchange, imported, mindful_run

HOSTILE = (
    '<script>alert(1)</script><img src="https://example.invalid/a.png" onerror="x"> ![a](https://example.invalid/b.png)'
    " [b](javascript:alert(1)) \x1b[31mred \u202egnp.exe {{ 7|add:7 }} =SUM(A1)"
)
ABSURD = ["\0", "-1", "9" * 30, "9" * 5000, "1e9", "NaN", "٣", "1-", "'\""]


def assert_inert(page):
    assert not [
        found for found in page.all("script") + page.all("img") if not found.get("src", "").startswith("/static")
    ]
    assert not page.links("javascript:")
    assert not {"\x1b", "\u202e", "\0"} & set(page.html)


def test_hostile_text_stays_text_on_every_page(lab, read):
    run = lab.run(call("look", what=HOSTILE), goal=HOSTILE, top="description = '<script>x</script>'")
    turns = exchange(HOSTILE + "\0\ud800", said=HOSTILE, tool=HOSTILE, arguments=HOSTILE)
    last = {"role": "assistant", "content": HOSTILE, "reasoning_content": HOSTILE}
    other = imported(lab.actor, {"role": "user", "content": HOSTILE}, *turns, last, name='<img src="x">.json')
    paths = ["/", "/runs/", "/agents/", "/agents/clerk/"]
    for shown in (run, other):
        at = f"/runs/{shown.uid}/"
        assert "<script>alert(1)</script>" in read(at).text
        paths += [at, f"{at}steps/2/prompt/", f"{at}context/", f"{at}memory/"]
        for event in lab.events(shown):
            paths += [f"{at}events/{event.seq}/", *([f"/evidence/{event.evidence}/"] if event.evidence else [])]
    for path in paths:
        assert_inert(read(path))
    assert "␛[31mred <U+202E>gnp.exe" in read(f"/runs/{run.uid}/").text


def test_hostile_text_stays_text_in_memory_and_compactions(lab, operator, read):
    hostile = f"</textarea></title>{HOSTILE}"
    run = mindful_run(lab, note=hostile, milestone={"done": [hostile], "remaining": []}, summary=f"{hostile} 98765")
    at = f"/runs/{run.uid}/"
    for kind in ("message", "rule"):
        assert operator.post(f"{at}tell/", {"kind": kind, "text": hostile}).status_code == 302
    correct = event_page(run, lab.events(run, "summary")[0]) + "correct/"
    assert operator.post(correct, {"text": hostile}).status_code == 302
    assert_inert(Page(operator.post(f"{at}tell/", {"kind": "rule", "text": hostile * 40}), 400))
    assert "<script>alert(1)</script>" in read(f"{at}memory/").text
    for view in ("memory", "context", "compact"):
        assert_inert(read(f"{at}{view}/"))
    lab.resume(run, steps=14)
    for event in lab.events(run):
        if event.kind not in ("model_reply", "tool_call", "tool_result", "preview"):
            assert_inert(Page(operator.get(event_page(run, event), headers={"HX-Request": "true"})))
    assert_inert(read(at))


@pytest.mark.parametrize("text", ["a\0b\0", "ok \ud800", "\udfff\ud800 cut", "one\0two\0three\0"], ids=ascii)
def test_text_with_stray_bytes_is_not_called_binary(admin, read, text):
    assert "[binary]" not in read(f"/runs/{chat(admin, text).uid}/").text


def test_bytes_are_called_binary(lab, read):
    run = lab.run(call("raw", hex="89504e470d0a1a0a0000000d49484452"), call("raw", hex="fffe"))
    assert read(f"/runs/{run.uid}/").text.count("[binary]") == 2


def test_absurd_values_in_addresses_are_refused(lab, operator):
    run = lab.run(call("look", what="a"))
    at, ref = f"/runs/{run.uid}/", run.title_ref
    numbers = {
        at: ["from"],
        f"{at}events/1/": ["from", "fates"],
        f"{at}context/": ["from", "view"],
        f"{at}memory/": ["notes"],
        f"{at}compact/": ["fates"],
        f"{at}steps/": ["step"],
        f"{at}steps/1/prompt/": ["from"],
        f"/evidence/{ref}/": ["at", "before", "line", "range", "view"],
        "/agents/clerk/compare/": ["old", "new"],
        "/agents/clerk/start/": ["version"],
        "/runs/": ["before", "after", "since", "until", "status", "stand_in"],
    }
    paths = ["/runs/{}/", at + "events/{}/", at + "steps/{}/prompt/", "/evidence/{}/", "/agents/{}/"]
    for value in ABSURD:
        for path, parameters in numbers.items():
            for name in parameters:
                assert operator.get(path, {name: value}).status_code in (400, 404), (path, name, value)
        for path in paths:
            assert operator.get(path.format(value.replace("\0", "%00"))).status_code in (400, 404), (path, value)
    for path, parameters in numbers.items():
        for name in parameters:
            for value in ("0", "999999999"):
                assert operator.get(path, {name: value}).status_code < 500, (path, name, value)
    assert operator.get("/runs/", {"since": "0001-01-01", "until": "9999-12-31"}).status_code == 200
    assert operator.get(f"{at}events/1/prompt/").status_code == 404


def test_absurd_values_in_forms_are_refused(lab, operator, client):
    run = lab.run(call("look", what="a"), tables="[limits]\nsteps = 1")
    for value in [*set(ABSURD) - {"٣", "1e9"}, "1e999999999", "0"]:
        for name in ("steps", "tool_calls", "cost_usd", "budget_tokens"):
            assert operator.post(f"/runs/{run.uid}/resume/", {name: value}).status_code == 400, (name, value)
        assert operator.post(f"/runs/{run.uid}/settle/", {"started": value, "verdict": "failed"}).status_code == 400
        at = f"/runs/{run.uid}/"
        assert operator.post(f"{at}pin/", {"ref": run.title_ref, "start": value, "end": value}).status_code == 400
        assert operator.post(f"{at}pin/", {"ref": value}).status_code in (400, 404)
        assert operator.post(f"{at}events/1/restore/", {"item": value}).status_code == 400
        assert operator.post(f"{at}tell/", {"kind": value, "text": "Go."}).status_code == 400
        assert operator.post("/agents/clerk/start/", {"goal": "Go.", "endpoint": value}).status_code == 400
        assert client.post("/sign-in/", {"username": value, "password": value}).status_code == 400
    for verb in ("promote", "correct", "restore"):
        for seq, code in ((1, 400), (999_999_999, 404)):
            assert operator.post(f"{at}events/{seq}/{verb}/", {"text": "Go.", "item": 1}).status_code == code
    assert "Null characters" in Page(operator.post(f"/runs/{run.uid}/cancel/", {"reason": "a\0"}), 400).text
    assert operator.post("/agents/clerk/start/", {"goal": "a\0", "endpoint": "default"}).status_code == 400
    assert lab.fresh(run).head_seq == run.head_seq


@pytest.mark.parametrize(
    "arguments", ["[" * 50_000, '{"a":' * 900 + "1" + "}" * 900, '{"a": "\\ud800\\n"}', ""], ids=len
)
def test_any_arguments_can_be_shown(admin, read, arguments):
    run = chat(admin, arguments=arguments)
    for seq in range(1, run.head_seq + 1):
        assert f"event {seq}" in read(f"/runs/{run.uid}/events/{seq}/").text


def test_errors_of_ours_and_unknown_hosts_get_plain_pages(admin, monkeypatch):
    client = client_for(admin, "olive", raise_request_exception=False)
    assert "AGENTOPS_ALLOWED_HOSTS" in Page(client.get("/", headers={"host": "other.invalid"}), 400).text
    assert "no page at this address" in Page(client.get("/nowhere/"), 404).text
    monkeypatch.setattr(lists, "attention", lambda actor: 1 / 0)
    page = Page(client.get("/"), 500)
    assert "Something went wrong" in page.text
    assert "ZeroDivision" not in page.html
