"""Evaluations and their reports."""

from access.actors import Actor
from access.models import Role
from agentops.api.endpoints import endpoint
from agentops.api.shapes import Page, Paging, page_of
from runs.evaluating.finding import list_evaluations
from runs.evaluating.reporting import Listed, Report, listed, read_report


@endpoint("GET evaluations/", Role.REVIEWER)
def get_evaluations(actor: Actor, query: Paging) -> Page[Listed]:
    """Evaluations, newest first."""
    found = list_evaluations(actor)
    found = found if query.position is None else found.filter(pk__lt=query.position)
    rows = list(found[: query.limit + 1])
    shown = dict(zip(rows, listed(actor, rows), strict=True))
    return page_of(rows, query.limit, shown.__getitem__, lambda evaluation: evaluation.pk)


@endpoint("GET evaluations/{evaluation}/", Role.REVIEWER)
def get_evaluation(actor: Actor, evaluation: str) -> Report:
    """An evaluation's report, as far as it has come."""
    return read_report(actor, evaluation)
