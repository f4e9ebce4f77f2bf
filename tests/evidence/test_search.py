import json
import random
import threading

import pytest
from click.testing import CliRunner
from django.db import connection, connections

from access.actors import Actor
from access.errors import BadInput, NotFound
from access.models import Role, Workspace
from access.transactions import write_transaction
from agentops.cli.searching import search as command
from evidence import writing
from evidence.frames import FRAME_BYTES
from evidence.models import Blob, Evidence
from evidence.reading import open_evidence
from evidence.search import indexing, postings
from evidence.search.matching import Matcher
from evidence.search.terms import Query
from runs import searching
from runs.operating.forking import fork
from runs.operating.rollback import roll_back
from runs.searching import search
from tests.support.agents import call
from tests.web.site import Page, chat, client_for, exchange, imported, stored_evidence

TEXT = (
    "Paid INV-2026-0042 for USD1,240.50 at 2026-07-01T09:00 in src/app/main.py, see foo_bar.\n"
    "trace=3fa9c1d07be24455aa01 "
    '七月净收入留存率下降。 İSTANBUL ÉCOLE ΟΔΟΣ 😀 a AND (b* OR "c") 100%\' ValueError C:\\new\n'
    '\x1b[31mREFUSED\x1b[0m {"text": "one\\ntwo \\u5ba2\\u6237 \\"x\\" D:\\\\tmp"}'
)
# Each query, and the bytes that it finds if they are not the query's own.
FOUND = {
    **dict.fromkeys(
        ["1,240.50", "2026-07-01", "src/app/main.py", "main.py", "foo_bar", "率", "收入", "净收入留存", "😀"]
    ),
    **dict.fromkeys(['AND (b* OR "c")', "100%'", "C:\\new", "two", "(b*", "%'"]),
    "inv-2026-0042": "INV-2026-0042",
    "istanbul   école οδος": "İSTANBUL ÉCOLE ΟΔΟΣ",
    "3FA9C1D07BE24455AA01": "3fa9c1d07be24455aa01",
    "refused": "REFUSED",
    "one two": "one\\ntwo",
    '客户 "x"': '\\u5ba2\\u6237 \\"x\\"',
    "d:\\tmp": "D:\\\\tmp",
}
ABSENT = [
    "3fa9c1",
    "INV-2026-004",
    "INV-0042",
    "1,240.5",
    "foo bar",
    "入收",
    "Error",
    "pa*",
    "Paid OR x",
    "\1",
    "\ud800",
    "%%",
]


def found(actor, text, *run, **options):
    spans = [hit.span for hit in search(actor, text, *run, **options).hits]
    return [open_evidence(actor, span.ref).read(span.start, span.end).decode() for span in spans]


def candidates(actor, text):
    return Matcher(actor.workspace, Query(text)).few_blobs(100)


@pytest.mark.parametrize("indexed", [False, True])
def test_text_is_found_as_typed_at_its_exact_bytes(admin, indexed):
    stored_evidence(admin, b"\xff\0 " + TEXT.encode())
    if indexed:
        indexing.catch_up()
        assert candidates(admin, "absent") == []
    assert {text: found(admin, text) for text in FOUND} == {text: [own or text] for text, own in FOUND.items()}
    assert [text for text in ABSENT if found(admin, text)] == []
    assert found(admin, "error", inside_words=True) == ["Error"]
    assert found(admin, "nv-2026-004", inside_words=True) == ["NV-2026-004"]
    assert found(admin, "3fa9c1d", inside_words=True) == ["3fa9c1d"]
    for text in (" ", "x" * 201):
        with pytest.raises(BadInput):
            search(admin, text)


def test_a_large_result_is_searched_whole_and_across_frames_by_reading_little(admin):
    content = bytearray(b"filler words " * 110_000)
    content[9 * FRAME_BYTES - 9 : 9 * FRAME_BYTES + 9] = " 跨越 the edge  ".encode()
    content[3 * FRAME_BYTES - 4 : 3 * FRAME_BYTES + 4] = b" preFIX "
    content[5 * FRAME_BYTES - 3 : 5 * FRAME_BYTES + 6] = "😀next ".encode()
    original = open_evidence(admin, stored_evidence(admin, bytes(content) + b"last"))
    # Before, during and after its indexing.
    while True:
        assert [found(admin, text) for text in ("跨越 the edge", "last", "fix")] == [["跨越 the edge"], ["last"], []]
        assert found(admin, "next") == ["next"]
        if not indexing.index_batch():
            break
    matcher = Matcher(admin.workspace, Query("last"))
    assert matcher.first_match(original)
    assert matcher.bytes_read <= FRAME_BYTES


@pytest.mark.parametrize(("few", "newest", "texts"), [(400, 600, 5000), (3, 7, 5000), (3, 7, 5)])
def test_every_plan_pages_through_the_same_hits_newest_first(admin, monkeypatch, few, newest, texts):
    for name, value in (("_FEW", few), ("_NEWEST_EVENTS", newest), ("MAX_TEXTS", texts), ("_NEWEST_RUNS", 1)):
        monkeypatch.setattr(searching, name, value)
    chance, expected = random.Random(1), []
    for number in range(3):
        results = [chance.choice(["red fox", f"red fox {number} {n}", "fox red"]) for n in range(12)]
        run = imported(admin, *(turn for n, result in enumerate(results) for turn in exchange(result, id=f"c{n}")))
        expected += [(run.uid, step) for step, result in enumerate(results, 1) if "red fox" in result]
        if number == 1:
            indexing.catch_up()
    for run_id in ("", expected[0][0]):
        hits, before = [], ""
        while (page := search(admin, "red fox", run_id, before=before, limit=4)).more:
            hits, before = hits + page.hits, page.more
        steps = [(hit.run.uid, hit.event.step) for hit in hits + page.hits if hit.event.kind == "tool_result"]
        assert steps == [place for place in reversed(expected) if run_id in ("", place[0])]


