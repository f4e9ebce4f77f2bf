"""Figures across runs that show an agent going wrong or growing dear. Each bar keeps the runs behind it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

import msgspec
from django.db.models import F, Q

from access.actors import Actor
from access.errors import NotFound
from runs.describing import counted, dollars
from runs.evaluating.intervals import percentile
from runs.finding import RunFilter, list_runs
from runs.insights.costs.accounting import agent_of
from runs.insights.costs.charges import Book
from runs.insights.costs.incidents import Sign
from runs.insights.costs.misses import CAUSES
from runs.insights.costs.profiles import Profile
from runs.insights.costs.reports import CostFilter, spend_rows
from runs.models import SUBTASK, Run
from runs.situation import describe_cause

MOST_RUNS = 2000
Unit = Literal["usd", "tokens", "bytes", "ms", "percent", "count"]
Number = int | Decimal
Profiled = tuple[Run, Profile]
_decode = msgspec.json.Decoder(Profile).decode
_UNITS = {"tokens": " tokens", "bytes": " bytes", "ms": " ms", "percent": "%", "count": ""}
_STALE = {"superseded": "Superseded", "expired": "Expired, and asked for again", "outdated": "On outdated evidence"}


@dataclass(frozen=True)
class Reading:
    """One run's part in a bar, and the event that shows it best."""

    run: Run
    value: Number
    seq: int | None = None


@dataclass(frozen=True)
class Bar:
    label: str
    # The worst first.
    readings: list[Reading]
    # The sum, the ratio or the median; and for a spread, the value that only one in twenty is worse than.
    value: Number
    p95: Number | None = None


@dataclass(frozen=True)
class Signal:
    title: str
    meaning: str
    unit: Unit
    form: Literal["sum", "spread", "per_acceptance"]
    find: Callable[[Run, Profile], Iterable[tuple[str, Number, int | None]]]
    lower_is_worse: bool = False
    # What its count is a part of.
    among: Callable[[Run, Profile], int] | None = None
    among_noun: str = ""

    def bars(self, runs: Sequence[Profiled]) -> list[Bar]:
        groups: dict[str, list[Reading]] = {}
        for run, profile in runs:
            for label, value, seq in self.find(run, profile):
                groups.setdefault(label, []).append(Reading(run, value, seq))
        bars = filter(None, (self._bar(label, readings, runs) for label, readings in groups.items()))
        sign = 1 if self.lower_is_worse else -1
        return sorted(bars, key=lambda bar: (sign * (bar.value if bar.p95 is None else bar.p95), bar.label))

    def total(self, runs: Sequence[Profiled]) -> str:
        return counted(sum(self.among(*one) for one in runs), self.among_noun) if self.among else ""

    def _bar(self, label: str, readings: list[Reading], runs: Sequence[Profiled]) -> Bar | None:
        readings.sort(key=lambda reading: reading.value, reverse=not self.lower_is_worse)
        values = [reading.value for reading in reversed(readings)]
        if self.form == "spread":
            return Bar(label, readings, percentile(values, 50), percentile(values, 95))
        if self.form == "sum":
            return Bar(label, readings, sum(values))
        accepted = sum(_count(profile, "acceptance") > 0 for run, profile in runs if agent_of(run) == label)
        return Bar(label, readings, round(Decimal(sum(values)) / accepted, 12)) if accepted else None


def in_words(value: Number, unit: Unit) -> str:
    return dollars(Decimal(value)) if unit == "usd" else f"{value:,}{_UNITS[unit]}"


def find_signal(name: str) -> Signal:
    if name not in SIGNALS:
        raise NotFound(f"There is no signal {name!r:.80}. They are {', '.join(SIGNALS)}.")
    return SIGNALS[name]


def profiled(actor: Actor, wanted: CostFilter) -> list[Profiled]:
    """The latest runs that started in those days, but for evaluations'. Call `counting.catch_up` before."""
    runs = list_runs(actor, RunFilter(since=wanted.since, until=wanted.until, evaluation=""))
    runs = runs.filter(profile__isnull=False).select_related(None)
    if wanted.agent or wanted.model:
        runs = runs.filter(pk__in=spend_rows(actor, CostFilter(agent=wanted.agent, model=wanted.model)).values("run"))
    if wanted.book:
        runs = runs.filter(_in_book(wanted.book))
    found = runs.annotate(content=F("profile__content"))[:MOST_RUNS]
    for run in found:
        run.workspace = actor.workspace
    return [(run, _decode(run.content)) for run in found]


def _in_book(book: Book) -> Q:
    from_files = Q(status="imported") & ~Q(through="gateway")
    return (
        Q(stand_in=True)
        if book == "stand_in"
        else Q(stand_in=False) & (from_files if book == "imported" else ~from_files)
    )


def _is_task(run: Run) -> bool:
    """One that is still going, or was given up, would pass for a cheap one."""
    return run.relation != SUBTASK and run.status in ("completed", "halted", "failed", "imported") and run.steps > 0


