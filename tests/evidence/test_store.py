import random

import pytest
from django.db import connection
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from access.actors import Actor
from access.errors import NotFound
from access.models import Role, Workspace
from access.transactions import write_transaction
from evidence import frames, writing
from evidence.models import Blob
from evidence.reading import Damaged, open_evidence
from evidence.storage import blob_name

FRAME = frames.FRAME_BYTES


def store(actor, content):
    draft = writing.prepare(actor.workspace, content)
    with write_transaction(), connection.cursor() as cursor:
        writing.insert(cursor, actor.workspace, [draft])
    return open_evidence(actor, draft.ref)


@pytest.mark.parametrize(
    "content",
    [b"", b"a\0b", b"\xff\xfe", b"x" * FRAME, b"x" * (FRAME + 1), random.Random(1).randbytes(3 * FRAME + 5)],
    ids=len,
)
def test_any_bytes_come_back_exactly(admin, content):
    assert store(admin, content).read() == content


def test_text_keeps_its_lone_surrogates(admin):
    assert store(admin, "a\ud800b").read().decode(errors="surrogatepass") == "a\ud800b"


def test_content_is_stored_once_in_a_workspace_and_not_shared_with_another(admin):
    stranger = Actor(Workspace.objects.create(slug="other", name="Other"), Role.ADMIN, "u_other")
    first, second, foreign = (store(actor, b"same").evidence for actor in (admin, admin, stranger))

    assert (first.ref, first.salt) != (second.ref, second.salt)
    assert first.blob_id == second.blob_id != foreign.blob_id
    assert len(set(Blob.objects.values_list("digest", flat=True))) == 2
    for ref in (foreign.ref, "ev_\0", ""):
        with pytest.raises(NotFound):
            open_evidence(admin, ref)


def test_ranges_lines_and_matches_agree_with_the_bytes_across_frames(admin):
    rng = random.Random(2)
    content = b"\n".join(rng.randbytes(rng.randrange(200)).hex().encode() for _ in range(2500))
    original = store(admin, content)
    near_a_boundary = st.builds(lambda frame, by: max(frame * FRAME + by, 0), st.integers(0, 3), st.integers(-300, 300))

    @settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    @given(near_a_boundary, st.integers(1, 400))
    def check(start, size):
        assert original.read(start, start + size) == content[start : start + size]
        line = content.count(b"\n", 0, start) + 1
        assert original.line_at(start) == line
        assert original.offset_of_line(line) == content.rfind(b"\n", 0, start) + 1
        needle = content[start : start + size]
        assert original.find(needle.upper(), start // 2) == content.find(needle, start // 2)

    check()
    assert original.find(b"absent") is None


def test_a_range_unpacks_only_its_own_frames(admin, monkeypatch):
    original = store(admin, random.Random(3).randbytes(20 * FRAME))
    unpacked = []
    monkeypatch.setattr("evidence.reading.decompress", lambda frame: unpacked.append(1) or frames.decompress(frame))

    assert len(original.read(7 * FRAME - 10, 7 * FRAME + 10)) == 20
    assert len(unpacked) == 2


def test_a_cut_or_missing_file_is_reported_as_damage(admin, settings):
    original = store(admin, random.Random(4).randbytes(2 * FRAME))
    path = settings.AGENTOPS_HOME / "blobs" / blob_name(admin.workspace.pk, original.evidence.blob.digest)

    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(Damaged, match=original.evidence.ref):
        original.read()
    path.unlink()
    with pytest.raises(Damaged, match="file is missing"):
        original.read()
