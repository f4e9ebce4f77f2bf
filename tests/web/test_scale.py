"""Large runs and results against tiny ones. With -s it prints times; TEST_PAGE_SCALE sets the events and runs."""

import os
import time

from django.db import connection
from django.test.utils import CaptureQueriesContext
from msgspec.structs import replace

from evidence import reading
from runs.models import Run
from runs.record import events as e
from runs.record.journal import Journal
from runs.record.reading import stored
from runs.views.survey import survey
from tests.web.site import chat, compacted_run, exchange, imported, stored_evidence

SCALE = int(os.environ.get("TEST_PAGE_SCALE") or 3000)
MAX_HTML_BYTES = 200_000


def measure(client, path):
    times = []
    for _ in range(9 if "TEST_PAGE_SCALE" in os.environ else 1):
        with CaptureQueriesContext(connection) as queries:
            began = time.perf_counter()
            response = client.get(path)
            times.append(time.perf_counter() - began)
    assert response.status_code == 200, path
    assert len(response.content) < MAX_HTML_BYTES, path
    return len(queries), min(times) * 1000, len(response.content)


def compare(client, small, large):
    for run in Run.objects.all():
        survey(run, most=run.head_seq)
    for name, path in small.items():
        (few, quick, _), (many, slow, size) = measure(client, path), measure(client, large[name])
        print(f"{name:20} {quick:6.1f} ms  {slow:6.1f} ms  {many:3} queries  {size // 1000:4} KB")
        assert many == few <= 26, name


def pages_of(run):
    at = f"/runs/{run.uid}/"
    # By kind, not by distance from the reply: a trimmed result has its preview before it.
    step = stored(run).filter(step=run.steps - 1)
    kinds = {"reply": "model_reply", "call": "tool_call", "result": "tool_result"}
    events = {name: f"{at}events/{step.get(kind=kind).seq}/" for name, kind in kinds.items()}
    views = {
        "prompt": f"{at}steps/{run.steps}/prompt/",
        "context": f"{at}context/",
        "filter": f"{at}?kind=calls&tool=look",
        "phases": f"{at}?view=phases&open=1",
        "strip": f"{at}strip/",
        "table": f"{at}context/?view=table",
    }
    return {"run": f"{at}?from=999999999", **events, **views}


def pages_of_our_own(run):
    compaction = stored(run, e.EpochStarted).order_by("seq")[1]
    at = f"/runs/{run.uid}/"
    return pages_of(run) | {"compaction": f"{at}events/{compaction.seq}/", "memory": f"{at}memory/"}


def chat_of(admin, steps):
    turns = [turn for step in range(steps) for turn in exchange(f"result {step}", id=f"c{step}")]
    return imported(admin, {"role": "user", "content": "Go."}, *turns)


def test_a_long_run_takes_the_queries_of_a_short_one(admin, operator):
    compare(operator, pages_of(chat_of(admin, 20)), pages_of(chat_of(admin, SCALE // 3)))


def test_a_long_run_of_our_own_takes_the_queries_of_a_short_one(lab, operator):
    short, long = compacted_run(lab), compacted_run(lab)
    cycle = [event for event in lab.events(long) if event.kind in ("model_reply", "tool_call", "tool_result", "epoch")]
    journal = Journal.reopened(long)
    texts = {event.evidence: lab.text(event.evidence)[:2000] for event in cycle if event.evidence}
    with journal.commit() as state:
        while state.seq < SCALE:
            for event in cycle:
                payload = event.payload
                if isinstance(payload, e.ModelReplied):
                    payload = replace(payload, epoch=state.epoch)
                if isinstance(payload, e.ToolResult):
                    payload = replace(payload, fingerprint=state.seq, repeats=None)
                journal.append(payload, journal.prepare(texts[event.evidence]) if event.evidence else None)
    compare(operator, pages_of_our_own(short), pages_of_our_own(journal.run))


def test_many_runs_take_the_queries_of_a_few(admin, operator):
    paths = {"home": "/", "runs": "/runs/", "by status": "/runs/?status=failed", "by agent": "/runs/?agent=a0"}
    paths |= {"rare model": "/runs/?stand_in=yes", "old dates": "/runs/?until=1970-01-01"}
    like = {"workspace": admin.workspace, "title_ref": chat(admin).title_ref, "head_hash": b""}

    def add(numbers):
        statuses = ["failed", "running", "waiting", *["completed"] * 7]
        Run.objects.bulk_create(
            Run(
                uid=f"run_{n}",
                status=statuses[n % 10],
                agent_name=f"a{n % 9}",
                stand_in=n < 50,
                created_ms=n // 50 * 10**8,
                **like,
            )
            for n in numbers
        )

    add(range(500))
    before = {name: measure(operator, path) for name, path in paths.items()}
    add(range(500, SCALE))
    for name, path in paths.items():
        many, slow, size = measure(operator, path)
        print(f"{name:20} {before[name][1]:6.1f} ms  {slow:6.1f} ms  {many:3} queries  {size // 1000:4} KB")
        assert many == before[name][0] <= 20, name


def test_a_20_mb_line_is_read_a_few_frames_at_a_time(admin, operator, monkeypatch):
    def pages(content):
        ref = stored_evidence(admin, content)
        at = f"/evidence/{ref}/"
        middle = len(content) // 2
        result = f"/runs/{Run.objects.latest('pk').uid}/events/2/"
        return {
            "start": at,
            "range": f"{at}?range={middle}-{middle + 9}",
            "end": f"{at}?before={len(content)}",
            "inspector": result,
        }

    small, large = pages(os.urandom(500).hex()), pages(os.urandom(10_000_000).hex())
    compare(operator, small, large)
    frames, decompress = [], reading.decompress
    monkeypatch.setattr(reading, "decompress", lambda frame: frames.append(frame) or decompress(frame))
    for path in large.values():
        frames.clear()
        operator.get(path)
        assert 0 < len(frames) <= 10


def test_text_that_swells_when_escaped_keeps_pages_small(admin, operator):
    swelling = '"<&\u202e' * 8000
    turns = [turn for n in range(25) for turn in exchange(swelling, swelling, arguments=swelling, id=f"c{n}")]
    run = imported(admin, {"role": "user", "content": swelling}, *turns, {"role": "assistant", "content": swelling})
    refs = [stored_evidence(admin, content) for content in (swelling * 9, ('"' * 60 + "\n") * 5000)]
    for path in [*pages_of(run).values(), *(f"/evidence/{ref}/?range=0-99999" for ref in refs)]:
        assert measure(operator, path)[2] < MAX_HTML_BYTES
