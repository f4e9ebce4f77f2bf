"""A run's deliverable: reading, comparing, commenting, editing and accepting. A refusal keeps what was typed."""

import re
from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse

from access import audit
from access.errors import BadInput, Refusal
from agentops.web.document import Document, render_document
from agentops.web.errors import status_of
from agentops.web.forms.reading import Text, cleaned
from agentops.web.report_export import export_html, file_name
from agentops.web.requests import Ordinal, Request, query_number
from agentops.web.streaming import attachment
from runs.record.casebook import Version
from runs.record.reading import MAX_SEQ
from runs.review import deliverables
from runs.review.deliverables import find_version
from runs.review.frozen import read_frozen
from runs.review.marks import marks_in
from runs.views.reviewing.cards import Card
from runs.views.reviewing.case import Case, case_of, open_case
from runs.views.reviewing.changes import changes_between
from runs.views.reviewing.comments import Remark, narrowed, remarks
from runs.views.reviewing.links import Links
from runs.views.reviewing.reports import PAGE_REPORTS, runs_with_reports


class ReportForm(forms.Form):
    version = forms.IntegerField(min_value=0, max_value=MAX_SEQ)
    text = Text(required=False)
    # A block's range, the words selected in it, and how often they stand there before.
    on = Text(required=False)
    selected = Text(required=False)
    earlier = forms.IntegerField(required=False, min_value=0, max_value=MAX_SEQ)
    draft = forms.IntegerField(required=False, min_value=0, max_value=MAX_SEQ)


def report_page(request: Request, run_id: str) -> HttpResponse:
    refusal, number = None, query_number(request, "version")
    if request.method == "POST":
        try:
            if (act := _VERBS.get(request.POST.get("verb", ""))) is None:
                raise BadInput("Comment, send a review or accept the report.")
            return redirect(reverse("report", args=[run_id]) + act(request, run_id, cleaned(ReportForm(request.POST))))
        except Refusal as raised:
            refusal = raised
    case = open_case(request.actor, run_id)
    context = {"case": case, "run": case.run, "refusal": str(refusal or ""), "typed": request.POST.dict()}
    if case.book.current:
        # A refused comment goes back to the version that it was written on.
        if request.POST.get("verb") == "comment":
            number = next((v.number for v in case.book.versions if str(v.number) == request.POST.get("version")), None)
        on = request.POST.get("on") or request.GET.get("on", "")
        context |= _reading(case, find_version(case.book, number), on)
    return render(request, "review/report.html", context, status=status_of(refusal) if refusal else 200)


def _reading(case: Case, version: Version, on: str) -> dict[str, Any]:
    book, said = case.book, remarks(case)
    unsound = book.unsound(version)
    links = Links(case.run.uid, corrected_since={finding.name for finding in unsound})
    document = render_document(version.text, marks_in(version.text, book.by_name), links)
    here = [remark for remark in said if remark.version == version.number]
    pending = [finding for finding in book.cited(version) if finding.status == "proposed"]
    frozen = read_frozen(case.run, case.acceptance.seq) if case.acceptance and version == book.current else None
    blocks = _with_remarks(document, here)
    return {
        "version": version,
        "author": case.name_of(version.written.by),
        "is_current": version == book.current,
        "previous": next((one for one in reversed(book.versions) if one.number < version.number), None),
        "versions": [(one, case.name_of(one.written.by)) for one in reversed(book.versions)],
        "document": document,
        "blocks": blocks,
        "on": on if any(block["range"] == on for block in blocks) else "",
        "general": [remark for remark in here if remark.start is None and not remark.draft],
        "answered": [remark for remark in said if remark.answered_in == version.number],
        "waiting": [r for r in said if r.version < version.number and not (r.draft or r.outcome)],
        "drafts": [remark for remark in said if remark.draft],
        "overwritten": book.overwritten(version),
        "unsound": [(finding, links.why_fallen(finding)) for finding in unsound],
        "pending": pending,
        "not_mine": [(finding, case.who_judges(finding)) for finding in pending if not case.may_judge(finding)],
        "frozen": frozen,
        "definitions": [(case.metric_title(name), one) for name, one in frozen.definitions.items()] if frozen else [],
        "sources": [(ref, case.source_name(ref)) for ref in frozen.evidence_refs] if frozen else [],
        "cards": [Card(case, book.by_name[one.name], links) for one in frozen.findings] if frozen else [],
    }


