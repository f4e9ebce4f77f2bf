import json

import pytest

from compaction.memory import Bytes, Pager, Unanswerable
from compaction.tokens import estimate

PAGER = Pager(300, estimate)
LINES = Bytes("".join(f"line {n}\n" for n in range(1, 2001)).encode())
ORDERS = Bytes(
    json.dumps({"orders": [{"id": n, "odd key": [n]} for n in range(400)]}).replace("399,", "0.10,").encode()
)


def body(source, **arguments):
    return PAGER.read_evidence("ev_x", source, arguments).decode().partition("\n")[2]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [("7", "line 7\n"), ("7-8", "line 7\nline 8\n"), ("1999-", "line 1999\nline 2000\n"), ("2000-9999", "line 2000\n")],
)
def test_evidence_is_read_by_lines(lines, expected):
    assert body(LINES, lines=lines) == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("$.orders[3].id", "3"),
        ("orders[-1].id", "0.10"),
        ("orders[1:3].id", "[1,2]"),
        ('orders[5]["odd key"][*]', "[5]"),
    ],
)
def test_evidence_is_read_by_json_path(path, expected):
    assert body(ORDERS, path=path) == expected


@pytest.mark.parametrize(("source", "arguments"), [(LINES, {"lines": "100-900"}), (ORDERS, {"path": "orders"})])
def test_a_range_or_a_path_too_large_for_a_page_goes_on_at_its_offset(source, arguments):
    header, _, first = PAGER.read_evidence("ev_x", source, arguments).decode().partition("\n")
    second = body(source, **arguments, offset=int(header.rstrip("]").split()[-1]))

    whole = Pager(10**6, estimate).read_evidence("ev_x", source, arguments).decode().partition("\n")[2]
    assert second
    assert whole.startswith(first + second)


@pytest.mark.parametrize(
    ("source", "arguments", "why"),
    [
        (LINES, {"lines": "last"}, "like"),
        (LINES, {"lines": "9000"}, "no such lines"),
        (LINES, {"path": "a"}, "not JSON"),
        (ORDERS, {"path": "orders[900]"}, "nothing at that path"),
        (ORDERS, {"path": "orders[?(@.id)]"}, "cannot be read from"),
    ],
)
def test_what_cannot_be_read_is_explained(source, arguments, why):
    with pytest.raises(Unanswerable, match=why):
        PAGER.read_evidence("ev_x", source, arguments)


def test_a_search_finds_sources_with_every_word_and_pages_on():
    sources = [
        (f"step {n}", f"ev_{n}", Bytes(f"intro\n发票 INV-{n} is {'late' if n % 2 else 'paid'}\nend".encode()))
        for n in range(30)
    ]

    first = PAGER.search("LATE 发票", sources).decode().splitlines()
    assert first[:2] == ["[matches; go on with skip=8]", "step 1 ev_1 offset 6: 发票 INV-1 is late"]
    assert "ev_17 " in PAGER.search("LATE 发票", sources, skip=8).decode().splitlines()[1]
    assert PAGER.search("LATE 发票", sources, skip=8).startswith(b"[matches; no more]")
    assert PAGER.search("late paid", sources) == b"[No matches]"
