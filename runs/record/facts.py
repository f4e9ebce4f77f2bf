"""The task's state in words, for a new epoch and for the agent's own look-ups. It quotes evidence; it never copies."""

from collections.abc import Sequence

from compaction.messages import Parts, Span
from compaction.policy import Facts, Topic
from compaction.previews import quote
from compaction.tokens import TokenCounter
from evidence.reading import Texts
from runs.models import Attempt, Run
from runs.record import events as e
from runs.record import ledger
from runs.record.fold import CHECK
from runs.record.reading import decoded, stored

# The most of each text that an entry quotes; its reference leads to the rest.
ARGUMENT_TOKENS = 100
ERROR_TOKENS = 150
OUTCOME_TOKENS = 40
_QUOTED_BYTES = 4096
VERDICTS: dict[e.Verdict, str] = {
    "happened": "took effect",
    "run_again": "did not take effect and could run again",
    "failed": "did not take effect and must not run again",
}


class FactSource:
    def __init__(self, run: Run, texts: Texts, count: TokenCounter) -> None:
        self._run, self._texts, self._count = run, texts, count

    def __call__(self, topic: Topic, limit: int, skip: int = 0) -> Facts:
        if topic == "decisions":
            return self._decisions(limit, skip)
        attempts = ledger.open_failures(self._run) if topic == "failures" else ledger.completed_effects(self._run)
        newest = list(attempts[skip : skip + limit])
        self._texts.preload(ref for attempt in newest for ref in (attempt.arguments_ref, attempt.result_ref))
        total = len(newest) if len(newest) < limit and not skip else attempts.count()
        return Facts(total, [self._attempt(attempt) for attempt in newest])

    def _attempt(self, attempt: Attempt) -> Parts:
        arguments = self._quote(Span(attempt.arguments_ref, 0, attempt.arguments_size), ARGUMENT_TOKENS)
        tokens = OUTCOME_TOKENS if attempt.outcome == "ok" else ERROR_TOKENS
        outcome = self._quote(Span(attempt.result_ref, 0, attempt.result_size), tokens)
        return (f"step {attempt.step} {attempt.tool} ", *arguments, " -> ", *outcome)

    def _decisions(self, limit: int, skip: int) -> Facts:
        entries: list[Parts] = []
        for event in decoded(stored(self._run, e.CallSettled).order_by("-step", "-seq")):
            settled = event.payload
            if isinstance(settled, e.CallSettled) and settled.by != CHECK:
                note = (": ", *self._quote(event.span(settled.size), ERROR_TOKENS)) if settled.size else ()
                entries.append(
                    (f"step {event.step}: an operator found that {settled.tool} {VERDICTS[settled.verdict]}", *note)
                )
        return Facts(len(entries), entries[skip : skip + limit])

    def _quote(self, span: Span, tokens: int) -> Sequence[str | Span]:
        content = self._texts(span.ref, 0, min(span.end, _QUOTED_BYTES))
        return (span,) if content is None else quote(span, content, tokens, self._count)
