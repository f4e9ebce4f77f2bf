from datetime import datetime

import pytest

from evidence.reading import open_evidence
from runs import actions
from runs.agents.folder import read_folder
from runs.agents.versions import deploy
from runs.models import Run
from runs.record.reading import events_between
from runs.schedules import managing, starting
from runs.schedules.plans import Plan
from tests.support.folders import HEAD, write_folder

INPUTS = """
[inputs.month]
default = "2020-01"
[inputs.day]
type = "date"
required = false
[inputs.limit]
type = "integer"
default = 5
"""


def ms(text):
    return int(datetime.fromisoformat(text if "+" in text else f"{text}+00:00").timestamp()) * 1000


class Office:
    """An agent without tools, and a clock for its schedules. Runs stay queued, as nothing drives them."""

    def __init__(self, actor, folder):
        self.actor, self.folder = actor, folder / "clerk"
        self.now = ms("2030-01-01 00:30")
        self.deploy()

    def deploy(self, inputs=INPUTS, **options):
        return deploy(self.actor, read_folder(write_folder(self.folder, HEAD + inputs)), **options)[0]

    def create(self, name="close", actor=None, cron="@hourly", goal="Close the books.", **plan):
        return managing.create(actor or self.actor, name, Plan("clerk", cron, goal, **plan))

    def tick(self, *times):
        for at in times:
            self.now = ms(at if "-" in at else f"2030-01-01 {at}")
            starting.tick(self.now)

    def history(self, name="close"):
        """The hour at which each entry was due, its outcome, and how many times it stands for."""
        starts = managing.find_schedule(self.actor, name).starts.order_by("pk")
        return [((start.due_ms - ms("2030-01-01 00:00")) // 3_600_000, start.outcome, start.times) for start in starts]

    def reasons(self, name="close"):
        return list(managing.find_schedule(self.actor, name).starts.order_by("pk").values_list("reason", flat=True))

    def runs(self):
        return list(Run.objects.order_by("pk"))

    def end_runs(self):
        for run in self.runs():
            actions.cancel(self.actor, run.uid)

    def opening(self, run):
        refs = [event.evidence for event in events_between(run) if event.evidence]
        return b"".join(open_evidence(self.actor, ref).read() for ref in refs).decode()


@pytest.fixture
def office(admin, tmp_path, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-test-never-sent")
    office = Office(admin, tmp_path)
    for module in ("managing", "plans", "showing"):
        monkeypatch.setattr(f"runs.schedules.{module}.now_ms", lambda: office.now)
    return office
