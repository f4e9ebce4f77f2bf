import pytest

from agentops.demo import story
from agentops.demo.standin import demo_brain


@pytest.fixture
def cast(lab, tmp_path, monkeypatch):
    # The notice board is in the temporary folder.
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    lab.brain = demo_brain
    return story.prepare(lab.actor)


@pytest.fixture
def october(cast):
    """At its first draft, on the lab's server, which keeps the requests."""
    return story.play(cast, story.start(cast, story.FINISHED_MONTH, "default"))
