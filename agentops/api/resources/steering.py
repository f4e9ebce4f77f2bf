"""Stopping and resuming runs, speaking to their agents, and holds."""

from dataclasses import asdict
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, TypedDict

from msgspec import Meta, structs

from access.actors import Actor
from access.errors import BadInput
from access.models import Role
from agentops.api.endpoints import endpoint
from agentops.api.shapes import Input, Number, Reason, Seen
from agentops.presenting.operating import briefing_json, hold_json
from agentops.presenting.runs import RunJson, rules_json, run_json
from runs import actions, curating
from runs.clock import as_datetime
from runs.finding import find_run
from runs.money import waiting
from runs.operating import bulk, holds
from runs.operating.briefing import briefing
from runs.operating.moving import Move
from runs.record.events import Verdict
from runs.views.holds import shown_holds


class Changes(Input):
    steps: Annotated[Number, Meta(description="A new limit.")] | None = None
    tool_calls: Number | None = None
    cost_usd: Decimal | None = None
    budget_tokens: Number | None = None
    version: Annotated[Number, Meta(description="Another version of its agent.")] | None = None
    model: str | None = None
    endpoint: str | None = None
    policy: str | None = None

    @property
    def limits(self) -> actions.NewLimits:
        return actions.NewLimits(self.steps, self.tool_calls, self.cost_usd, self.budget_tokens)

    @property
    def move(self) -> Move | None:
        return None if (move := Move(self.version, self.model, self.endpoint, self.policy)) == Move() else move


class Resume(Changes):
    note: Annotated[str, Meta(description="The agent reads it before its next step.")] = ""
    reason: str = ""
    seen: Seen | None = None


class ResumeMany(Changes, kw_only=True):
    runs: list[str]
    per_minute: Number = bulk.PER_MINUTE
    reason: str = ""


class Settle(Input):
    call: Annotated[Number, Meta(description="The `tool_call` event of the try that is in doubt.")]
    verdict: Verdict
    note: str = ""


class Text(Input):
    text: str


class Pin(Input):
    ref: str
    start: Number = 0
    end: Number | None = None


class Restore(Input):
    event: Annotated[Number, Meta(description="The reply or result that the compaction dropped.")]


class OfAgent(Input):
    agent: str = ""


class Scope(Input):
    agent: str = ""
    tool: str = ""
    workspace: Annotated[bool, Meta(description="Everything, in place of an agent or a tool.")] = False
    reason: str = ""

    @property
    def named(self) -> dict[str, str]:
        if self.workspace == bool(self.agent or self.tool):
            raise BadInput("Name an agent, a tool or both; or set workspace alone.")
        return {"agent": self.agent, "tool": self.tool}


class Stopped(TypedDict):
    cause: str
    status: str
    runs: int
    since: datetime
    why: str


class Turn(TypedDict):
    run: str
    turn_at: datetime | None
    refusal: str | None


@endpoint("POST runs/{run}/pause/", Role.OPERATOR)
def pause_run(actor: Actor, run: str, body: Reason) -> RunJson:
    """Pause a run and its subtasks. A call in flight ends and is recorded."""
    return run_json(actions.pause(actor, run, body.reason))


class Hours(Input):
    off_peak: bool


@endpoint("PUT runs/{run}/off-peak/", Role.OPERATOR)
def set_off_peak(actor: Actor, run: str, body: Hours) -> RunJson:
    """Have an unfinished run and its subtasks work off-peak only, or at any hour."""
    return run_json(waiting.set_off_peak(actor, run, body.off_peak))


@endpoint("POST runs/{run}/cancel/", Role.OPERATOR)
def cancel_run(actor: Actor, run: str, body: Reason) -> RunJson:
    """Cancel a run and its subtasks."""
    return run_json(actions.cancel(actor, run, body.reason))


@endpoint("GET runs/{run}/resume/", Role.REVIEWER)
def preview_resume(actor: Actor, run: str, query: Changes) -> dict[str, Any]:
    """What a resume would rebuild, and what has changed meanwhile."""
    return briefing_json(briefing(actor, run, query.limits, query.move))


@endpoint("POST runs/{run}/resume/", Role.OPERATOR)
def resume_run(actor: Actor, run: str, body: Resume) -> RunJson:
    """Queue a stopped run, if need be with new limits or on another version, model, endpoint or policy."""
    return run_json(
        actions.resume(actor, run, body.limits, move=body.move, note=body.note, reason=body.reason, seen=body.seen)
    )


@endpoint("POST runs/{run}/rerun/", Role.OPERATOR)
def rerun_subtask(actor: Actor, run: str, body: Reason) -> RunJson:
    """Replace a subtask with a fresh one. It answers with the parent."""
    return run_json(actions.rerun(actor, run, body.reason))


@endpoint("POST runs/{run}/settle/", Role.OPERATOR)
def settle_call(actor: Actor, run: str, body: Settle) -> RunJson:
    """Say what became of the call in doubt."""
    return run_json(actions.settle(actor, run, body.call, body.verdict, body.note))


