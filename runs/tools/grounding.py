"""Arguments that may not be made up: each value must stand, exactly, in a tool's result or in a person's words."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from evidence.reading import Texts
from runs.agents.definition import Tool
from runs.models import Run
from runs.record import events as e
from runs.record.reading import decoded, stored
from runs.record.sources import PEOPLES_WORDS, is_source, newest_first
from runs.record.state import State

# With a bare comma on either side, it is cells of a CSV row instead.
_GROUPED_NUMBER = re.compile(rb"(?<![\w,.])\d{1,3}(?:,\d{3})+(?:\.\d+)?(?![\w.]\w|\w|,\S)")


def ungrounded(run: Run, state: State, tool: Tool, arguments: dict[str, Any], before_seq: int) -> list[str]:
    """The names of the tool's `grounded` arguments that have a value which nothing before that event holds."""
    wanted = [(name, _Value.of(value)) for name in tool.grounded for value in _values(arguments.get(name))]
    for event, original in newest_first(run, state, (e.ToolResult, *PEOPLES_WORDS), before_seq) if wanted else ():
        result = event.payload if isinstance(event.payload, e.ToolResult) else None
        if not (is_source(event) or (result and result.stubbed)):
            continue
        content = original.read()
        found = [pair for pair in wanted if pair[1].is_in(content)]
        if found and result:
            # A tool that only repeats what the model gave it proves nothing.
            asked = _arguments_of(run, event.step)
            found = [pair for pair in found if not pair[1].is_in(asked)]
        if not (wanted := [pair for pair in wanted if pair not in found]):
            break
    return list(dict.fromkeys(name for name, _ in wanted))


def _values(value: Any) -> Iterator[str | int | float]:
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    elif isinstance(value, str | int | float) and not isinstance(value, bool) and value != "":
        yield value


@dataclass(frozen=True)
class _Value:
    """Whole values only: 12 is not in 4123, 250 is not in 1,250 or -250, and INV-1 is not in INV-1-B."""

    pattern: re.Pattern[bytes]
    is_number: bool

    @classmethod
    def of(cls, value: str | int | float) -> "_Value":
        is_number = not isinstance(value, str) or bool(re.fullmatch(r"-?\d+(\.\d+)?", value, re.ASCII))
        if isinstance(value, str):
            forms = {value, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]}
            body = b"|".join(re.escape(form.encode(errors="surrogatepass")) for form in sorted(forms))
        else:
            digits = f"{Decimal(str(value)).normalize():f}"
            body = re.escape(digits.encode()) + (b"0*" if "." in digits else rb"(?:\.0+)?")
        unsigned = rb"(?<![-.])(?<!\xe2\x88\x92)" if is_number else b""
        # In JSON, a value may follow an escaped line break or tab.
        start = rb"(?:(?<!\w)(?<!\w[.@-])|(?<=\\[nt]))" + unsigned
        return cls(re.compile(rb"%s(?:%s)(?!\w|[.@-]\w)" % (start, body)), is_number)

    def is_in(self, content: bytes) -> bool:
        if self.is_number:
            content = _GROUPED_NUMBER.sub(lambda number: number[0].replace(b",", b""), content)
        return self.pattern.search(content) is not None


def _arguments_of(run: Run, step: int) -> bytes:
    texts = Texts(run.workspace)
    starts = decoded(stored(run, e.CallStarted).filter(step=step))
    return b"\n".join(texts(event.evidence) or b"" for event in starts if event.evidence)
