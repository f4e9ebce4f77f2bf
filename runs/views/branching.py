"""What the pages for a rollback and a fork show: points to choose from, effects, and texts to edit."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from compaction.messages import Span
from runs.models import Run
from runs.operating.points import checkpoints
from runs.operating.rollback import Effect
from runs.record.reading import decoded, stored
from runs.record.state import State
from runs.views.excerpts import Excerpt, Shelf, excerpt_of
from runs.views.quoting import Quoted, quoted
from runs.views.timeline import Row, rows_of

PAGE_CHECKPOINTS = 25
_EDITABLE_ROOM = 40_000
_LINE = 200
# Shared among the calls that would undo effects.
_UNDOINGS_ROOM = 80_000
_PIN_ROOM = 1_500
_REASONS = {
    "start": "The start",
    "effect": "Before an effect",
    "phase": "End of a phase",
    "revision": "A new version",
    "definition": "A changed definition",
    "interval": "Routine",
    "rollback": "After a rollback",
    "fork": "Start of a fork",
    "moved": "After a move",
}


@dataclass(frozen=True)
class CheckpointPage:
    # Why each was taken, and its event.
    rows: list[tuple[str, Row]]
    older_than: int | None


@dataclass(frozen=True)
class ShownEffect:
    effect: Effect
    arguments: str
    result: str
    undo_arguments: Excerpt | None


def checkpoint_page(run: Run, before: int | None = None) -> CheckpointPage:
    """Newest first."""
    found = checkpoints(run) if before is None else checkpoints(run).filter(seq__lt=before)
    reasons = dict(found.values_list("seq", "reason")[: PAGE_CHECKPOINTS + 1])
    shown = list(reasons)[:PAGE_CHECKPOINTS]
    rows = rows_of(run, decoded(stored(run).filter(seq__in=shown).order_by("-seq")))
    return CheckpointPage(
        [(_REASONS.get(reason := reasons[row.event.seq], reason), row) for row in rows],
        shown[-1] if len(reasons) > len(shown) else None,
    )


def shown_effects(run: Run, effects: Sequence[Effect]) -> list[ShownEffect]:
    shelf = Shelf(
        run.workspace, (ref for one in effects for ref in (one.attempt.arguments_ref, one.attempt.result_ref))
    )
    room = _UNDOINGS_ROOM // max(sum(bool(effect.undoing) for effect in effects), 10)
    return [
        ShownEffect(
            effect,
            shelf.line(effect.attempt.arguments_ref, _LINE),
            shelf.line(effect.attempt.result_ref or None, _LINE, effect.attempt.result_size),
            excerpt_of(effect.attempt.arguments_ref, json.dumps(effect.undoing.arguments, ensure_ascii=False), room)
            if effect.undoing
            else None,
        )
        for effect in effects
    ]


def editable_texts(run: Run, state: State) -> dict[str, str]:
    """The goal and the instructions. One that cannot be shown whole is empty, so that a cut copy is never sent back."""
    refs = {"goal": state.goal, "instructions": state.instructions}
    shelf = Shelf(run.workspace, (span.ref for span in refs.values() if span))
    excerpts = {name: shelf.excerpt(span.ref, _EDITABLE_ROOM) if span else None for name, span in refs.items()}
    return {
        name: excerpt.text.replace("\r\n", "\n").strip() if excerpt and not excerpt.cut else ""
        for name, excerpt in excerpts.items()
    }


def shown_pins(run: Run, pins: Sequence[Span]) -> list[Quoted]:
    shelf = Shelf(run.workspace, (pin.ref for pin in pins))
    return [quoted((pin,), shelf, _PIN_ROOM) for pin in pins]
