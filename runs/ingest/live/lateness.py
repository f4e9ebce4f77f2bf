"""What late spans add to a trace that is in the record already. It goes at the end, since the past cannot change."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace

from runs.ingest.transcript import Compacted, Reply, Result, Transcript, Turn


def added_turns(before: Transcript | None, after: Transcript) -> list[Turn]:
    """Sub-agents' turns are among them, so that the run's totals are right."""
    known = Counter(map(_identity, _turns(before))) if before else Counter()
    latest = next((_identity(turn) for turn in reversed(before.turns if before else ()) if type(turn) is Reply), None)
    added, follows_its_reply = list[Turn](), False
    for turn in _turns(after):
        known[identity := _identity(turn)] -= 1
        is_new = known[identity] < 0
        if isinstance(turn, Reply):
            follows_its_reply = is_new or (identity == latest and not any(type(one) is Reply for one in added))
        if is_new:
            added.append(replace(turn, call=None) if isinstance(turn, Result) and not follows_its_reply else turn)
    return added


def _turns(transcript: Transcript, is_main: bool = True) -> Iterator[Turn]:
    yield from (turn for turn in transcript.turns if is_main or not isinstance(turn, Compacted))
    for child in transcript.children:
        yield from _turns(child, is_main=False)


def _identity(turn: Turn) -> Hashable:
    """Without what a late span may fill in, such as the calls of a reply whose content was not captured."""
    if isinstance(turn, Reply):
        return "reply", turn.usage or turn.content
    return ("result", turn.text) if isinstance(turn, Result) else turn