@endpoint("GET stopped/", Role.REVIEWER)
def get_stopped(actor: Actor, query: OfAgent) -> list[Stopped]:
    """The paused, halted and failed runs, counted by cause."""
    return [
        {
            "cause": it.cause,
            "status": it.status,
            "runs": it.count,
            "since": as_datetime(it.oldest_ms),
            "why": it.headline,
        }
        for it in bulk.groups(actor, query.agent)
    ]


@endpoint("POST stopped/resume/", Role.OPERATOR)
def resume_many(actor: Actor, body: ResumeMany) -> list[Turn]:
    """Resume up to 500 runs at a pace. One refusal does not stop the rest."""
    outcomes = bulk.resume_many(actor, body.runs, body.per_minute, body.limits, move=body.move, reason=body.reason)
    return [
        {"run": it.run_id, "turn_at": None if it.refusal else as_datetime(it.not_before_ms), "refusal": it.refusal}
        for it in outcomes
    ]


@endpoint("POST runs/{run}/messages/", Role.OPERATOR)
def send_message(actor: Actor, run: str, body: Text) -> RunJson:
    """Send the agent a message. A completed run goes on, to answer it."""
    return run_json(curating.say(actor, run, body.text))


@endpoint("GET runs/{run}/rules/", Role.REVIEWER)
def get_rules(actor: Actor, run: str) -> list[dict[str, str]]:
    """The rules that stand in each of its requests."""
    return rules_json(find_run(actor, run))


@endpoint("POST runs/{run}/rules/", Role.OPERATOR)
def add_rule(actor: Actor, run: str, body: Text) -> RunJson:
    """Add a rule."""
    return run_json(curating.add_rule(actor, run, body.text))


@endpoint("POST runs/{run}/rules/{ref}/retire/", Role.OPERATOR)
def retire_rule(actor: Actor, run: str, ref: str, body: Reason) -> RunJson:
    """Retire a rule. One of the agent's definition takes an admin."""
    return run_json(curating.retire_rule(actor, run, ref, body.reason))


@endpoint("POST runs/{run}/events/{event}/promote/", Role.OPERATOR)
def promote_note(actor: Actor, run: str, event: int) -> RunJson:
    """Make a rule of what the agent noted."""
    return run_json(curating.promote_note(actor, run, event))


@endpoint("POST runs/{run}/pins/", Role.OPERATOR)
def pin_evidence(actor: Actor, run: str, body: Pin) -> RunJson:
    """Keep a range of evidence in later epochs."""
    return run_json(curating.pin(actor, run, body.ref, body.start, body.end))


@endpoint("DELETE runs/{run}/pins/{ref}/", Role.OPERATOR)
def unpin_evidence(actor: Actor, run: str, ref: str) -> RunJson:
    """Take a pin away."""
    return run_json(curating.unpin(actor, run, ref))


@endpoint("GET runs/{run}/compact/", Role.OPERATOR)
def preview_compaction(actor: Actor, run: str) -> dict[str, Any]:
    """What a compaction would do now, as estimates."""
    return _expected(curating.preview_compaction(actor, run))


@endpoint("POST runs/{run}/compact/", Role.OPERATOR)
def request_compaction(actor: Actor, run: str) -> dict[str, Any]:
    """Compact before the run's next request."""
    return _expected(curating.request_compaction(actor, run))


def _expected(preview: curating.Preview) -> dict[str, Any]:
    return asdict(preview) | {"fates": [structs.asdict(fate) for fate in preview.fates]}


@endpoint("POST runs/{run}/events/{event}/restore/", Role.REVIEWER)
def restore_dropped(actor: Actor, run: str, event: int, body: Restore) -> RunJson:
    """Put back into the prompt something that the compaction at this event dropped."""
    return run_json(curating.restore(actor, run, event, body.event))


@endpoint("POST runs/{run}/events/{event}/correct/", Role.REVIEWER)
def correct_summary(actor: Actor, run: str, event: int, body: Text) -> RunJson:
    """Replace the summary at this event in later epochs."""
    return run_json(curating.correct_summary(actor, run, event, body.text))


@endpoint("GET holds/", Role.REVIEWER)
def get_holds(actor: Actor) -> list[dict[str, Any]]:
    """The holds that are on."""
    return [hold_json(shown) for shown in shown_holds(actor)]


@endpoint("POST holds/", Role.OPERATOR)
def place_hold(actor: Actor, body: Scope) -> list[dict[str, Any]]:
    """Hold a tool, an agent or, as an admin, the workspace. It answers with all holds."""
    holds.place(actor, body.reason, **body.named)
    return get_holds(actor)


@endpoint("POST holds/lift/", Role.OPERATOR)
def lift_hold(actor: Actor, body: Scope) -> list[dict[str, Any]]:
    """Lift a hold. It answers with those that remain."""
    holds.lift(actor, body.reason, **body.named)
    return get_holds(actor)
