"""What the endpoint answered, read from the bytes that were passed on."""

import re
from contextlib import suppress
from dataclasses import dataclass

from compaction.messages import as_text
from runs.engine.completions import Completion, Fault, refusal_of
from runs.gateway.requests import parsed

_DATA = re.compile(rb"^data:(.*)$", re.MULTILINE)
_QUOTED_BYTES = 2000


@dataclass(frozen=True)
class Answer:
    # None if none came.
    status: int | None
    is_stream: bool
    body: bytes
    latency_ms: int
    # Why it ended early, if it did: a fault's cause, and words.
    cut: tuple[str, str] | None = None


def read_answer(answer: Answer) -> tuple[Completion, Fault | None]:
    """A reply that the client can use is no fault, even if it is empty or reached the output limit."""
    completion = Completion(latency_ms=answer.latency_ms)
    chunks = [parsed(line) for line in _DATA.findall(answer.body)] if answer.is_stream else [parsed(answer.body)]
    error = next((chunk["error"] for chunk in chunks if chunk.get("error")), None)
    if answer.status is not None and answer.status >= 300:
        return completion, refusal_of(answer.status, error or as_text(answer.body[:_QUOTED_BYTES]), completion)
    for chunk in chunks:
        with suppress(Fault):
            completion.add(_first_choice(chunk))
    if error:
        return completion, refusal_of(None, error, completion)
    if completion.finish is None:
        return completion, Fault(*answer.cut or ("broken_stream", "The answer ended before the reply was finished."))
    return completion, None


def _first_choice(chunk: dict[str, object]) -> dict[str, object]:
    """With `n` above 1, a stream's chunks take turns."""
    choices = chunk.get("choices")
    if not isinstance(choices, list):
        return chunk
    return chunk | {"choices": [one for one in choices if isinstance(one, dict) and not one.get("index")]}
