"""AgentOps, with its default policy and budget."""

import tempfile
from pathlib import Path
from typing import Any

from django.db import connection

from access.actors import command_line_actor
from benchmarks import workload
from benchmarks.contenders import models
from benchmarks.lanes import Pace, Task
from benchmarks.stores import durable_journal
from benchmarks.timing import Stopwatch, Time
from evidence.search import indexing
from runs import actions
from runs.agents.definition import Tool
from runs.agents.folder import read_folder
from runs.agents.versions import deploy
from runs.engine.client import RemoteModel
from runs.engine.driver import drive
from runs.engine.endpoints import Endpoint
from runs.engine.leases import Lease
from runs.engine.session import Conduct, Session
from runs.models import Run
from runs.record import events as e
from runs.record.journal import Journal
from runs.record.reading import decoded, stored
from runs.tools.processes import CallContext, Outcome

MANIFEST = """
model = "{model}"
instructions = "instructions.md"

[limits]
steps = {steps}
cost_usd = 1000

[tools.{tool}]
python = "tools.py:{tool}"
effect = "read"
"""
TOOLS = '''
def {tool}(page: int) -> str:
    """Reads one page of the log."""
    with open({log!r}, "rb") as log:
        log.seek(page * {size})
        return log.read({size}).decode()
'''


class PagesInMemory:
    def __init__(self, pages: list[str]) -> None:
        self._pages = pages

    def call(self, tool: Tool, arguments: dict[str, Any], context: CallContext) -> Outcome:
        return Outcome("ok", self._pages[arguments["page"]].encode(), "text/plain")

    def check(self, tool: Tool, arguments: dict[str, Any], context: CallContext) -> Outcome:
        raise NotImplementedError("A read is never in doubt.")


class InProcess:
    def __init__(self, task: Task) -> None:
        self._task = task

    def run(self, pace: Pace) -> str:
        run = self._start()
        drive(Lease(run, run.fence, "nobody"), self._conduct(pace))
        self._run = Run.objects.get(pk=run.pk)
        ending = (self._run.status, self._run.cause, self._run.tool_calls)
        assert ending == ("completed", "", self._task.steps), ending
        results = [event.payload for event in decoded(stored(run, e.ToolResult))]
        assert all(isinstance(result, e.ToolResult) and result.size == workload.PAGE_BYTES for result in results)
        # A worker does this beside the steps. It is not timed, and its size counts.
        indexing.catch_up()
        return durable_journal(connection.connection)

    def time_loads(self) -> list[Time]:
        """A load costs more as its epoch fills, so there is one for each step of the last whole epoch."""
        end, start = decoded(stored(self._run, e.EpochStarted).order_by("-seq")[:2])
        replies = decoded(stored(self._run, e.ModelReplied).filter(seq__range=(start.seq, end.seq)).order_by("seq"))
        return [self._time_load(reply) for reply in replies]

    def _time_load(self, reply: e.Event) -> Time:
        if not self._task.url:
            connection.close()
        stopwatch = Stopwatch()
        run = Run.objects.select_related("workspace").get(uid=self._run.uid)
        # As if the driver had died just before this reply.
        run.head_seq = reply.seq - 1
        _, digest = Session(Journal(run), Conduct()).prompt.request()
        time = stopwatch.read()
        assert isinstance(reply.payload, e.ModelReplied)
        assert digest == reply.payload.request
        return time

    def _conduct(self, pace: Pace) -> Conduct:
        pages = workload.read_pages(self._task.log, self._task.steps)
        return Conduct(model=models.Paced(models.InProcess(len(pages)), pace), runner=PagesInMemory(pages))

    def _start(self) -> Run:
        actor, task = command_line_actor(), self._task
        with tempfile.TemporaryDirectory() as parent:
            (folder := Path(parent) / "investigator").mkdir()
            manifest = MANIFEST.format(model=models.MODEL, steps=task.steps + 1, tool=workload.TOOL)
            tools = TOOLS.format(tool=workload.TOOL, log=str(task.log), size=workload.PAGE_BYTES)
            (folder / "agent.toml").write_text(manifest)
            (folder / "instructions.md").write_text(workload.INSTRUCTIONS)
            (folder / "tools.py").write_text(tools)
            deploy(actor, read_folder(folder))
        return actions.start_run(actor, folder.name, workload.GOAL, endpoint="stand-in", leased=True)


class FullPath(InProcess):
    def _conduct(self, pace: Pace) -> Conduct:
        url, self._keeps_stand_in_alive = models.start_stand_in(self._task.steps)
        return Conduct(model=models.Paced(RemoteModel(Endpoint(url, models.API_KEY)), pace))
