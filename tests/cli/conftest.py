import pytest

from agentops.demo.standin import StandIn
from tests.support.agents import script, write_agent


class Clerk:
    """The test agent's folder, and a model that plays the given steps, for real commands to use."""

    def __init__(self, install):
        self.install = install
        self.world = install.folder / "world"
        self.world.mkdir()
        self.model = StandIn(lambda request: self.brain(request), keep_requests=True)
        self.brain = script()

    def command(self, *steps, **agent):
        self.brain = script(*steps)
        folder = write_agent(self.install.folder / "clerk", **agent)
        return ["run", folder, "--goal", "Close the books.", "--input", f"world={self.world}"]

    def payments(self):
        return (self.world / "pay").read_text().split() if (self.world / "pay").exists() else []


@pytest.fixture
def clerk(install):
    clerk = Clerk(install)
    with clerk.model:
        install.use_model(clerk.model)
        yield clerk
