"""A policy with a common fault: it tells the model the time, ahead of everything else."""

from datetime import UTC, datetime

from msgspec.structs import replace

from compaction import epochs
from compaction.baselines import Truncate
from compaction.policy import Epoch, Plan


class Clocked(Truncate):
    def plan(self, context):
        return Plan("clock", 0)

    def rebuild(self, context, plan, summaries):
        instructions, goal = epochs.opening(context)
        stamped = replace(instructions, parts=(f"It is {datetime.now(UTC).isoformat()}. ", *instructions.parts))
        messages = [stamped, goal, *epochs.history(context.messages)]
        return Epoch(messages, epochs.fates(context.messages, messages, lambda _: ("removed", "older", 0)))
