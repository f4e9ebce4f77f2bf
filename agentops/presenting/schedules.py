"""Schedules and their starts."""

from dataclasses import asdict

from access.actors import Actor, actor_name
from runs.clock import as_datetime
from runs.schedules import managing, showing
from runs.schedules.plans import plan_of


def summary_json(summary: showing.Summary) -> dict[str, object]:
    parts = {part: getattr(summary.schedule, part) for part in ("name", "agent", "cron", "zone")}
    last = summary.last.outcome if summary.last else None
    return parts | {"status": summary.status, "next_at": summary.next_at, "last_outcome": last}


def start_json(entry: showing.Entry) -> dict[str, object]:
    start = entry.start
    return {
        "due_at": entry.due_at,
        "last_due_at": entry.last_due_at,
        "times": start.times,
        "noted_at": as_datetime(start.noted_ms),
        "outcome": start.outcome,
        "why": entry.why,
        "run": start.run.uid if start.run else None,
    }


def schedule_json(actor: Actor, name: str) -> dict[str, object]:
    found = managing.find_schedule(actor, name)
    plan, owner = plan_of(found), actor_name(found.owner)
    upcoming = [
        {"at": moment, "computed": values} for moment, values in ([] if found.paused else showing.upcoming(plan))
    ]
    more = {"owner": owner, "trouble": showing.trouble(found) or None, "revision": found.revision, "upcoming": upcoming}
    return summary_json(showing.summaries(actor, name=name)[0]) | asdict(plan) | more
