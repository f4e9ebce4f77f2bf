"""What people do to watches. Each is audited, and sending it again changes nothing."""

import json
from dataclasses import asdict

from django.db.models import QuerySet

from access import audit
from access.actors import Actor
from access.errors import BadInput, Conflict
from access.models import AuditEntry, Role
from runs.agents.versions import definition_of, find_version
from runs.clock import HOUR_MS, now_ms
from runs.evaluating.starting import chosen_endpoint, require_sound
from runs.evaluating.tasksets import TaskSet
from runs.watching import gate
from runs.watching.checking import WEEK_MS
from runs.watching.finding import find_check, find_watch, locked, no_watch
from runs.watching.models import Occasion, Outcome, Watch, WatchCheck

TOLERANCE, PASS_DROP = 20, 10
MOST_TOLERANCE = 1000
RECENT_MS = HOUR_MS


def save(
    actor: Actor,
    tasks: TaskSet,
    agent: str,
    *,
    endpoint: str | None = None,
    tolerance: int | None = None,
    pass_drop: int | None = None,
    reason: str = "",
) -> Watch:
    """Adds the agent's watch, or changes it and keeps what is not given. New tasks are checked at once."""
    actor.require(Role.ADMIN, "save a watch")
    if not 0 <= (tolerance or 0) <= MOST_TOLERANCE or not 0 <= (pass_drop or 0) <= 100:
        raise BadInput(
            f"The tolerance is from 0 to {MOST_TOLERANCE:,} percent, and the pass drop from 0 to 100 points."
        )
    current = find_version(actor.workspace, agent)
    found, definition = current.agent, definition_of(actor.workspace, current)
    endpoint = endpoint or Watch.objects.filter(agent=found).values_list("endpoint", flat=True).first()
    endpoint = chosen_endpoint(endpoint)
    context = definition.context
    require_sound(actor, tasks, definition, [context.policy], context.budget_tokens)
    work = [endpoint, tasks.effects, tasks.repeats, [asdict(task) for task in tasks.tasks]]
    basis = actor.workspace.digest(json.dumps(work, sort_keys=True).encode()).hex()
    wanted = {"task_set": tasks.text, "endpoint": endpoint, "basis": basis, "owner": actor.id}
    limits = {"tolerance": tolerance, "pass_drop": pass_drop}
    with locked(found) as old:
        watch = old or Watch(agent=found, tolerance=TOLERANCE, pass_drop=PASS_DROP)
        given = {name: value for name, value in (wanted | limits).items() if value is not None}
        if not (changed := {name: value for name, value in given.items() if getattr(watch, name) != value}):
            return watch
        if "basis" in changed:
            changed["next_ms"] = now_ms() + WEEK_MS
        for name, value in changed.items():
            setattr(watch, name, value)
        watch.save()
        stale = watch.checks.filter(outcome=Outcome.OPEN).exclude(basis=basis)
        stale.update(outcome=Outcome.UNFINISHED, trouble="The watch's tasks or endpoint changed before it ended.")
        if "basis" in changed:
            gate.queue(watch, watch.agent.current or current, Occasion.BASELINE)
            if watch.candidate:
                gate.queue(watch, watch.candidate, Occasion.DEPLOY)
        subject = f"{agent}: {tasks.name} on {endpoint}, within {watch.tolerance}% and {watch.pass_drop} points"
        audit.record(actor, "watch.changed" if old else "watch.created", subject, reason)
    return watch


def remove(actor: Actor, agent: str, reason: str = "") -> bool:
    """Its checks go with it. Their evaluations and runs stay, and so does a staged version."""
    actor.require(Role.ADMIN, "remove a watch")
    with locked(find_version(actor.workspace, agent).agent) as watch:
        if watch:
            watch.delete()
            audit.record(actor, "watch.removed", agent, reason)
    return watch is not None


def start_check(actor: Actor, agent: str, version: int | None = None, *, or_recent: bool = False) -> WatchCheck:
    """Queues a check, or returns the one that is open. By default, of the version that was last deployed or chosen.

    With `or_recent`, the check that a deploy or a saving has just brought about serves too, though it has ended.
    """
    actor.require(Role.OPERATOR, "start a check")
    with locked(find_watch(actor, agent).agent) as watch:
        if watch is None:
            raise no_watch(agent)
        wanted = (version is None and watch.candidate) or find_version(actor.workspace, agent, version)
        recent = watch.checks.filter(created_ms__gt=now_ms() - RECENT_MS, basis=watch.basis).order_by("-number").first()
        is_unasked = recent and recent.occasion in (Occasion.DEPLOY, Occasion.BASELINE) and not recent.trouble
        if or_recent and recent and is_unasked and recent.version == wanted:
            return find_check(watch, recent.number)
        before = watch.checks.count()
        check = gate.queue(watch, wanted, Occasion.ASKED)
        if check.number > before:
            audit.record(actor, "watch.asked", f"{agent}: check {check.number} of v{wanted.number}")
    return find_check(watch, check.number)


def accept(actor: Actor, agent: str, number: int, reason: str = "") -> WatchCheck:
    """Later checks are compared with this one, and its version may be promoted."""
    actor.require(Role.ADMIN, "accept a watch's result")
    with locked(find_watch(actor, agent).agent) as watch:
        if watch is None:
            raise no_watch(agent)
        check, last = find_check(watch, number), gate.accepted(watch).first()
        if why := why_not_acceptable(watch, check):
            raise Conflict(f"Check {number} {why}, so it cannot be accepted.")
        if check != last:
            if check.outcome == Outcome.REGRESSED and not audit.checked_reason(reason):
                raise BadInput(f"Check {number} regressed. Give a reason to accept it.")
            check.accepted_ms = max(now_ms(), (last.accepted_ms or 0) + 1 if last else 0)
            check.accepted_by = actor.id
            check.save(update_fields=["accepted_ms", "accepted_by"])
            audit.record(actor, "watch.accepted", f"{agent}: check {number} of v{check.version.number}", reason)
    return check


def why_not_acceptable(watch: Watch, check: WatchCheck) -> str:
    if check.outcome == Outcome.OPEN or check.trouble:
        return "has not run every task"
    return "" if check.basis == watch.basis else "had other tasks or another endpoint"


def changes(actor: Actor, agent: str) -> QuerySet[AuditEntry]:
    entries = audit.entries(actor, "watch")
    return entries.filter(subject=agent) | entries.filter(subject__startswith=f"{agent}: ")
