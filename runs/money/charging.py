"""Counting a request as it is recorded, and telling webhooks what that does to a budget."""

from datetime import datetime

from access.models import Workspace
from runs.clock import now_ms
from runs.models import Run
from runs.money import counting
from runs.money.budgets import Standing, standing
from runs.money.models import BudgetAlert
from runs.money.terms import terms_of
from runs.notifying import outbox
from runs.notifying.models import Webhook
from runs.record import events as e
from runs.record.state import State

_TOPICS = {"ok": (), "warning": (outbox.BUDGET_WARNING,), "reached": (outbox.BUDGET_WARNING, outbox.BUDGET_REACHED)}


def project(run: Run, before: State, event: e.Event) -> None:
    """Imports and traces have no agent, and were not paid through us; the gateway counts its own."""
    if isinstance(event.payload, e.ModelCall) and before.agent and terms_of(run.workspace).has_budget:
        charge(run.workspace, counting.RUNS, event.at, event.payload)


def charge(workspace: Workspace, source: str, moment: datetime, call: e.ModelCall) -> None:
    """Call inside the commit that records the request. `moment` is in UTC."""
    counting.add(workspace, counting.Spent(moment.date(), source, call.stand_in, counting.Tally.of(call)))
    announce(workspace)


def announce(workspace: Workspace) -> None:
    """Call inside a transaction. Each topic is told once for a period and its limit."""
    for one in standing(workspace):
        for topic in _TOPICS[one.state]:
            about = f"{topic} {one.period} {one.starts} {one.limit_usd:f}"
            if BudgetAlert.objects.get_or_create(workspace=workspace, about=about)[1]:
                _post(workspace, topic, one)


def _post(workspace: Workspace, topic: str, one: Standing) -> None:
    facts = {"workspace": workspace.slug, **vars(one), "path": "/admin/budgets/"}
    for webhook in Webhook.objects.filter(workspace=workspace, agent="", paused=False):
        if topic in webhook.topics:
            outbox.queue(webhook, topic, now_ms(), facts)