def _count(profile: Profile, sign: Sign) -> int:
    return sum(seen.count for seen in profile.signs.get(sign, {}).values())


Found = Iterator[tuple[str, Number, int | None]]


def _of_sign(sign: Sign, label: Callable[[Run, str], str]) -> Callable[[Run, Profile], Found]:
    return lambda run, profile: (
        (label(run, subject), seen.count, seen.seq) for subject, seen in profile.signs.get(sign, {}).items()
    )


def _of_tool(run: Run, tool: str) -> str:
    return f"{agent_of(run)} · {tool or 'unnamed tool'}"


def _cost_of_task(run: Run, profile: Profile) -> Found:
    if _is_task(run) and run.cost_usd is not None:
        yield agent_of(run), run.cost_usd, None


def _cost_of_any(run: Run, profile: Profile) -> Found:
    if run.relation != SUBTASK and run.cost_usd is not None:
        yield agent_of(run), run.cost_usd, None


def _hit_rate(run: Run, profile: Profile) -> Found:
    if _is_task(run) and run.input_tokens and (run.cached_tokens or not run.estimated):
        yield agent_of(run), round(Decimal(100 * run.cached_tokens) / run.input_tokens, 1), None


def _retries(run: Run, profile: Profile) -> Found:
    if run.steps or profile.retries:
        yield agent_of(run), profile.retries, None


def _volume(run: Run, profile: Profile) -> Found:
    return ((_of_tool(run, tool), use.bytes, use.largest[0]) for tool, use in profile.tools.items() if use.calls)


def _failures(run: Run, profile: Profile) -> Found:
    return ((_of_tool(run, tool), use.failures, None) for tool, use in profile.tools.items() if use.calls)


def _stages(run: Run, profile: Profile) -> Found:
    whose = " · ".join(filter(None, [agent_of(run), run.subtask]))
    return ((f"{whose} · {stage}", tokens, seq) for stage, (seq, tokens) in profile.stages.items())


def _misses(run: Run, profile: Profile) -> Found:
    return ((CAUSES[cause], missed.tokens, None) for cause, missed in profile.misses.items())


def _reloads(run: Run, profile: Profile) -> Found:
    return ((tool, ms, seen.seq) for tool, seen in profile.signs.get("reload", {}).items() for ms in seen.values)


SIGNALS = {
    "task_cost": Signal(
        "Cost per task", "Of each run that has ended, with its subtasks.", "usd", "spread", _cost_of_task
    ),
    "deliverable_cost": Signal(
        "Cost per accepted deliverable",
        "All of an agent's runs, over those whose deliverable was accepted.",
        "usd",
        "per_acceptance",
        _cost_of_any,
    ),
    "cache_hits": Signal(
        "Cache hit rate", "Of each task's input. Its p95 is the low end.", "percent", "spread", _hit_rate, True
    ),
    "cache_misses": Signal(
        "Cache misses by cause", "Tokens sent before that paid the fresh price again.", "tokens", "sum", _misses
    ),
    "context_size": Signal(
        "Context size by stage",
        "Tokens in the largest request of each stage.",
        "tokens",
        "spread",
        _stages,
    ),
    "tool_output": Signal("Output volume by tool", "What a tool returns in one run.", "bytes", "spread", _volume),
    "retries": Signal(
        "Retries of the model", "Requests to the model that failed, in one run.", "count", "spread", _retries
    ),
    "tool_retries": Signal(
        "Retries by tool",
        "Calls that failed, were refused or were cut short, in one run.",
        "count",
        "spread",
        _failures,
    ),
    "repeated_reads": Signal(
        "Repeated retrieval",
        "The same read, with the same result.",
        "count",
        "sum",
        _of_sign("repeated_read", _of_tool),
    ),
    "reload_latency": Signal(
        "Evidence reload latency", "How long an agent waits for a look-up in its record.", "ms", "spread", _reloads
    ),
    "corrections": Signal(
        "Compaction corrections",
        "Summaries that a person corrected, and texts that a person put back.",
        "count",
        "sum",
        _of_sign("correction", lambda run, subject: f"{agent_of(run)} · {subject}"),
        among=lambda run, profile: run.compactions,
        among_noun="compaction",
    ),
    "failed_resumes": Signal(
        "Failed resumes",
        "Resumes that failed or halted before a reply or a result came.",
        "count",
        "sum",
        _of_sign("failed_resume", lambda run, cause: describe_cause(cause)),
        among=lambda run, profile: _count(profile, "resume"),
        among_noun="resume",
    ),
    "stale_decisions": Signal(
        "Stale decisions after a restart",
        "Approvals, findings and results that were relied on when they no longer stood.",
        "count",
        "sum",
        _of_sign("stale_decision", lambda run, why: _STALE[why]),
    ),
}
