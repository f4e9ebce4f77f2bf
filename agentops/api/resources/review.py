"""Findings, the deliverable and metrics' definitions."""

from typing import Annotated, Any

from django.http import HttpRequest, HttpResponseBase
from msgspec import Meta

from access import audit
from access.actors import Actor
from access.models import Role
from agentops.api.endpoints import endpoint
from agentops.api.shapes import Input, Number, Page, Paging, page_of
from agentops.presenting.review import (
    Deliverable,
    FindingJson,
    VersionJson,
    deliverable_json,
    finding_json,
    version_json,
)
from agentops.presenting.runs import RunJson, run_json
from agentops.web.report_export import export_html, file_name
from agentops.web.streaming import attachment
from runs.record.events import Scope
from runs.review import deliverables, findings
from runs.views.reviewing import metrics
from runs.views.reviewing.case import open_case
from runs.views.reviewing.changes import changes_between
from runs.views.reviewing.reports import runs_with_reports

Base = Annotated[Number, Meta(description="The version that you began from. If there is a later one, nothing is done.")]


class ReportQuery(Paging):
    agent: str = ""


class Decision(Input):
    verdict: findings.Verdict
    reason: Annotated[str, Meta(description="Needed to reject or correct.")] = ""
    claim: Annotated[str, Meta(description="With correct: what the finding should say.")] = ""
    source: Annotated[str, Meta(description="Where to look instead: words, or a reference.")] = ""
    scope: Scope = "metric"


class Which(Input):
    version: Annotated[Number, Meta(description="By default, the current one.")] | None = None


class Between(Input):
    old: Number | None = None
    new: Number | None = None


class Edit(Input):
    base: Base
    text: str


class Remark(Input):
    text: str
    start: Annotated[Number, Meta(description="The bytes of the version that it is about.")] = 0
    end: Number = 0


class Review(Input):
    version: Number
    comments: Annotated[list[Remark], Meta(max_length=deliverables.MOST_COMMENTS)] = []
    summary: Annotated[str, Meta(description="A comment on the whole.")] = ""


class Accept(Input):
    version: Number
    note: str = ""


class Define(Input):
    text: str
    reason: str
    base: Base | None = None


@endpoint("GET reports/", Role.REVIEWER)
def get_reports(actor: Actor, query: ReportQuery) -> Page[RunJson]:
    """The runs that have a deliverable, newest first."""
    runs = runs_with_reports(actor, query.agent).select_related("origin")
    runs = runs if query.position is None else runs.filter(pk__lt=query.position)
    return page_of(list(runs[: query.limit + 1]), query.limit, run_json, lambda run: run.pk)


@endpoint("GET runs/{run}/findings/", Role.REVIEWER)
def get_findings(actor: Actor, run: str) -> list[FindingJson]:
    """A run's findings, with their figures and sources."""
    case = open_case(actor, run)
    return [finding_json(case, finding) for finding in case.book.findings]


@endpoint("GET runs/{run}/findings/{finding}/", Role.REVIEWER)
def get_finding(actor: Actor, run: str, finding: str) -> FindingJson:
    """One finding, such as F2."""
    case = open_case(actor, run)
    return finding_json(case, findings.find_finding(case.book, finding))


@endpoint("POST runs/{run}/findings/{finding}/decide/", Role.REVIEWER)
def decide_finding(actor: Actor, run: str, finding: str, body: Decision) -> FindingJson:
    """Accept, reject or correct a finding, as one of its owners."""
    findings.decide(
        actor, run, finding, body.verdict, body.reason, correction=body.claim, source=body.source, scope=body.scope
    )
    return get_finding(actor, run, finding)


@endpoint("GET runs/{run}/deliverable/", Role.REVIEWER)
def get_deliverable(actor: Actor, run: str, query: Which) -> Deliverable:
    """A version's Markdown, its comments, and its numbers that have no source."""
    case = open_case(actor, run)
    return deliverable_json(case, deliverables.find_version(case.book, query.version))


@endpoint("PUT runs/{run}/deliverable/", Role.REVIEWER)
def edit_deliverable(actor: Actor, run: str, body: Edit) -> VersionJson:
    """Save your own text as the next version."""
    deliverables.edit(actor, run, body.base, body.text)
    return get_versions(actor, run)[-1]


@endpoint("GET runs/{run}/deliverable/versions/", Role.REVIEWER)
def get_versions(actor: Actor, run: str) -> list[VersionJson]:
    """Its versions, oldest first."""
    case = open_case(actor, run)
    return [version_json(case, version) for version in case.book.versions]


@endpoint("GET runs/{run}/deliverable/changes/", Role.REVIEWER)
def get_changes(actor: Actor, run: str, query: Between) -> dict[str, Any]:
    """What differs between two versions; by default, the last two."""
    after = deliverables.find_version(book := open_case(actor, run).book, query.new)
    before = deliverables.version_before(book, after, query.old)
    return {"old": before.number, "new": after.number, "changes": changes_between(before.text, after.text)}


@endpoint("POST runs/{run}/deliverable/review/", Role.REVIEWER)
def send_review(actor: Actor, run: str, body: Review) -> RunJson:
    """Send comments as one review, which wakes the run.

    Comments that the same member has drafted in the browser go with it.
    """
    remarks = [(one.text, one.start, one.end) for one in body.comments]
    return run_json(deliverables.review_at_once(actor, run, body.version, remarks, body.summary))


@endpoint("POST runs/{run}/deliverable/accept/", Role.REVIEWER)
def accept_deliverable(actor: Actor, run: str, body: Accept) -> VersionJson:
    """Accept and freeze a version, with the undecided findings that it cites."""
    deliverables.accept(actor, run, body.version, body.note)
    return get_versions(actor, run)[-1]


@endpoint("GET runs/{run}/deliverable/export/", Role.REVIEWER, gives=("application/octet-stream",))
def export_deliverable(actor: Actor, run: str, request: HttpRequest) -> HttpResponseBase:
    """The accepted version as one HTML file."""
    content = export_html(case := open_case(actor, run))
    audit.record_export(actor, "report", run)
    return attachment(request, iter([content]), len(content), file_name(case))


@endpoint("GET agents/{agent}/metrics/", Role.REVIEWER)
def get_definitions(actor: Actor, agent: str) -> list[dict[str, Any]]:
    """An agent's metrics, each with the versions of its definition."""
    return [{"metric": it.name, "title": it.title, "versions": it.versions} for it in metrics.histories(actor, agent)]


@endpoint("PUT agents/{agent}/metrics/{metric}/", Role.REVIEWER)
def correct_definition(actor: Actor, agent: str, metric: str, body: Define) -> dict[str, Any]:
    """Correct a definition, as one of its owners. What rests on the old one in open runs is redone."""
    made = findings.correct_definition(actor, agent, metric, body.text, body.reason, body.base)
    return {"metric": metric, "version": made.version}
