"""The pieces of tracing that other pages include."""

from typing import Any

from django import template
from django.urls import reverse

from agentops.web.requests import Request
from compaction.messages import Span
from runs.insights.chain import chain_of
from runs.insights.history import NEAR
from runs.insights.matching import Range
from runs.insights.origins import origins_at
from runs.insights.resting import Dependent, resting_on
from runs.models import Run
from runs.record.events import Event

register = template.Library()

_TONES = {
    **dict.fromkeys(("accepted", "corrected", "done", "current"), "good"),
    **dict.fromkeys(("rejected", "failed", "nowhere"), "bad"),
    **dict.fromkeys(("in_doubt", "outdated", "rolled back", "stubbed", "undone"), "warn"),
}


@register.filter
def span_url(span: Span) -> str:
    return f"{reverse('evidence', args=[span.ref])}?range={span.start}-{span.end}"


@register.filter
def dependent_url(it: Dependent) -> str:
    """A reviewer is led to the plain pages where there is one, and not to the timeline."""
    if it.kind == "deliverable":
        return f"{reverse('report', args=[it.run])}?version={it.number}"
    if it.kind == "finding" and it.status != "rolled back":
        return f"{reverse('review', args=[it.run])}#F{it.number}"
    return reverse("event", args=[it.run, it.seq])


@register.filter
def tone(status: str) -> str:
    return _TONES.get(status, "")


@register.inclusion_tag("tracing/chain.html")
def trace(request: Request, ref: str, marked: Range | None) -> dict[str, Any]:
    return {
        "ref": ref,
        "marked": marked if marked and marked[0] < marked[1] else None,
        "chain": chain_of(request.actor, ref, marked, request.GET.get("via", "")),
        "resting": resting_on(request.actor, ref, marked),
    }


@register.inclusion_tag("tracing/origins.html")
def origins_of(run: Run, event: Event) -> dict[str, Any]:
    return {"origins": origins_at(run, event, NEAR), "near": True}
