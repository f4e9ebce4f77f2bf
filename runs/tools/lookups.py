"""The built-in tools that look something up."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast, get_args

from compaction.memory import MOST_ENTRIES, Pager, Source, Unanswerable
from compaction.messages import render
from compaction.policy import Topic
from evidence.reading import Original, originals
from runs.agents.definition import BUILTIN_TOOL_NAMES, Definition
from runs.models import Run
from runs.record import events as e
from runs.record.reading import MAX_SEQ, decoded, live
from runs.record.sources import PEOPLES_WORDS, is_source, may_read, newest_first, origin_of
from runs.record.task import RecordedTask
from runs.tools.recall import recall

_ENTRIES_A_PAGE = MOST_ENTRIES + 1


def own_evidence(run: Run, ref: str) -> Original:
    original = originals(run.workspace, [ref.strip()]).get(ref.strip())
    if original is None or not may_read(run, original.evidence):
        raise Unanswerable('This run has no such reference. read_ledger("steps") lists the ones it has.')
    return original


def source_evidence(run: Run, ref: str) -> Original:
    """What a claim may rest on: what a tool returned or a person said, and never what a model wrote."""
    original = own_evidence(run, ref)
    if not is_source(origin_of(original.evidence)):
        raise Unanswerable(
            f"{original.evidence.ref} is not a source: cite the result of one of your tools, and no summary, reply or"
            " look-up."
        )
    return original


@dataclass(frozen=True)
class Page:
    content: bytes
    sources: tuple[str, ...] = ()


@dataclass(frozen=True)
class Lookups:
    task: RecordedTask
    definition: Definition
    pager: Pager

    def answer(self, name: str, arguments: dict[str, Any]) -> Page:
        skip = min(int(arguments.get("skip", 0)), MAX_SEQ)
        if name == "load_guide":
            return Page(self.definition.guides[arguments["name"]].text.encode())
        if name == "read_ledger":
            return Page(self.pager.listing(arguments["topic"], self._entries(arguments["topic"], skip), skip))
        if name == "search":
            return self._search(arguments["query"], bool(arguments.get("earlier_runs")), skip)
        original = own_evidence(self.task.run, arguments["ref"])
        ref = original.evidence.ref
        if original.evidence.erased:
            return Page(f"[{original.evidence.loss}: {ref}]".encode())
        return Page(self.pager.read_evidence(ref, original, arguments), (ref,))

    def _search(self, query: str, earlier_runs: bool, skip: int) -> Page:
        if earlier_runs:
            notes = recall(self.task.run, query, self.definition.context.recall_model)[skip:]
            page = self.pager.listing("notes of earlier runs, not rules", (note.line for note in notes), skip)
            shown = tuple(note.ref for note in notes[: page.count(b"\n")])
            # Only those that it is shown pass their labels on to this run.
            for ref in shown:
                self.task.texts(ref, 0, 1)
            return Page(page, shown)
        searched: list[str] = []
        page = self.pager.search(query, self._sources(searched), skip)
        return Page(page, tuple(ref for ref in searched if ref.encode() in page))

    def _sources(self, searched: list[str]) -> Iterator[tuple[str, str, Source]]:
        """Results first, as they are the sources."""
        for kinds in ((e.ToolResult,), (*PEOPLES_WORDS, e.ModelReplied, e.SummaryMade, e.SummaryCorrected)):
            for event, original in newest_first(self.task.run, self.task.state, kinds, self.task.state.reply_seq):
                tool = event.payload.tool if isinstance(event.payload, e.ToolResult) else ""
                if tool not in BUILTIN_TOOL_NAMES or tool == "delegate":
                    searched.append(original.evidence.ref)
                    yield f"step {event.step} {tool or event.kind}", original.evidence.ref, original

    def _entries(self, topic: str, skip: int) -> Iterator[str]:
        if topic in get_args(Topic):
            facts = self.task.facts(cast(Topic, topic), _ENTRIES_A_PAGE, skip)
            yield from (render(fact.parts, self.task.texts) for fact in facts.entries)
            return
        kinds = (e.SummaryMade, e.SummaryCorrected) if topic == "summaries" else (e.ModelReplied, e.ToolResult)
        for event in decoded(
            live(self.task.run, self.task.state, *kinds).order_by("-seq")[skip : skip + _ENTRIES_A_PAGE]
        ):
            match event.payload:
                case e.SummaryMade() as summary:
                    yield f"steps {summary.first_step} to {summary.last_step}: {summary.failure or event.evidence}"
                case e.SummaryCorrected() as fix:
                    yield f"steps {fix.first_step} to {fix.last_step}, corrected by a person: {event.evidence}"
                case e.ModelReplied():
                    yield f"step {event.step} your reply and arguments: {event.evidence}"
                case e.ToolResult() as result:
                    yield f"step {event.step} {result.tool} {result.outcome}, {result.size} bytes: {event.evidence}"