def test_a_fork_has_what_it_inherited_and_a_rollback_hides_nothing(lab, admin):
    run = lab.run(call("look", what="early"), call("look", what="late"), call("look", what="last"))
    forked = fork(admin, run.uid, step=1, reason="Try again.")
    roll_back(admin, run.uid, step=1, reason="Mistaken.")
    indexing.catch_up()
    assert {(hit.run.uid, hit.inherited) for hit in search(admin, "early", forked.uid).hits} >= {(forked.uid, True)}
    assert found(admin, "late", forked.uid) == []
    assert {"Reply", "Arguments", "Result"} <= {hit.label for hit in search(admin, "late", run.uid).hits}
    assert found(admin, "mistaken", run.uid) == ["Mistaken"]


def test_another_workspace_sees_nothing(admin):
    other = Actor(Workspace.objects.create(slug="other", name="Other"), Role.ADMIN, "cli")
    run = chat(admin, "our secret!")
    assert found(other, "secret") == found(other, "!") == []
    indexing.catch_up()
    assert candidates(other, "secret") == []
    with pytest.raises(NotFound):
        search(other, "secret", run.uid)


def test_the_index_holds_no_text_and_lets_go_of_a_blob(admin):
    kept, gone = (stored_evidence(admin, text) for text in ("zebra kept", "zebra " * 30_000 + "quagga"))
    indexing.catch_up()
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM evidence_terms{'_data' * (connection.vendor == 'sqlite')}")
        assert "ebra" not in repr(cursor.fetchall())
    blob = Evidence.objects.get(ref=gone).blob
    with write_transaction():
        indexing.remove(blob)
        indexing.remove(blob)
        Evidence.objects.filter(ref=gone).update(blob=None, salt=None)
        blob.delete()
    postings.purge()
    assert candidates(admin, "quagga") == []
    assert len(candidates(admin, "zebra")) == 1
    assert [hit.span.ref for hit in search(admin, "zebra").hits] == [kept]


def test_a_batch_that_dies_or_is_overtaken_leaves_nothing_behind(admin, monkeypatch):
    indexing.clear()
    stored_evidence(admin, "zebra")
    add, batch = postings.add, indexing._batch
    with monkeypatch.context() as patch:
        patch.setattr(postings, "add", lambda entries: add(entries) or 1 / 0)
        with pytest.raises(ZeroDivisionError):
            indexing.index_batch()
    assert indexing.unindexed_from() == 0

    def overtaken(*arguments):
        monkeypatch.undo()
        prepared = batch(*arguments)
        indexing.catch_up()
        return prepared

    monkeypatch.setattr(indexing, "_batch", overtaken)
    assert not indexing.index_batch()
    assert len(candidates(admin, "zebra")) == 1


def test_a_blob_that_commits_late_is_not_passed_over(admin):
    if connection.vendor == "sqlite":
        pytest.skip("SQLite commits in the order of its keys")
    inserted, go_on = threading.Event(), threading.Event()

    def slow_writer():
        with write_transaction(), connections["default"].cursor() as cursor:
            writing.insert(cursor, admin.workspace, [writing.prepare(admin.workspace, "tortoise")])
            inserted.set()
            go_on.wait(10)
        connections.close_all()

    (thread := threading.Thread(target=slow_writer)).start()
    inserted.wait(10)
    stored_evidence(admin, "hare")
    indexing.catch_up()
    go_on.set()
    thread.join()
    indexing.catch_up()
    assert len(candidates(admin, "tortoise")) == len(candidates(admin, "hare")) == 1


def test_damage_is_reported_and_a_repair_is_found(admin):
    ref = stored_evidence(admin, "zebra")
    blobs = Blob.objects.filter(pk=Evidence.objects.get(ref=ref).blob_id)
    frames = bytes(blobs.get().frames)
    blobs.update(frames=b"junk")
    indexing.catch_up()
    assert search(admin, "zebra").damaged == [ref]
    blobs.update(frames=frames)
    assert found(admin, "zebra") == ["zebra"]


def test_the_page_and_the_command_lead_to_the_event_and_the_range(admin, monkeypatch):
    run, client = chat(admin, "é <script> owes 1,240.50"), client_for(admin, "rita", Role.REVIEWER)
    page = Page(client.get("/search/", {"q": "1,240.50", "run": run.uid}))
    assert "Step 1 · Result look" in page.text
    assert "<script> owes" not in page.html
    assert "<mark>1,240.50</mark>" in Page(client.get(page.links("/evidence/")[0])).html
    assert "owes" in Page(client.get(page.links("/events/")[0])).text
    assert "No matches" in Page(client.get("/search/?q=absent")).text
    assert "Start the search again" in Page(client.get("/search/?q=a&before=x"), 400).text
    monkeypatch.setattr(searching, "MAX_TEXTS", 1)
    page = Page(client.get("/search/?q=around"))
    assert "not finished" in page.text
    assert "No matches" not in page.text
    hits = json.loads(CliRunner().invoke(command, ["around", "--json"]).stdout)
    assert [(hit["run"], hit["kind"]) for hit in hits][-1] == (run.uid, "run_created")
