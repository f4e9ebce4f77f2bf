"""An accepted deliverable as one HTML file that needs nothing else, and prints well."""

from pathlib import Path

from django.contrib.staticfiles import finders
from django.template.loader import render_to_string
from django.utils.safestring import SafeString
from django.utils.text import slugify

from access.errors import Conflict
from agentops.web.document import render_document
from evidence.clearance import require_clearance
from runs.review.deliverables import find_version
from runs.review.frozen import read_frozen
from runs.review.marks import marks_in
from runs.safeguards.relabelling import deliverable_label
from runs.views.reviewing.cards import Card
from runs.views.reviewing.case import Case
from runs.views.reviewing.comments import remarks
from runs.views.reviewing.links import Links

_STYLESHEETS = ("agentops.css", "evidence.css", "review.css", "report-file.css")


def file_name(case: Case) -> str:
    return f"{slugify(f'{case.title} {case.period}', allow_unicode=True)[:100] or case.run.uid}.html"


def export_html(case: Case) -> bytes:
    if case.acceptance is None:
        raise Conflict("Only an accepted deliverable is exported, and this run has none.")
    require_clearance(case.actor, deliverable_label(case.book), "This deliverable")
    if (frozen := read_frozen(case.run, case.acceptance.seq)) is None:
        raise Conflict("What was frozen with this deliverable has been erased, so it cannot be exported.")
    version, links = find_version(case.book, frozen.version), Links(case.run.uid, within_file=True)
    context = {
        "case": case,
        "run": case.run,
        "frozen": frozen,
        "definitions": [(case.metric_title(metric), one) for metric, one in frozen.definitions.items()],
        "document": render_document(version.text, marks_in(version.text, case.book.by_name), links),
        "cards": [Card(case, case.book.by_name[one.name], links) for one in frozen.findings],
        "remarks": remarks(case),
        "in_file": True,
        "styles": SafeString("\n".join(Path(str(finders.find(name))).read_text("utf-8") for name in _STYLESHEETS)),
    }
    return render_to_string("review/file.html", context).encode()
