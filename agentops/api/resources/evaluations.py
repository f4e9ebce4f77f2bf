"""Evaluations and their reports."""

from access.actors import Actor
from access.models import Role
from agentops.api.endpoints import endpoint
from agentops.api.shapes import Page, Paging, page_of
from runs.evaluating.finding import list_evaluations
from runs.evaluating.reporting import Report, Summary, read_report, summary_of


@endpoint("GET evaluations/", Role.REVIEWER)
def get_evaluations(actor: Actor, query: Paging) -> Page[Summary]:
    """Evaluations, newest first."""
    found = list_evaluations(actor)
    found = found if query.position is None else found.filter(pk__lt=query.position)
    return page_of(list(found[: query.limit + 1]), query.limit, summary_of, lambda evaluation: evaluation.pk)


@endpoint("GET evaluations/{evaluation}/", Role.REVIEWER)
def get_evaluation(actor: Actor, evaluation: str) -> Report:
    """An evaluation's report, as far as it has come."""
    return read_report(actor, evaluation)
