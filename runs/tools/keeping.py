"""The built-in tools with which the agent puts something on record. Each answers with its event."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from access.secrets.screening import Screened
from compaction.fitting import fits
from compaction.memory import Unanswerable
from compaction.messages import Span
from compaction.structured import pin_tokens
from compaction.tokens import TokenCounter
from compaction.wire import encodable
from compaction.wording import most_words
from evidence.writing import JSON, Draft
from runs.agents.definition import BUILTIN_TOOL_NAMES, Definition
from runs.record import events as e
from runs.record.journal import Entry, Journal
from runs.record.task import MilestoneText, QuestionText
from runs.tools.lookups import own_evidence, source_evidence

KEEPING = ("note", "milestone", "submit_result", "record_finding", "write_deliverable")
MOST_OPEN_EXCEPTIONS = 50


@dataclass(frozen=True)
class Kept:
    answer: str
    payload: e.Payload
    evidence: Draft | None = None
    # Events that follow it.
    more: Sequence[Entry] = ()


@dataclass(frozen=True)
class Keeping:
    journal: Journal
    definition: Definition
    count: TokenCounter
    inputs: dict[str, Any]

    def keep(self, name: str, arguments: dict[str, Any]) -> Kept:
        if name == "submit_result":
            return self._result(arguments)
        if name == "milestone":
            return self._milestone(arguments)
        text, ref = encodable(arguments.get("text", "")).strip(), arguments.get("ref", "")
        if arguments["kind"] == "pin":
            return self._pin(ref, text)
        if not text:
            raise Unanswerable("Give the note's text.")
        self.require_short(text, "note")
        source = own_evidence(self.journal.run, ref).evidence.ref if ref else None
        evidence = self.journal.prepare(text, sources=(source,) if source else ())
        return Kept("Noted.", e.NoteMade(arguments["kind"], len(evidence.content), source), evidence)

    def question(self, call: int, arguments: dict[str, Any]) -> Kept:
        if sum(item.kind == "exception" for item in self.journal.state.items) >= MOST_OPEN_EXCEPTIONS:
            raise Unanswerable(f"{MOST_OPEN_EXCEPTIONS} exceptions are open, which is the most. Stop and wait.")
        if not (text := encodable(arguments["text"]).strip()):
            raise Unanswerable("Give the text.")
        refs = [own_evidence(self.journal.run, ref).evidence.ref for ref in arguments.get("refs", ())]
        content = msgspec.json.encode(QuestionText(text, [*map(encodable, arguments.get("options", ()))], refs))
        self.require_short(content.decode(), arguments["kind"])
        start = content.index(b":") + 1
        asked = e.QuestionAsked(call, arguments["kind"], len(content), (start, start + len(msgspec.json.encode(text))))
        return Kept(
            "Raised. You will be told when it is resolved.",
            asked,
            self.journal.prepare(Screened(content), JSON, (*refs,)),
        )

    def _result(self, result: dict[str, Any]) -> Kept:
        """The gate has checked it against the schema. These three fields mean the same in every contract."""
        if len(self.journal.state.open_calls) > 1:
            raise Unanswerable("Make submit_result the last call of its reply.")
        period = self.inputs.get(self.definition.period or "")
        if period is not None and str(result.get("period", period)) != str(period):
            raise Unanswerable(f"This run covers the period {period}, and its result must too.")
        metrics = self.definition.metrics
        if metrics and isinstance(metric := result.get("metric"), str) and metric not in metrics:
            raise Unanswerable(f"metric must be one of the definitions that you were given: {', '.join(metrics)}.")
        refs = result.get("source_refs")
        sources = [source_evidence(self.journal.run, str(ref)) for ref in (refs if isinstance(refs, list) else ())]
        content = encodable(json.dumps(result, ensure_ascii=False)).encode()
        evidence = self.journal.prepare(Screened(content), JSON, tuple(source.evidence.ref for source in sources))
        return Kept("Accepted.", e.ResultSubmitted(len(content), tuple(evidence.sources)), evidence)

    def _pin(self, ref: str, quoted: str) -> Kept:
        original = own_evidence(self.journal.run, ref)
        span = Span(original.evidence.ref, 0, original.size)
        if quoted:
            if (start := original.find(quoted.encode())) is None:
                raise Unanswerable(f"{span.ref} does not hold that text. Quote it exactly.")
            span = Span(span.ref, start, start + len(quoted.encode()))
        most = pin_tokens(self.journal.state.budget)
        if not fits(original.read(span.start, min(span.end, span.start + 20 * most)), most, self.count):
            raise Unanswerable(f"A pin holds {most} tokens at most. Give, as text, a quote of the part that you need.")
        return Kept("Pinned.", e.Pinned(span))

    def _milestone(self, arguments: dict[str, Any]) -> Kept:
        phase = self._next_phase(arguments.get("phase"))
        permitted = self.definition.phases.get(phase, tuple(self.definition.tools))
        allowed = arguments.get("allowed_next_actions")
        if allowed is not None:
            # Built-in tools are always allowed, so naming one is harmless.
            allowed = [name for name in allowed if name not in BUILTIN_TOOL_NAMES]
            if beyond := [name for name in allowed if name not in permitted]:
                raise Unanswerable(
                    f"allowed_next_actions can only narrow this phase's tools ({', '.join(permitted) or 'none'});"
                    f" {beyond[0][:80]!r} is not one of them. The milestone was not recorded."
                )
        lists = ([*map(encodable, arguments.get(key, ()))] for key in ("done", "remaining", "open_questions"))
        text = MilestoneText(next(lists), next(lists), next(lists), allowed, phase)
        content = msgspec.json.encode(text)
        self.require_short(content.decode(), "milestone")
        done_at = content.index(b"[")
        done = (done_at, done_at + len(msgspec.json.encode(text.done)))
        reached = e.MilestoneReached(len(content), done, phase, None if allowed is None else tuple(allowed))
        tools = ", ".join(permitted if allowed is None else allowed) or "none"
        limits = f" The phase is {phase}." * bool(phase) + f" Tools allowed: {tools}." * (
            bool(phase) or allowed is not None
        )
        return Kept(f"Recorded.{limits}", reached, self.journal.prepare(Screened(content), JSON))

    def _next_phase(self, asked: str | None) -> str:
        """Phases go in order, or the agent could give itself any tool by naming its phase."""
        order, current = list(self.definition.phases), self.journal.state.phase
        if not order or asked in (None, current):
            return current
        following = order[order.index(current) + 1 :][:1]
        if [asked] != following:
            raise Unanswerable(
                f"The phase is {current}; " + (f"only {following[0]} can follow." if following else "it is the last.")
            )
        return following[0]

    def require_short(self, text: str, noun: str) -> None:
        if (tokens := self.count(text)) > (most := most_words(self.journal.state.budget)):
            raise Unanswerable(f"This {noun} has about {tokens} tokens, and {most} is the most. Shorten it.")
