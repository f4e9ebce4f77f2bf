"""Data stored by a release opens, whole, in every later one."""

import pytest

from tests.compatibility import stored


@pytest.mark.new_home
@pytest.mark.parametrize("release", stored.releases(), ids=lambda folder: folder.name)
def test_a_releases_data_reads_back_as_it_was_and_its_runs_finish(release, install):
    archive, expected = stored.files_of(release, install)
    stored.unpack(archive, install)
    found = stored.differences(stored.load(expected), stored.read_and_finish(install))
    assert not found, f"The data of {release.name} reads back differently:\n" + "\n".join(found[:50])


def test_only_new_keys_and_new_wording_pass_as_the_same():
    def seen(values, keys):
        return {"values": {"show": values}, "keys": {"costs": keys}}

    expected = seen({"steps": [1, 2], "cost": 0.5, "why": "Paused."}, [{"usd": 1, "day": "Monday"}])
    same = seen({"steps": [1, 2], "cost": 0.5, "why": "On hold.", "new": 1}, [{"usd": 2.5, "day": "Friday"}, {}])
    assert stored.differences(expected, same) == []
    assert stored.differences(expected, seen({"steps": [1], "cost": 0.6}, [{"usd": "1"}])) == [
        "show > steps > had 2 items, and has 1",
        "show > cost > was 0.5, and is 0.6",
        "show > why is gone",
        "costs > 0 > usd > was 1, and is '1'",
        "costs > 0 > day is gone",
    ]
