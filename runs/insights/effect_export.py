"""Effects as JSON and as CSV, a piece at a time."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from runs.insights import spreadsheets
from runs.insights.effect_rows import Effect
from runs.views.excerpts import Excerpt

COLUMNS = (
    *("time_utc", "run", "step", "event", "agent", "agent_version", "stand_in_model", "started_by", "goal", "tool"),
    *("effect", "arguments", "said", "reasoning", "decision", "decided_by", "decided_at", "decision_reason"),
    *("ordered_by", "settled_by", "outcome", "rolled_back", "result", "changes", "revision", "files"),
    *("arguments_ref", "result_ref", "attachment_ref"),
)


def effect_json(effect: Effect) -> dict[str, Any]:
    run, attached = effect.run, effect.attached
    return {
        "at": effect.at,
        "run": run.uid,
        "step": effect.step,
        "seq": effect.seq,
        "agent": run.agent_name,
        "agent_version": effect.version,
        "stand_in": run.stand_in,
        "started_by": effect.starter,
        "goal": effect.goal,
        "tool": effect.tool,
        "effect": effect.effect,
        "arguments": effect.arguments,
        "said": effect.said,
        "reasoning": effect.reasoning,
        "approval": effect.approval,
        "ordered_by": effect.ordered_by or None,
        "undoes": effect.undoes,
        "outcome": effect.outcome,
        "rolled_back": effect.rolled_back,
        "settled": effect.settled,
        "undone": effect.undone,
        "allowed_again": effect.allowed_again,
        "result": effect.result,
        "attachment": msgspec.Raw(attached.content) if attached and attached.content else None,
        "attachment_ref": attached.ref if attached else None,
    }


def as_json(effects: Iterable[Effect]) -> Iterator[bytes]:
    def pieces() -> Iterator[bytes]:
        yield b"["
        for number, effect in enumerate(effects):
            yield (b",\n" if number else b"\n") + msgspec.json.encode(effect_json(effect))
        yield b"\n]\n"

    return spreadsheets.gathered(pieces())


def as_csv(effects: Iterable[Effect]) -> Iterator[bytes]:
    return spreadsheets.as_csv(COLUMNS, map(_cells, effects))


def _text(excerpt: Excerpt | None) -> str:
    if excerpt is None:
        return ""
    if excerpt.loss or excerpt.binary:
        return f"[{excerpt.loss or 'binary'}]"
    return excerpt.text + (f" [cut; {excerpt.size:,} bytes in all]" if excerpt.cut else "")


def _cells(effect: Effect) -> list[object]:
    run, approval, attached = effect.run, effect.approval, effect.attached
    decision: list[object] = [""] * 4
    if approval:
        verdict = "rejected" if not approval.approved else "approved with edits" if approval.edited else "approved"
        decision = [verdict, approval.by, f"{approval.at:%Y-%m-%d %H:%M:%S}", approval.reason]
    changes = ["", "", ""]
    if attached:
        changed = (f"{it.name}: {it.before or 'none'} → {it.after or 'none'}" for it in attached.fields if it.changed)
        files = "\n".join(file.path for file in attached.files)
        changes = [f"[{attached.loss}]" if attached.loss else "\n".join(changed), attached.revision, files]
    return [
        *(f"{effect.at:%Y-%m-%d %H:%M:%S}", run.uid, effect.step, effect.seq, run.agent_name, effect.version),
        *("yes" if run.stand_in else "no", effect.starter.words, effect.goal, effect.tool, effect.effect),
        *(_text(effect.arguments), _text(effect.said), _text(effect.reasoning), *decision, effect.ordered_by),
        *(effect.settled.by if effect.settled else "", effect.outcome, "yes" if effect.rolled_back else "no"),
        *(_text(effect.result), *changes),
        *(part.ref if part else "" for part in (effect.arguments, effect.result, attached)),
    ]
