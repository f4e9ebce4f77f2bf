"""Getting at rows: from the request if they are in view, and otherwise by naming the calls that bring them."""

from dataclasses import dataclass

from agentops.demo.standin.answers import Call, Json
from agentops.demo.standin.brains.conversation import Conversation, Outcome
from agentops.demo.standin.brains.review.case import Case
from agentops.demo.standin.brains.review.subtasks import SOURCES
from agentops.demo.standin.brains.review.tables import Row, rows_in


class Wanted(Exception):
    """The work goes on once these calls have been answered."""

    def __init__(self, why: str, calls: list[Call]) -> None:
        self.why, self.calls = why, calls


@dataclass(frozen=True)
class Desk:
    conversation: Conversation
    case: Case

    @property
    def month(self) -> str:
        return str(self.conversation.inputs.get("month", ""))

    def offers(self, tool: str) -> bool:
        return tool in self.conversation.tools

    def query(self, tool: str, **more: str) -> Call:
        return Call(tool, {"month": self.month, **more})

    def answers(self, why: str, *calls: Call) -> list[Outcome]:
        """A call whose answer is in view is never made again, whatever that answer was."""
        found = [self._answer(call.name, call.arguments) for call in calls]
        if missing := [call for call, outcome in zip(calls, found, strict=True) if outcome is None]:
            raise Wanted(why, missing)
        return [outcome for outcome in found if outcome]

    def _answer(self, tool: str, arguments: Json | str) -> Outcome | None:
        return next(
            (o for o in reversed(self.conversation.outcomes) if (o.tool, o.arguments) == (tool, arguments)), None
        )

    def totals(self, subtask: str, column: str) -> list[Row]:
        """The monthly rows that a subtask worked from, oldest first. Without its result, the source is asked."""
        source = SOURCES[subtask]
        if subtask not in self.case.results:
            goal = f"Report {source.title} for {self.month}, and its change from the month before."
            raise Wanted("Each source can be analysed apart.", [Call("delegate", {"subtask": subtask, "goal": goal})])
        if (refs := self.case.results[subtask]) and self.offers("read_evidence"):
            calls = [Call("read_evidence", {"ref": ref}) for ref in refs]
        else:
            calls = [self.query(tool) for tool in (source.totals, *source.context)]
        rows = rows_in(self.answers("A finding must quote the rows themselves.", *calls), column)
        return rows if len(rows) > 1 and rows[-1].cells["month"] == self.month else []
