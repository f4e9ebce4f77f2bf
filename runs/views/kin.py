"""The runs that came of a run: its subtasks, forks and next version."""

from dataclasses import dataclass

from access.actors import Actor
from runs.finding import RunFilter, list_runs
from runs.models import SUBTASK, Run
from runs.record import events as e
from runs.record.reading import decoded, stored
from runs.record.state import RESUMABLE
from runs.views.excerpts import Excerpt, Shelf
from runs.views.listing import Listed, listed

MOST_OFFSPRING = 30
_RESULT_ROOM = 1_500
_MOST_CANDIDATES = 15


@dataclass(frozen=True)
class ShownSubtask:
    item: Listed
    # Its result, or why it has none; None until its parent has heard.
    outcome: Excerpt | None

    @property
    def is_stopped(self) -> bool:
        return self.item.run.status in RESUMABLE


@dataclass(frozen=True)
class Offspring:
    subtasks: list[ShownSubtask]
    branches: list[Listed]
    has_more: bool

    @property
    def standing(self) -> list[tuple[str, str, str]]:
        """Changes when a live page has something new to show."""
        items = [*(subtask.item for subtask in self.subtasks), *self.branches]
        return [(item.run.uid, item.status, item.run.cost_text) for item in items]


def offspring(run: Run) -> Offspring:
    """The newest, oldest first."""
    found = list(run.offspring.order_by("-pk")[: MOST_OFFSPRING + 1])
    if not (runs := found[:MOST_OFFSPRING][::-1]):
        return Offspring([], [], False)
    ends = decoded(stored(run, e.SubtaskEnded).order_by("-step", "-seq")[: 2 * MOST_OFFSPRING])
    outcomes = {end.payload.run: end.evidence for end in ends if isinstance(end.payload, e.SubtaskEnded)}
    shelf = Shelf(run.workspace, [*(child.title_ref for child in runs), *outcomes.values()])
    return Offspring(
        [
            ShownSubtask(listed(child, shelf), shelf.excerpt(outcomes.get(child.uid), _RESULT_ROOM, indent=True))
            for child in runs
            if child.relation == SUBTASK
        ],
        [listed(child, shelf) for child in runs if child.relation != SUBTASK],
        len(found) > len(runs),
    )


def comparable(actor: Actor, run: Run) -> list[Listed]:
    """Its origin and its family, and then the newest runs of its agent."""
    family = list_runs(actor).filter(family=run.family, subtask=run.subtask)
    of_agent = list_runs(actor, RunFilter(agent=run.agent_name))
    origin = [run.origin] if run.origin and run.relation != SUBTASK else []
    others = (other for runs in (family, of_agent) for other in runs.select_related("origin")[: _MOST_CANDIDATES + 1])
    runs = [other for other in dict.fromkeys([*origin, *others]) if other != run][:_MOST_CANDIDATES]
    shelf = Shelf(run.workspace, (other.title_ref for other in runs))
    return [listed(other, shelf) for other in runs]
