"""Holds as pages and commands show them."""

from dataclasses import dataclass

from django.db.models import Count

from access.actors import Actor, actor_names
from runs.agents.versions import definition_of, find_version
from runs.models import Hold, Run
from runs.operating.holds import holds, scope
from runs.schedules.managing import schedules
from runs.views.excerpts import one_line

_NAMED_IN_BANNER = 3


@dataclass(frozen=True)
class ShownHold:
    hold: Hold
    scope: str
    by: str
    runs: int
    schedules: int


def shown_holds(actor: Actor, agent: str | None = None) -> list[ShownHold]:
    """With `agent`, those that may reach it. A run within the reach of two holds counts beside both."""
    found = list(holds(actor) if agent is None else holds(actor).filter(agent__in=["", agent]))
    if not found:
        return []
    workspace = actor.workspace
    held = Run.objects.filter(workspace=workspace, status="waiting", cause="held")
    groups = list(held.values_list("agent_name", "agent_version").annotate(Count("pk")))
    tools = {
        (name, number): definition_of(workspace, find_version(workspace, name, number)).tools
        for name, number, _ in (groups if any(hold.tool for hold in found) else ())
    }
    scheduled = list(schedules(actor).filter(paused=False).values_list("agent", flat=True))
    names = actor_names(hold.placed_by for hold in found)

    def shown(hold: Hold) -> ShownHold:
        runs = sum(
            count
            for name, number, count in groups
            if hold.agent in ("", name) and (not hold.tool or hold.tool in tools[name, number])
        )
        stopped = 0 if hold.tool else sum(hold.agent in ("", name) for name in scheduled)
        return ShownHold(hold, scope(hold.agent, hold.tool), names.get(hold.placed_by, hold.placed_by), runs, stopped)

    return [shown(hold) for hold in found]


def banner(actor: Actor) -> str:
    """One line for the top of every page, widest hold first; "" while nothing is held."""
    found = list(holds(actor).order_by("tool", "agent"))
    if len(found) == 1:
        return f"There is a hold on {scope(found[0].agent, found[0].tool)}: {one_line(found[0].reason, 160)}"
    named = [scope(hold.agent, hold.tool) for hold in found[:_NAMED_IN_BANNER]]
    named += [f"{len(found) - len(named):,} more"] * (len(found) > len(named))
    return f"There are holds on {', '.join(named[:-1])} and {named[-1]}." if found else ""
