"""The calls for which a guard halted a run."""

from collections import Counter
from itertools import takewhile

from runs.models import Run
from runs.record import events as e
from runs.record.reading import decoded, stored
from runs.record.repeats import SAME_CALL_LIMIT, SAME_ERROR_LIMIT

# Three rounds of the longest cycle that the guard can see, and some to spare.
_SEARCHED = 400


def repeated_results(run: Run, cause: str, step: int) -> list[e.Event]:
    """Oldest first. Read from the results, as the state forgets its counts once a person writes."""
    if cause not in ("loop", "same_error"):
        return []
    latest = decoded(stored(run, e.ToolResult).filter(step__lte=step).order_by("-step", "-seq")[:_SEARCHED])
    results = [(event, result) for event in latest if isinstance(result := event.payload, e.ToolResult)]
    results = [(event, result) for event, result in results if result.fingerprint]
    if not results:
        return []
    if cause == "same_error":
        same = takewhile(lambda pair: pair[1].error_kind == results[0][1].error_kind, results)
        return list({event.step: event for event, _ in same}.values())[:SAME_ERROR_LIMIT][::-1]
    counts = Counter(result.fingerprint for _, result in results)
    last_step = (result.fingerprint for event, result in results if event.step == results[0][0].step)
    repeated = max(last_step, key=counts.__getitem__)
    return [event for event, result in results if result.fingerprint == repeated][:SAME_CALL_LIMIT][::-1]
