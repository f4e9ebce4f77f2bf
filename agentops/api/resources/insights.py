"""Traces, effects and comparisons."""

from dataclasses import asdict
from datetime import date
from typing import Annotated, Any

from msgspec import Meta

from access.actors import Actor
from access.errors import BadInput
from access.models import Role
from agentops.api.endpoints import endpoint
from agentops.api.shapes import Input, Number, Page, Paging
from agentops.presenting.runs import run_json
from runs.finding import find_run
from runs.insights import effect_export
from runs.insights.chain import chain_of
from runs.insights.effects import FILTER_OUTCOMES, EffectFilter, Search, effect_at
from runs.insights.forgetting import why_forgotten
from runs.insights.origins import argument_origins
from runs.insights.resting import resting_on
from runs.views.comparing import comparison


class Marked(Input):
    start: Number | None = None
    end: Number | None = None


class EffectQuery(Paging):
    q: Annotated[str, Meta(description="Words that must be in the arguments, result or attachment.")] = ""
    tool: str = ""
    agent: str = ""
    person: str = ""
    outcome: Annotated[str, Meta(description=f"One of {', '.join(FILTER_OUTCOMES)}.")] = ""
    since: date | None = None
    until: date | None = None


class Fact(Input):
    fact: str


class FromStep(Input):
    first: Annotated[Number, Meta(description="The first step to list.")] | None = None


@endpoint("GET evidence/{ref}/trace/", Role.REVIEWER)
def trace_evidence(actor: Actor, ref: str, query: Marked) -> dict[str, Any]:
    """Where a piece of evidence, or a range of it, came from, and what rests on it."""
    if (query.start is None) != (query.end is None):
        raise BadInput("Give both start and end, or neither.")
    marked = None if query.start is None or query.end is None else (query.start, query.end)
    return {**vars(chain_of(actor, ref, marked, "")), **vars(resting_on(actor, ref, marked))}


@endpoint("GET runs/{run}/events/{event}/origins/", Role.REVIEWER)
def get_origins(actor: Actor, run: str, event: int) -> dict[str, Any]:
    """Where each argument of a call first appeared."""
    return vars(argument_origins(actor, run, event))


@endpoint("GET runs/{run}/steps/{step}/why/", Role.REVIEWER)
def explain_forgetting(actor: Actor, run: str, step: int, query: Fact) -> dict[str, Any]:
    """Why a step did not act on a fact, which is matched as text."""
    found = why_forgotten(actor, run, step, query.fact)
    return {**asdict(found), "title": found.title, "meaning": found.meaning}


@endpoint("GET effects/", Role.REVIEWER)
def get_effects(actor: Actor, query: EffectQuery) -> Page[dict[str, Any]]:
    """What agents have changed, across runs, newest first.

    One request reads only so much, so a page may be short or empty and still have a `next`.
    """
    wanted = EffectFilter(query.q, query.tool, query.agent, query.person, query.outcome, query.since, query.until)
    page = Search(actor, wanted).page(query.position, query.limit)
    return Page([*map(effect_export.effect_json, page.effects)], str(page.older) if page.older else None)


@endpoint("GET runs/{run}/events/{event}/effect/", Role.REVIEWER)
def get_effect(actor: Actor, run: str, event: int) -> dict[str, Any]:
    """One effect, with who approved it and what came of it."""
    return effect_export.effect_json(effect_at(actor, run, event))


@endpoint("GET runs/{run}/compare/{other}/", Role.REVIEWER)
def compare_runs(actor: Actor, run: str, other: str, query: FromStep) -> dict[str, Any]:
    """Two runs step by step, from where they part."""
    runs = find_run(actor, run), find_run(actor, other)
    found = comparison(*runs, query.first)
    return {
        "runs": [run_json(one) for one in runs],
        "shared_event": found.shared_seq,
        "first_difference": found.first_difference and found.first_difference.step,
        "steps": [
            {"step": pair.step, "difference": pair.difference or None}
            | {"events": [turn and turn.reply.seq for turn in (pair.left, pair.right)]}
            for pair in found.pairs
        ],
        "later": found.later,
    }