def _with_remarks(document: Document, said: list[Remark]) -> list[dict[str, Any]]:
    """A comment that starts between two blocks goes with the later one."""
    placed, blocks = 0, []
    for block in document.blocks:
        own = [remark for remark in said if remark.start is not None and placed <= remark.start < block.end]
        blocks.append({"html": block.html, "start": block.start, "range": f"{block.start}-{block.end}", "remarks": own})
        placed = block.end
    return blocks


def _comment(request: Request, run_id: str, values: dict[str, Any]) -> str:
    if (on := re.fullmatch(rf"({Ordinal.regex})-({Ordinal.regex})", values["on"])) is None:
        raise BadInput("Choose the passage that the comment is about.")
    version = find_version(open_case(request.actor, run_id).book, values["version"])
    place = narrowed(version.text, int(on[1]), int(on[2]), values["selected"], values["earlier"] or 0)
    deliverables.add_comment(request.actor, run_id, version.number, values["text"], *place)
    return f"?version={version.number}#at-{on[1]}"


def _discard(request: Request, run_id: str, values: dict[str, Any]) -> str:
    deliverables.discard_comment(request.actor, run_id, values["draft"] or 0)
    return "#your-review"


def _send(request: Request, run_id: str, values: dict[str, Any]) -> str:
    deliverables.send_review(request.actor, run_id, values["text"])
    messages.success(request, "Your review is sent. The next version will say what became of each comment.")
    return "#main"


def _accept(request: Request, run_id: str, values: dict[str, Any]) -> str:
    deliverables.accept(request.actor, run_id, values["version"], values["text"])
    messages.success(request, f"You accepted version {values['version']}.")
    return "#main"


# Each returns where on the page to go next.
_VERBS: dict[str, Callable[[Request, str, dict[str, Any]], str]] = {
    "comment": _comment,
    "discard": _discard,
    "send": _send,
    "accept": _accept,
}


def changes_page(request: Request, run_id: str) -> HttpResponse:
    case = open_case(request.actor, run_id)
    if case.book.current is None:
        return redirect("report", run_id)
    new = find_version(case.book, query_number(request, "new"))
    old = deliverables.version_before(case.book, new, query_number(request, "old"))
    context = {
        "case": case,
        "run": case.run,
        "old": old,
        "new": new,
        "versions": [(one, case.name_of(one.written.by)) for one in case.book.versions],
        "changes": changes_between(old.text, new.text),
        "answered": [remark for remark in remarks(case) if old.number < remark.answered_in <= new.number],
    }
    return render(request, "review/changes.html", context)


def edit_page(request: Request, run_id: str) -> HttpResponse:
    refusal, base = None, None
    if request.method == "POST":
        try:
            values = cleaned(ReportForm(request.POST))
            base = values["version"]
            deliverables.edit(request.actor, run_id, base, values["text"])
            saved = find_version(open_case(request.actor, run_id).book).number
            messages.success(request, f"Saved as version {saved}." if saved != base else "You changed nothing.")
            return redirect("report", run_id)
        except Refusal as raised:
            refusal = raised
    case = open_case(request.actor, run_id)
    if (current := case.book.current) is None:
        if refusal:
            raise refusal
        return redirect("report", run_id)
    text = request.POST.get("text", current.text)
    context = {"case": case, "run": case.run, "current": current, "text": text, "refusal": str(refusal or "")}
    if base not in (None, current.number):
        # A rollback may have taken away the version that they began from.
        began = next((one.text for one in case.book.versions if one.number == base), text)
        context |= {"overtaken_by": case.name_of(current.written.by), "changes": changes_between(began, current.text)}
    return render(request, "review/edit.html", context, status=status_of(refusal) if refusal else 200)


def download(request: Request, run_id: str) -> HttpResponseBase:
    case = open_case(request.actor, run_id)
    if case.acceptance is None:
        return redirect("report", run_id)
    content = export_html(case)
    audit.record_export(request.actor, "report", run_id)
    return attachment(request, iter([content]), len(content), file_name(case))


def report_list(request: Request) -> HttpResponse:
    agent = request.GET.get("agent", "")
    page = Paginator(runs_with_reports(request.actor, agent), PAGE_REPORTS).get_page(query_number(request, "page") or 1)
    cases = [case for run in page if (case := case_of(request.actor, run)).book.current]
    cases.sort(key=lambda case: case.book.state.period, reverse=True)
    cases.sort(key=lambda case: case.run.agent_name)
    return render(request, "review/list.html", {"cases": cases, "page": page, "agent": agent})
