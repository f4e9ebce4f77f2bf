"""Signed-in clients, runs to look at, and pages as their readers get them."""

import json
import re
from html import unescape
from html.parser import HTMLParser

from django.test import Client

from access.accounts import set_member
from access.models import Role
from evidence.writing import TEXT
from runs.ingest.importing import import_transcript
from runs.record import events as e
from runs.record.journal import Journal
from tests.support.agents import call


def client_for(admin, name, role=Role.OPERATOR, **options):
    client = Client(**options)
    client.user = set_member(admin, name, role)
    client.force_login(client.user)
    return client


def imported(actor, *messages, name="chat.json"):
    return import_transcript(actor, name, json.dumps(messages).encode()).run


def exchange(result, said="Looking.", tool="look", arguments="{}", id="c1"):
    asked = {"id": id, "type": "function", "function": {"name": tool, "arguments": arguments}}
    return (
        {"role": "assistant", "content": said, "tool_calls": [asked]},
        {"role": "tool", "tool_call_id": id, "content": result},
    )


def chat(actor, result="ok", goal="Look around.", **options):
    return imported(actor, {"role": "user", "content": goal}, *exchange(result, **options))


def stored_evidence(actor, content, media_type=TEXT, sources=()):
    """The reference of a tool result with exactly these bytes."""
    journal = Journal.for_new_run(actor.workspace)
    evidence = journal.prepare(content, media_type, sources)
    with journal.commit():
        journal.append(e.RunCreated(actor.id, 4, "m"), journal.prepare("Goal"))
        journal.append(e.ToolResult(None, "dump", len(evidence.content), 1), evidence)
        journal.append(e.ImportFinished())
    return evidence.ref


def run_in_doubt(lab, *before):
    return lab.run(*before, call("pay", invoice="hang", amount=1240.5), tools={"pay": "timeout_seconds = 0.3"})


def compacted_run(lab, **options):
    steps = [call("look", what=f"table{number}", lines=400) for number in range(12)]
    return lab.run(*steps, tables="[context]\nbudget_tokens = 4000", **options)


MILESTONE = {"done": ["Read the tables"], "remaining": ["Pay A-17"], "open_questions": ["Which bank?"]}
PHASES = '[phases.read]\ntools = ["look"]\n[phases.settle]\ntools = ["look", "write", "pay"]\n'


def mindful_run(lab, note="Never pay on Fridays.", milestone=MILESTONE, **options):
    """It notes, pins, ends a phase and is compacted, then halts at its step limit with more to do."""

    def first_result(request):
        return re.search("ev_[a-z2-7]{12}", next(m for m in request["messages"] if m["role"] == "tool")["content"])[0]

    steps = [
        call("look", what="table", lines=400),
        lambda request: [
            call("note", kind="constraint", text=note, ref=first_result(request)),
            call("note", kind="pin", text="table row 200 ", ref=first_result(request)),
        ],
        call("milestone", **milestone, phase="settle", allowed_next_actions=["look", "pay"]),
        *(call("look", what=f"table{number}", lines=400) for number in range(11)),
    ]
    return lab.run(*steps, tables=f"[context]\nbudget_tokens = 4000\n[limits]\nsteps = 13\n{PHASES}", **options)


def event_page(run, event):
    return f"/runs/{run.uid}/events/{event.seq}/"


class Page(HTMLParser):
    def __init__(self, response, status=200):
        super().__init__()
        assert response.status_code == status, response.content.decode()[-1500:]
        self.html = response.content.decode()
        self.elements = []
        self._pieces = []
        self.feed(self.html)
        self.text = " ".join(" ".join(self._pieces).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self._pieces.append(data)

    def all(self, tag, **wanted):
        return [found for name, found in self.elements if name == tag and wanted.items() <= found.items()]

    def links(self, containing=""):
        return [link["href"] for link in self.all("a") if containing in link["href"]]

    def link(self, **wanted):
        """Where a link leads; None when it is absent or switched off."""
        return next((link["href"] for link in self.all("a", **wanted) if "inert" not in link), None)

    @property
    def posts_to(self):
        """Without what every member may do anywhere: signing out, and writing a note."""
        forms = [form for form in self.all("form", method="post") if "annotate" not in form.get("class", "")]
        return {form.get("action") for form in forms} - {"/sign-out/"}

    def table(self, number=0):
        """The text of each cell, row by row, without the heading."""
        html = re.findall("<tbody>.*?</table>", self.html, re.DOTALL)[number]
        rows = [re.findall("<td.*?</td>", row, re.DOTALL) for row in html.split("</tr>")[:-1]]
        return [[" ".join(unescape(re.sub("<[^>]*>", " ", cell)).split()) for cell in row] for row in rows]

    @property
    def rows(self):
        return [int(row["data-seq"]) for row in self.all("li") if "data-seq" in row]
