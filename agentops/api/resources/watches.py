"""Regression watches. One is saved on the command line."""

from typing import Annotated

from msgspec import Meta

from access.actors import Actor
from access.models import Role
from agentops.api.endpoints import endpoint
from agentops.api.shapes import Input, Number, Page, Paging, Reason, page_of
from runs.record.reading import MAX_SEQ
from runs.watching import managing
from runs.watching.finding import checks_of, find_check, find_watch, watches
from runs.watching.showing import CheckReport, FullReport, WatchReport, check_report, full_report, watch_report


class NewCheck(Input):
    version: Annotated[Number, Meta(description="By default the staged one, or else the current.")] | None = None


@endpoint("GET watches/", Role.REVIEWER)
def get_watches(actor: Actor) -> list[WatchReport]:
    """The watches, each with its latest check."""
    return list(map(watch_report, watches(actor)))


@endpoint("GET watches/{agent}/", Role.REVIEWER)
def get_watch(actor: Actor, agent: str) -> WatchReport:
    """An agent's watch."""
    return watch_report(find_watch(actor, agent))


@endpoint("GET watches/{agent}/checks/", Role.REVIEWER)
def get_watch_checks(actor: Actor, agent: str, query: Paging) -> Page[CheckReport]:
    """Its checks, newest first."""
    found = checks_of(find_watch(actor, agent)).filter(number__lt=min(query.position or MAX_SEQ, MAX_SEQ))
    return page_of(list(found[: query.limit + 1]), query.limit, check_report, lambda check: check.number)


@endpoint("POST watches/{agent}/checks/", Role.OPERATOR, status=202)
def start_watch_check(actor: Actor, agent: str, body: NewCheck) -> CheckReport:
    """Queue a check for a worker, or get the one that is open for that version."""
    return check_report(managing.start_check(actor, agent, body.version))


@endpoint("GET watches/{agent}/checks/{check}/", Role.REVIEWER)
def get_watch_check(actor: Actor, agent: str, check: int) -> FullReport:
    """One check: its figures beside the accepted ones, and what a rise comes from."""
    return full_report(actor, find_check(find_watch(actor, agent), check))


@endpoint("POST watches/{agent}/checks/{check}/accept/", Role.ADMIN)
def accept_watch_check(actor: Actor, agent: str, check: int, body: Reason) -> CheckReport:
    """Compare later checks with this one, and let its version be promoted."""
    return check_report(managing.accept(actor, agent, check, body.reason))
