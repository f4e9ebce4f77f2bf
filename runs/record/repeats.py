"""Telling a stuck agent from a persistent one. A fingerprint stands for a tool, its input and its output."""

from msgspec import Struct

SAME_CALL_LIMIT = 3
# In steps, not calls: one reply's parallel failures must not use up the warning before the agent has read it.
SAME_ERROR_WARNING = 3
SAME_ERROR_LIMIT = 6
# Keeps the state bounded. A cycle longer than this is left to the limit on steps.
_MOST_COUNTED = 100


class Repeats(Struct, omit_defaults=True):
    # Since the last fingerprint that was new to the run.
    counts: dict[int, int] = {}
    looping_tool: str | None = None
    error: int = 0
    error_tool: str = ""
    error_steps: int = 0
    error_last_step: int = 0

    def count_call(self, tool: str, fingerprint: int, new_to_run: bool) -> None:
        if new_to_run:
            self.counts.clear()
            self.looping_tool = None
        self.counts[fingerprint] = self.counts.get(fingerprint, 0) + 1
        if self.counts[fingerprint] >= SAME_CALL_LIMIT:
            self.looping_tool = tool
        if len(self.counts) > _MOST_COUNTED:
            del self.counts[next(iter(self.counts))]

    def count_error(self, tool: str, error: int, step: int) -> bool:
        """`error` is 0 for a success. Says whether the agent should now be warned."""
        if error != self.error:
            self.error, self.error_tool, self.error_steps, self.error_last_step = error, tool, 0, 0
        if not error or step == self.error_last_step:
            return False
        self.error_steps, self.error_last_step = self.error_steps + 1, step
        return self.error_steps == SAME_ERROR_WARNING
