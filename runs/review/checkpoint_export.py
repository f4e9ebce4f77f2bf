"""The task's state at a checkpoint, as plain JSON for other systems. Its keys are public."""

from typing import Any

from access.actors import Actor, actor_names
from access.errors import Conflict, NotFound
from compaction.messages import render
from evidence.reading import Texts
from runs.agents.effective import definition_for
from runs.finding import find_run
from runs.record import events as e
from runs.record.casebook import Casebook, Finding
from runs.record.reading import load_state
from runs.record.task import read_milestone, read_question


def export_checkpoint(actor: Actor, run_id: str, seq: int | None = None) -> dict[str, Any]:
    """At that event, or as the run stands."""
    run = find_run(actor, run_id)
    if run.status == "imported":
        raise Conflict(f"Run {run_id} was imported, so it has no task state.")
    if seq is not None and not 0 < seq <= run.head_seq:
        raise NotFound(f"Run {run_id} has no event {seq}; it has {run.head_seq:,}.")
    state, texts = load_state(run, seq), Texts(run.workspace)
    findings, definition = Casebook(run, state, texts).findings, definition_for(run, state)
    names = actor_names({_decider(finding) for finding in findings})
    asked = [item.text.ref for item in state.items if item.kind in ("question", "exception") and item.text]
    noted = read_milestone(texts, state.milestone.span.ref).open_questions if state.milestone else []
    allowed = (
        definition.phases.get(state.phase, definition.tools) if state.allowed_tools is None else state.allowed_tools
    )

    def listed(decided: str, *statuses: str) -> list[dict[str, Any]]:
        return [
            {
                "id": finding.name,
                "metric": finding.made.metric,
                "period": finding.text.period,
                "claim": finding.claim,
                "confidence": finding.text.confidence,
                "definitions": finding.made.definitions,
                "evidence_refs": list(dict.fromkeys(span.ref for span in finding.made.cited)),
                "reason": finding.verdict.reason if finding.verdict else None,
                decided: names.get(_decider(finding)),
                "decided_at": finding.decision.at if finding.decision else None,
            }
            for finding in findings
            if finding.status in statuses
        ]

    return {
        "task_id": run.uid,
        "objective": render([state.goal] if state.goal else [], texts),
        "checkpoint": {"event": state.seq, "step": state.step, "phase": state.phase or None, "status": state.status},
        "accepted_findings": listed("accepted_by", "accepted", "corrected"),
        "rejected_findings": listed("rejected_by", "rejected"),
        "proposed_findings": listed("decided_by", "proposed"),
        "deliverable": state.deliverable
        and {
            "version": state.deliverable.version,
            "evidence": state.deliverable.span.ref,
            "accepted": bool(state.accepted),
        },
        "open_questions": [*(read_question(texts, ref).text for ref in asked), *noted],
        "allowed_next_actions": [
            name
            for name in allowed
            if name in definition.tools and (state.accepted or not definition.tools[name].after_acceptance)
        ],
    }


def _decider(finding: Finding) -> str:
    return (
        finding.decision.payload.by
        if finding.decision and isinstance(finding.decision.payload, e.FindingJudged)
        else ""
    )
