"""The model's endpoint misbehaves."""

import json
import socket
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from agentops.demo.standin import Answer
from compaction.prices import Usage, read_usage
from evidence.reading import originals
from runs.engine.foreground import drive_until_stopped
from tests.support.agents import call


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("429", "rate_limited"),
        ("500", "provider_error"),
        ("503", "provider_error"),
        ("blank-body", "broken_stream"),
        ("error-body", "provider_error"),
        ("error-event", "provider_error"),
        ("no-finish", "broken_stream"),
        ("cut-mid-call", "broken_stream"),
        ("insufficient-resource", "provider_error"),
        ("leaked-markup", "leaked_markup"),
        ("reasoning-only", "empty_reply"),
        ("keep-alive", "deadline"),
        ("silence", "deadline"),
    ],
)
def test_a_passing_fault_is_recorded_and_retried_and_nothing_half_received_runs(lab, fault, cause):
    lab.model.inject(fault)
    run = lab.run(call("pay", invoice="A"), top="model_timeout_seconds = 2" if cause == "deadline" else "")

    assert run.status == "completed"
    assert [event.payload.cause for event in lab.events(run, "model_fault")] == [cause]
    assert [event.payload.retries for event in lab.events(run, "model_reply")] == [1, 0]
    assert lab.marks("pay") == ["A"]
    assert lab.model.requests[0].body == lab.model.requests[1].body


def test_a_failed_try_that_was_billed_is_counted(lab):
    lab.model.inject("leaked-markup", "separate-usage-chunk")
    run = lab.run()

    billed = sum((read_usage(exchange.usage) for exchange in lab.model.requests), Usage())
    assert len(lab.model.requests) == 2
    assert (lab.state(run).usage, run.estimated) == (billed, False)


def test_waits_grow_and_retry_after_is_obeyed(lab, settings):
    settings.AGENTOPS_BACKOFF_SECONDS = 0.05
    lab.model.inject("503", "503", "503", "429-retry-after")
    run = lab.run()

    faults = lab.events(run, "model_fault")
    waits = [event.payload.retry_at_ms - event.at_ms for event in faults]
    assert waits[0] < waits[1] < waits[2] < 300
    assert waits[3] > 900
    assert lab.events(run, "model_reply")[0].at_ms >= faults[-1].payload.retry_at_ms


@pytest.mark.parametrize(
    ("faults", "cause", "words"),
    [
        (["401"], "bad_key", "Check DEEPSEEK_API_KEY"),
        (["402"], "no_balance", "Insufficient Balance"),
        (["moderation"], "moderation", "Content Exists Risk"),
        (["503"] * 7, "provider_error", "Tried 7 times"),
        (["reasoning-only"] * 3, "empty_reply", "Tried 3 times"),
    ],
)
def test_a_lasting_fault_stops_the_run_with_its_cause_and_it_can_be_resumed(lab, faults, cause, words):
    lab.model.inject(*faults)
    run = lab.run(call("pay", invoice="A"))

    assert (run.status, run.cause, len(lab.model.requests)) == ("failed", cause, len(faults))
    assert words in lab.why(run)
    assert lab.resume(run).status == "completed"


def test_an_unreachable_endpoint_is_named_without_its_password(lab, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("DEEPSEEK_BASE_URL", f"http://user:hunter2@{address}")
        run = lab.run()

    assert run.cause == "unreachable"
    assert f"http://{address} cannot be reached" in lab.why(run)
    assert "hunter2" not in lab.why(run)
    monkeypatch.setenv("DEEPSEEK_BASE_URL", lab.model.url)
    assert lab.resume(run).status == "completed"


def test_a_worker_without_a_key_stops_the_run_and_says_so(lab, monkeypatch):
    run = lab.start()
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    monkeypatch.delenv("DEEPSEEK_BASE_URL")

    assert drive_until_stopped(run).cause == "no_endpoint"
    assert "DEEPSEEK_API_KEY is not set" in lab.why(run)


def test_a_key_that_the_server_echoes_stays_out_of_the_record(lab):
    run = lab.start()

    def echo(request):
        raise RuntimeError(f"bad header {lab.model.api_key}")

    lab.brain = echo
    drive_until_stopped(run)

    texts = b"".join(o.read() for o in originals(run.workspace, [e.evidence or "" for e in lab.events(run)]).values())
    assert b"bad header [the API key]" in texts
    assert lab.model.api_key.encode() not in texts


def test_a_reply_cut_at_the_output_limit_is_discarded_and_the_agent_is_told(lab):
    run = lab.start()
    cut = Answer(calls=[call("pay", invoice="A")], finish="length")
    lab.brain = lambda request: Answer("Done.") if "output limit" in request["messages"][-1]["content"] else cut

    assert drive_until_stopped(run).status == "completed"
    assert lab.marks("pay") == []


def test_a_reply_without_usage_is_priced_as_an_estimate(lab):
    lab.model.inject("no-usage")
    run = lab.run()

    assert run.estimated
    assert run.input_tokens > 0
    assert run.cost_usd > 0


def test_an_unknown_model_is_refused_with_the_providers_words(lab):
    run = lab.run(top='model = "deepseek-flush"')

    assert (run.cause, len(lab.model.requests)) == ("request_refused", 1)
    assert "but you passed deepseek-flush" in lab.why(run)


def test_a_model_without_a_price_is_unpriced_and_not_free(lab, monkeypatch):
    monkeypatch.setattr("runs.money.prices.PriceList.entry", lambda *_: None)

    assert lab.run().cost_usd is None


def test_an_overflow_compacts_harder_once_and_a_second_halts(lab):
    def overflow_next(request):
        lab.model.inject("overflow")
        return call("look", what="last")

    run = lab.run(*[call("look", what=f"t{n}", lines=40) for n in range(8)], overflow_next)

    refused = next(exchange.body for exchange in lab.model.requests if exchange.status == 400)
    assert run.status == "completed"
    assert [event.payload.cause for event in lab.events(run, "epoch")] == ["start", "overflow"]
    assert len(lab.step_requests()[-1]) < 0.7 * len(refused)
    assert json.loads(lab.step_requests()[-1])["tools"] == json.loads(refused)["tools"]

    lab.model.inject(*["overflow"] * 3)
    assert lab.run().status == "halted"


def test_a_stream_that_breaks_is_priced_as_an_estimate_and_counts_towards_the_limit(lab):
    lab.model.inject(*["no-finish"] * 6)
    run = lab.run(tables="[limits]\ncost_usd = 0.0002")

    assert (run.status, run.cause, run.estimated) == ("halted", "cost_limit", True)
    assert len(lab.model.requests) < 6


def test_a_web_page_in_place_of_the_api_is_named(lab, monkeypatch):
    class Website(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<h1>Welcome</h1>")

    with HTTPServer(("127.0.0.1", 0), Website) as server:
        lab.in_thread(server.serve_forever)
        monkeypatch.setenv("DEEPSEEK_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        run = lab.run()
        server.shutdown()

    assert f"{server.server_port} answered with a web page" in lab.why(run)
