"""Costs, signals and replays."""

from bisect import bisect_right
from datetime import date
from typing import Annotated

from msgspec import Meta

from access.actors import Actor
from access.errors import Conflict
from access.models import Role
from agentops.api.endpoints import endpoint
from agentops.api.shapes import Cursor, Input, Limit, Number, Page, Paging, page_of
from agentops.presenting.costs import ChargeJson, SignalsJson, charge_json, signals_json
from agentops.presenting.replays import OutcomeJson, comparison_json
from runs.finding import find_run
from runs.insights.costs import counting, reports
from runs.insights.costs.charges import Book
from runs.insights.costs.reports import CostFilter, Grouping, Spent
from runs.insights.costs.signals import profiled
from runs.insights.replays import comparing
from runs.record.reading import MAX_SEQ


class Narrowing(Input):
    book: Annotated[Book | None, Meta(description="Money spent here, on the stand-in, or in imported runs.")] = None
    agent: str = ""
    model: str = ""
    since: date | None = None
    until: date | None = None

    @property
    def wanted(self) -> CostFilter:
        return CostFilter(self.book, self.agent, self.model, self.since, self.until)


class CostQuery(Narrowing):
    by: Grouping = "day"
    cursor: Cursor = ""
    limit: Limit = 100


class ReplayBody(Input):
    runs: Annotated[list[str], Meta(min_length=1, max_length=500)]
    policies: Annotated[list[str], Meta(description="All five if empty.")] = []
    budgets: Annotated[list[Number], Meta(description="In tokens. Each run's own if empty.")] = []
    models: Annotated[list[str], Meta(description="Whose peak prices to use. What was billed if empty.")] = []
    off_peak: bool = False
    effects: Annotated[list[str], Meta(description="The tools of imported runs that have effects.")] = []


@endpoint("GET costs/", Role.REVIEWER)
def get_costs(actor: Actor, query: CostQuery) -> Page[Spent]:
    """What runs have cost, by day, agent, model or run, in parts that add up. A subtask counts with its run.

    Each book has rows of its own, as only `real` was paid through this server. The answer is 409 while runs are still
    to be counted; ask again.
    """
    wanted, skip = query.wanted, min(Paging(query.cursor).position or 0, MAX_SEQ)
    if left := counting.catch_up(actor.workspace, counting.PATIENCE_SECONDS):
        raise Conflict(f"The costs of {left:,} runs are still to be counted. Ask again.")
    rows = list(reports.spent(actor, query.by, wanted, skip, query.limit + 1))
    return page_of(rows, query.limit, lambda row: row, lambda _: skip + query.limit)


@endpoint("GET runs/{run}/costs/", Role.REVIEWER)
def get_run_costs(actor: Actor, run: str, query: Paging) -> Page[ChargeJson]:
    """Each of a run's own requests, oldest first, with the cause of any cache miss.

    With its subtasks' they add up to its cost. The first 10 changed prefixes of a page have their first difference.
    """
    found, after = find_run(actor, run), query.position or 0
    every = reports.bill(found).charges
    first = bisect_right(every, after, key=lambda charge: charge.seq)
    charges = every[first : first + query.limit + 1]
    return page_of(reports.lines(found, charges), query.limit, charge_json, lambda line: line.charge.seq)


@endpoint("GET signals/", Role.REVIEWER)
def get_signals(actor: Actor, query: Narrowing) -> SignalsJson:
    """Signs of waste and trouble in the latest 2,000 runs, and the levers that would save most.

    A bar's `value` is a sum, or the median if it has a `p95`.
    """
    left = counting.catch_up(actor.workspace, counting.PATIENCE_SECONDS)
    wanted = reports.usual_book(actor, query.wanted)
    return signals_json(wanted.book, profiled(actor, wanted), left)


@endpoint("POST replays/", Role.REVIEWER)
def replay_runs(actor: Actor, body: ReplayBody) -> list[OutcomeJson]:
    """Replays runs, with their subtasks, under each combination of policy, budget and price. Nothing is stored.

    The agent's actions are held fixed, no model is called, and a summary that the record lacks is a stand-in. Steps
    times combinations may be at most 20,000.
    """
    wanted = comparing.variants(body.policies, body.budgets, body.models, body.off_peak)
    runs = comparing.chosen_runs(actor, body.runs)
    comparing.require_quick(runs, len(wanted))
    return comparison_json(comparing.compare(runs, wanted, body.effects))
