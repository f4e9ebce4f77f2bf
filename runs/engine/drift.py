"""Drift: a call that redoes finished work. It gave what it gave before a milestone, and that milestone names it."""

import re

from compaction.identifiers import argument_text
from compaction.wire import Call
from runs.agents.definition import BUILTIN_TOOL_NAMES
from runs.engine.session import Session
from runs.record import events as e
from runs.record.reading import decoded, live
from runs.record.task import read_milestone

# The work would be listed in the milestone that ended its phase, or soon after.
_MILESTONES_READ = 5
_VALUE_LENGTHS = range(3, 200)


def listed_as_done(session: Session, result: e.ToolResult, asked: Call) -> int | None:
    """The event of the milestone that lists it, by its tool's name or by one of its arguments."""
    latest = session.state.milestone
    if not (latest and result.repeats and result.repeats < latest.seq):
        return None
    if result.outcome != "ok" or result.tool in BUILTIN_TOOL_NAMES:
        return None
    values = [value for value in argument_text(asked).split("\n") if len(value) in _VALUE_LENGTHS]
    names = "|".join(map(re.escape, [result.tool, result.tool.replace("_", " "), *values[:20]]))
    since = live(session.run, session.state, e.MilestoneReached).filter(seq__gt=result.repeats).order_by("step", "seq")
    for event in decoded(since[:_MILESTONES_READ]):
        done = read_milestone(session.texts, event.evidence or "").done
        if re.search(rf"(?<!\w)(?:{names})(?!\w)", "\n".join(done), re.IGNORECASE):
            return event.seq
    return None
