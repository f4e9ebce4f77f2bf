"""The tools that let an agent reach what is not in its prompt. Their definitions are short: every request pays."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from access.errors import BadInput
from compaction.messages import character_start, erased_mark, render
from compaction.policy import TOPICS
from compaction.previews import MAX_BYTES_A_TOKEN, fitting_head
from compaction.tokens import TokenCounter
from evidence.reading import Original, Texts, originals
from runs.agents.definition import Tool
from runs.models import Run
from runs.record import events as e
from runs.record.facts import FactSource
from runs.record.reading import MAX_SEQ, decoded, stored

BUILT_IN = "built-in"
_ENTRIES_A_PAGE = 100
_HEADER_TOKENS = 45
# A match in a longer line starts the page this far before it.
_LEAD_IN_BYTES = 200


def _tool(name: str, description: str, required: str, **properties: dict[str, Any]) -> Tool:
    schema = {"type": "object", "properties": properties, "required": [required], "additionalProperties": False}
    return Tool(name, BUILT_IN, "read", description, schema)


BUILTINS = {
    tool.name: tool
    for tool in (
        _tool(
            "read_evidence",
            "Read a page of an ev_ reference, from a byte offset or from the next match of find.",
            "ref",
            ref={"type": "string"},
            offset={"type": "integer", "minimum": 0},
            find={"type": "string"},
        ),
        _tool(
            "read_ledger",
            "List this run's past, newest first.",
            "topic",
            topic={"enum": ["steps", "summaries", *TOPICS]},
            skip={"type": "integer", "minimum": 0},
        ),
    )
}


@dataclass(frozen=True)
class Page:
    content: bytes
    sources: tuple[str, ...] = ()


@dataclass(frozen=True)
class Memory:
    """Answers the built-in tools. A page always fits `allowance`, so it is never trimmed and paging makes progress."""

    run: Run
    texts: Texts
    count: TokenCounter
    allowance: int

    def answer(self, name: str, arguments: dict[str, Any]) -> Page:
        if name == "read_evidence":
            return self._read_evidence(arguments["ref"], int(arguments.get("offset", 0)), arguments.get("find"))
        return self._read_ledger(arguments["topic"], min(int(arguments.get("skip", 0)), MAX_SEQ))

    def _read_evidence(self, ref: str, offset: int, find: str | None) -> Page:
        ref = ref.strip()
        original = originals(self.run.workspace, [ref]).get(ref)
        if original is None or original.evidence.run_key != self.run.pk:
            raise BadInput('This run has no such reference. read_ledger("steps") lists the ones it has.')
        if original.evidence.erased:
            return Page(erased_mark(ref).encode())
        if offset > original.size:
            raise BadInput(f"{ref} has only {original.size} bytes.")
        if find:
            match = original.find(find.encode(errors="surrogatepass"), offset)
            if match is None:
                return Page(f"[{ref}: no match from byte {offset} on]".encode())
            offset = max(self._line_start(original, match), offset)
        room = max(self.allowance - _HEADER_TOKENS, 4)
        before = min(offset, 3)
        window = original.read(offset - before, offset + room * MAX_BYTES_A_TOKEN + 4)
        aligned = character_start(window, before)
        start, window = offset - before + aligned, window[aligned:]
        size = fitting_head(window, room, self.count) or min(len(window), 4)
        end = start + size
        after = f"next offset {end}" if end < original.size else "end"
        return Page(f"[{ref} bytes {start}-{end} of {original.size}; {after}]\n".encode() + window[:size], (ref,))

    def _line_start(self, original: Original, match: int) -> int:
        start = max(match - min(_LEAD_IN_BYTES, self.allowance // 2), 0)
        return start + original.read(start, match).rfind(b"\n") + 1

    def _read_ledger(self, topic: str, skip: int) -> Page:
        lines: list[str] = []
        room = self.allowance - _HEADER_TOKENS
        for line in self._entries(topic, skip):
            tokens = self.count(line) + 1
            if lines and tokens > room:
                break
            room -= tokens
            lines.append(line)
        if not lines:
            return Page(f"[No {'more ' if skip else ''}{topic}]".encode())
        return Page("\n".join([f"[{topic}, newest first; go on with skip={skip + len(lines)}]", *lines]).encode())

    def _entries(self, topic: str, skip: int) -> Iterator[str]:
        if topic in TOPICS:
            facts = FactSource(self.run, self.texts, self.count)(topic, _ENTRIES_A_PAGE, skip)
            yield from (render(entry, self.texts) for entry in facts.entries)
            return
        kinds = (e.SummaryMade,) if topic == "summaries" else (e.ModelReplied, e.ToolResult)
        for event in decoded(stored(self.run, *kinds).order_by("-seq")[skip : skip + _ENTRIES_A_PAGE]):
            match event.payload:
                case e.SummaryMade() as summary:
                    yield f"steps {summary.first_step} to {summary.last_step}: {summary.failure or event.evidence}"
                case e.ModelReplied():
                    yield f"step {event.step} your reply and arguments: {event.evidence}"
                case e.ToolResult() as result:
                    yield f"step {event.step} {result.tool} {result.outcome}, {result.size} bytes: {event.evidence}"
