"""`record_finding`: every citation is found in its original, and every figure read there or recomputed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import msgspec

from access.secrets.screening import Screened
from compaction.memory import Unanswerable
from compaction.messages import Span
from compaction.wire import encodable
from evidence.reading import Original
from evidence.writing import JSON
from runs.models import Run
from runs.record import events as e
from runs.record.casebook import Casebook, Finding
from runs.record.finding_text import Figure, FindingText
from runs.record.sources import arguments_behind
from runs.review import citations, formulas
from runs.review.marks import marks_in_own_words, unsourced
from runs.review.numbers import places_of, printed, rounds_to
from runs.review.rulings import MOST_ANSWERED, objections, rulings_in, rulings_on
from runs.tools.keeping import Keeping, Kept
from runs.tools.lookups import source_evidence

MOST_FINDINGS = 500
MOST_UNDECIDED = 100
_MOST_PLACES = 10
_MOST_COMPARED = 50
_SHORTEST_ECHO = 3
# In letters: a full stop says nothing of how a finding differs.
_SHORTEST_DIFFERENCE = 8


def record_finding(keeping: Keeping, arguments: dict[str, Any]) -> Kept:
    journal, state = keeping.journal, keeping.journal.state
    book = Casebook(journal.run, state, journal.texts)
    _require_room(book)
    metric = arguments["metric"]
    depends_on = {name: state.definitions[name].version for name in (metric, *arguments.get("definitions", ()))}
    period = str(keeping.inputs.get(keeping.definition.period or "", arguments.get("period", "")))
    claim, explanation, differs = (
        encodable(arguments.get(key, "")).strip() for key in ("claim", "explanation", "differs")
    )
    keeping.require_short(f"{claim} {differs}", "claim, with how it differs,")
    keeping.require_short(explanation, "explanation")
    replaced = _replaced(book, arguments.get("replaces"))

    sources = _Sources(book, depends_on)
    quoted = tuple(sources.locate(one, f"Citation {n}") for n, one in enumerate(arguments.get("citations", ()), 1))
    figures = _figures(sources, arguments.get("figures", ()))
    cited = tuple(dict.fromkeys([*quoted, *(figure.source for figure in figures if figure.source)]))
    if not (cited and claim):
        raise Unanswerable("A finding needs a claim, and a citation or a figure with one.")
    text = FindingText(
        claim,
        explanation,
        arguments["confidence"],
        encodable(period),
        quoted,
        figures,
        differs,
        sources.echoed_in(quoted),
    )
    if same := next((f for f in book.findings if f.stands and (f.made.metric, f.text) == (metric, text)), None):
        raise Unanswerable(f"That is {same.name}, which is recorded already.")
    answers = _answered(journal.run, metric, e.as_period(period), text)

    content = msgspec.json.encode(text)
    start = content.index(b":") + 1
    made = e.FindingMade(
        number=state.findings_made + 1,
        metric=metric,
        period=e.as_period(period),
        size=len(content),
        claim=(start, start + len(msgspec.json.encode(claim))),
        definitions=depends_on,
        cited=cited,
        replaces=replaced.event.seq if replaced else None,
        answers=answers,
    )
    evidence = journal.prepare(Screened(content), JSON, tuple(dict.fromkeys(span.ref for span in cited)))
    journal.texts.remember(evidence.ref, content)
    draft = Finding(e.Event(0, 0, 0, made, evidence.ref), made, journal.texts, [])
    loose = unsourced(words := f"{claim}\n{explanation}", marks_in_own_words(words, draft))
    warning = f" These numbers are in no figure or quote, and are marked as unsourced: {', '.join(loose[:10])}." * bool(
        loose
    )
    return Kept(f"Recorded as {draft.name}, for people to review.{warning}", made, evidence)


def _require_room(book: Casebook) -> None:
    if book.state.accepted:
        raise Unanswerable("The deliverable is accepted, and its findings are final.")
    if book.state.findings_made >= MOST_FINDINGS:
        raise Unanswerable(f"A run can record {MOST_FINDINGS} findings.")
    if sum(item.kind == "finding" for item in book.state.items) >= MOST_UNDECIDED:
        raise Unanswerable(f"{MOST_UNDECIDED} findings wait for review, which is the most. Stop and wait.")


def _replaced(book: Casebook, name: str | None) -> Finding | None:
    if not name:
        return None
    if (finding := book.by_name.get(name.strip())) is None:
        raise Unanswerable(f"There is no finding {name!r:.40} to replace. They are named like F1.")
    if finding.status in ("accepted", "corrected"):
        raise Unanswerable(f"A person has {finding.status} {finding.name}, and only a person can take that back.")
    return finding


def _answered(run: Run, metric: str, period: str, text: FindingText) -> tuple[tuple[str, int], ...]:
    """No comparison of words can tell a paraphrase from a new claim, so every finding on the metric is asked."""
    rulings = rulings_on(run, metric, period)
    verdicts = tuple(rulings.values_list("run__uid", "seq")[:MOST_ANSWERED])
    found = objections(run, verdicts)
    for objection in objections(run, rulings_in(run, period).values_list("run__uid", "seq")[:_MOST_COMPARED]):
        if _words(objection.finding.claim) == _words(text.claim):
            raise Unanswerable(f"A person rejected that very claim: {objection.verdict.reason}")
    if found and len("".join(_words(text.differs))) < _SHORTEST_DIFFERENCE:
        lines = [
            f"- {one.finding.period}: {one.finding.claim} Reason: {one.verdict.reason}"
            + f" Better source: {one.verdict.source}" * bool(one.verdict.source)
            for one in found
        ]
        raise Unanswerable(
            "People have rejected these. Give differs, saying how yours differs; the reviewer sees both.\n"
            + "\n".join(lines)
        )
    return verdicts


def _words(claim: str) -> list[str]:
    return re.findall(r"\w+", claim.casefold())


@dataclass
class _Sources:
    book: Casebook
    depends_on: dict[str, int]

    def __post_init__(self) -> None:
        self._opened: dict[str, Original] = {}
        self._given: dict[str, set[Decimal]] = {}

    def original(self, ref: str) -> Original:
        if ref not in self._opened:
            self._opened[ref] = source_evidence(self.book.run, ref)
            self._require_current(self._opened[ref])
        return self._opened[ref]

    def given_to(self, ref: str) -> set[Decimal]:
        """The numbers in the arguments of the call that returned it. A short one turns up there by chance."""
        if ref not in self._given:
            arguments = arguments_behind(self.original(ref).evidence, self.book.texts)
            numbers = (abs(number) for number, _, _ in printed(arguments, 0, len(arguments)))
            self._given[ref] = {number for number in numbers if len(number.as_tuple().digits) >= _SHORTEST_ECHO}
        return self._given[ref]

    def echoed_in(self, spans: Iterable[Span]) -> tuple[Decimal, ...]:
        return tuple(sorted(number for ref in {span.ref for span in spans} for number in self.given_to(ref))[:100])

    def _require_current(self, original: Original) -> None:
        for _, ended in self.book.subtask_results:
            corrected = [metric for metric in self.book.outdated_by(ended.definitions) if metric in self.depends_on]
            if corrected and Run.objects.filter(pk=original.evidence.run_key or 0, uid=ended.run).exists():
                raise Unanswerable(
                    f"{original.evidence.ref} came from the subtask {ended.subtask} under an earlier definition of"
                    f" {corrected[0]}. Delegate it again."
                )

    def locate(self, citation: dict[str, Any], label: str) -> Span:
        try:
            original = self.original(citation.get("ref", ""))
            return citations.locate(original, encodable(citation.get("quote", "")), citation.get("path", ""))
        except (citations.NotCited, Unanswerable) as error:
            raise Unanswerable(f"{label}: {error}") from None


def _figures(sources: _Sources, given: Iterable[dict[str, Any]]) -> tuple[Figure, ...]:
    figures: dict[str, Figure] = {}
    for one in given:
        name, unit = one["name"], encodable(one.get("unit", "")).strip()
        if not name.isidentifier() or name in figures:
            raise Unanswerable(f"Figure {name!r:.40}: give each figure a name of its own, like arr_start.")
        if re.search(r"\d", unit):
            raise Unanswerable(f"Figure {name}: a unit has no digits.")
        value = _value(name, one["value"])
        if formula := encodable(one.get("formula", "")).strip():
            try:
                exact, inputs = formulas.compute(formula, {known: figure.value for known, figure in figures.items()})
            except ValueError as error:
                raise Unanswerable(f"The formula of {name}: {error}") from None
            if not rounds_to(exact, value):
                raise Unanswerable(f"Figure {name}: its formula gives {round(exact, 6).normalize():f}, not {value:f}.")
            figures[name] = Figure(name, exact, unit, None, formula, inputs, places_of(value))
            continue
        span = sources.locate(one, f"Figure {name}")
        try:
            exact, span = citations.number_within(sources.original(one["ref"]), span, value)
        except citations.NotCited as error:
            raise Unanswerable(f"Figure {name}: {error}") from None
        if abs(exact) in sources.given_to(span.ref):
            raise Unanswerable(f"Figure {name}: you gave {exact:f} to that tool yourself, so its answer is no source.")
        figures[name] = Figure(name, exact, unit, span)
    return tuple(figures.values())


def _value(name: str, given: float) -> Decimal:
    value = Decimal(repr(given))
    if value.adjusted() > 17:
        raise Unanswerable(f"Figure {name}: its value is too large.")
    # JSON does not tell 104 from 104.0, and a float has places that nobody meant.
    return round(value, _MOST_PLACES).normalize() + 0
