"""What a resume or a rollback would do, and holds."""

from dataclasses import asdict

from agentops.presenting.inbox import item_json
from agentops.presenting.runs import run_json
from runs.operating import rollback as rolling
from runs.operating.briefing import Briefing
from runs.views.approvals import Entry
from runs.views.holds import ShownHold


def briefing_json(found: Briefing) -> dict[str, object]:
    return {
        "run": run_json(found.run),
        "objective": found.objective,
        "deliverable": found.deliverable,
        "done": found.done,
        "pending": found.pending,
        "next_calls": [{"call": words, "status": call.status} for call, words in found.next_calls],
        "items": [item_json(Entry(item)) for item in found.items],
        "decisions": found.decisions,
        "needed": [asdict(needed) for needed in found.needed],
        "more_needed": found.more_needed,
        "prompt_tokens": found.prompt_tokens,
        "current_version": found.current_version,
        "changes": [asdict(change) for change in found.changes],
        "stale": [
            {
                "ref": stale.result.evidence,
                "tool": stale.tool,
                "at": stale.result.at,
                "fresh_minutes": stale.fresh_minutes,
                "in_prompt": stale.in_prompt,
                "resting": [event.seq for event in stale.resting],
            }
            for stale in found.stale
        ],
    }


def rollback_json(found: rolling.Preview) -> dict[str, object]:
    return {
        "run": found.run.uid,
        "step": found.point.step,
        "event": found.point.seq,
        "seen": found.run.head_seq,
        "effects": [
            {
                "id": effect.id,
                "run": effect.attempt.made_in,
                "step": effect.attempt.step,
                "tool": effect.attempt.tool,
                "effect": effect.attempt.effect,
                "arguments": effect.attempt.arguments_ref,
                "undo": effect.undoing,
                "no_undo": effect.why_not or None,
            }
            for effect in found.effects
        ],
        "more_effects": found.more_effects,
        "decisions": [
            {
                "run": each.run_id,
                "event": each.event.seq,
                "by": each.by,
                "words": each.words,
                "droppable": each.droppable,
            }
            for each in found.decisions
        ],
        "edited_versions": found.edited_versions,
        "more_decisions": found.more_decisions,
        "subtasks": [child.uid for child in found.subtasks],
        "obstacle": found.obstacle and found.obstacle.words,
    }


def hold_json(shown: ShownHold) -> dict[str, object]:
    it = shown.hold
    placed = {"reason": it.reason, "by": shown.by, "at": it.placed_at}
    return {"agent": it.agent or None, "tool": it.tool or None, **placed, "runs": shown.runs}
