"""An agent that records findings and writes a report, over a few rows that its tool prints."""

from access.accounts import set_member
from access.actors import actor_for
from access.models import Role
from evidence.reading import Texts
from runs import actions
from runs.agents.folder import read_folder
from runs.agents.versions import deploy
from runs.models import Run
from runs.record.casebook import Casebook
from tests.support.agents import call, script, write_agent

ROWS = "month,item,amount\r\n2026-07,start,4100000\r\n2026-07,end,3936000\r\n"
ROWS += "2026-07,Müller GmbH,-96000\r\n2026-07,tickets,412\r\n"
READ = call("raw", hex=ROWS.encode().hex())
TABLES = """
[inputs.month]
[metrics.nrr]
title = "Net revenue retention"
definition = "End over start."
owners = ["group:finance"]
[metrics.tickets]
title = "Tickets"
definition = "Tickets opened."
"""
REPORT = '[deliverable]\ntitle = "Operating review"\n'


class Desk:
    def __init__(self, lab):
        self.lab, self.steps = lab, []
        self.finance = actor_for(set_member(lab.actor, "fiona", Role.REVIEWER, ["finance"]))
        self.reviewer = actor_for(set_member(lab.actor, "remy", Role.REVIEWER, ()))

    def start(self, *steps, month="2026-07", tables=REPORT, **agent):
        """The first step reads the rows."""
        lab = self.lab
        deploy(lab.actor, read_folder(write_agent(lab.folder, top='period = "month"', tables=TABLES + tables, **agent)))
        self.run = actions.start_run(lab.actor, "clerk", "Review it.", {"world": str(lab.world), "month": month})
        self.steps = [READ]
        return self.then(*steps)

    def then(self, *steps):
        self.steps += steps
        self.lab.brain = script(*self.steps, summary="")
        self.run = self.lab.go_on(self.run)
        return self.run

    @property
    def rows(self):
        return self.lab.events(self.run, "tool_result")[0].evidence

    @property
    def book(self):
        run = Run.objects.select_related("workspace").get(pk=self.run.pk)
        return Casebook(run, self.lab.state(run), Texts(run.workspace))

    @property
    def statuses(self):
        return [finding.status for finding in self.book.findings]

    def figure(self, name, value, quote, **more):
        return {"name": name, "value": value, "ref": self.rows, "quote": quote, **more}

    def nrr(self, claim="NRR fell to 96% because of currency movement.", **changes):
        def step(request):
            figures = [
                self.figure("start", 4100000, "start,4100000", unit="$"),
                self.figure("end", 3936000, "end,3936000", unit="$"),
                {"name": "nrr", "value": 96, "unit": "%", "formula": "end / start * 100"},
            ]
            fields = {"metric": "nrr", "claim": claim, "explanation": "See the rows.", "confidence": "high"}
            return call("record_finding", **fields | {"figures": figures} | changes)

        return step

    def tickets(self, **changes):
        return lambda request: self.nrr(
            "412 tickets came in.", metric="tickets", figures=[self.figure("n", 412, "tickets,412")], **changes
        )(request)


def write(base, *responses, **sections):
    return call(
        "write_deliverable",
        base=base,
        sections=[{"title": title, "text": text} for title, text in sections.items()],
        responses=[{"comment": name, "outcome": "done", "note": "Changed."} for name in responses],
    )


FIRST = write(0, Revenue="NRR was 96.0% on $4.1M, from currency [F1].", Support="We had 412 tickets, up 7% [F2].")
