"""Plays a finished run again under a policy, with no model. The agent's actions are held fixed.

So it measures what a policy costs and what it leaves in the prompt, not how a model would behave with that prompt.
"""

from collections.abc import Collection, Sequence

from compaction.conversation import Json
from compaction.replay.plain import PlainScript
from compaction.replay.playback import Playback, Setup
from compaction.replay.study import Study
from compaction.replay.tally import Tally

__all__ = ["PlainScript", "Playback", "Setup", "Study", "Tally", "replay"]


def replay(messages: Sequence[Json], setup: Setup, effects: Collection[str] = ()) -> Tally:
    """For Chat Completions messages. `effects` are tools that must not be called twice. Raises OverBudget."""
    return Playback(Study(PlainScript(messages, dict.fromkeys(effects, "once"))), setup).play()
