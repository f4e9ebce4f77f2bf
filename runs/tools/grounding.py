"""Arguments that may not be made up: each value must stand, exactly, in a tool's result or in a person's words."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from evidence.reading import Texts
from runs.agents.definition import BUILTIN_TOOL_NAMES, Tool
from runs.models import Run
from runs.record import events as e
from runs.record.reading import decoded, stored
from runs.record.sources import PEOPLES_WORDS, newest_first


def ungrounded(run: Run, tool: Tool, arguments: dict[str, Any], before_seq: int) -> list[str]:
    """The names of the tool's `grounded` arguments that have a value which nothing before that event holds."""
    wanted = [(name, _pattern(value)) for name in tool.grounded for value in _values(arguments.get(name))]
    for event, original in newest_first(run, (e.ToolResult, *PEOPLES_WORDS), before_seq) if wanted else ():
        result = event.payload if isinstance(event.payload, e.ToolResult) else None
        if result and (result.outcome != "ok" or (result.tool in BUILTIN_TOOL_NAMES and result.tool != "load_guide")):
            continue
        content = original.read()
        found = [pair for pair in wanted if pair[1].search(content)]
        if found and result:
            # A tool that only repeats what the model gave it proves nothing.
            asked = _arguments_of(run, event.step)
            found = [pair for pair in found if not pair[1].search(asked)]
        if not (wanted := [pair for pair in wanted if pair not in found]):
            break
    return list(dict.fromkeys(name for name, _ in wanted))


def _values(value: Any) -> Iterator[str | int | float]:
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    elif isinstance(value, str | int | float) and not isinstance(value, bool) and value != "":
        yield value


def _pattern(value: str | int | float) -> re.Pattern[bytes]:
    """A whole value only: 12 is not in 4123, and INV-1 is not in INV-1-B."""
    if isinstance(value, str):
        forms = {value, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]}
        body = b"|".join(re.escape(form.encode(errors="surrogatepass")) for form in sorted(forms))
    else:
        digits = f"{Decimal(str(value)).normalize():f}"
        body = re.escape(digits.encode()) + (b"0*" if "." in digits else rb"(?:\.0+)?")
    # In JSON, a value may follow an escaped line break or tab.
    return re.compile(rb"(?:(?<!\w)(?<!\w[.@-])|(?<=\\[nt]))(?:%s)(?!\w|[.@-]\w)" % body)


def _arguments_of(run: Run, step: int) -> bytes:
    texts = Texts(run.workspace)
    starts = decoded(stored(run, e.CallStarted).filter(step=step))
    return b"\n".join(texts(event.evidence) or b"" for event in starts if event.evidence)
