"""Replays."""

from decimal import Decimal
from typing import TypedDict

from agentops.presenting.runs import Tokens
from compaction.replay.tally import SUBJECTS, Subject, Whereabouts
from runs.insights.replays.comparing import Comparison, Outcome

MOST_SHOWN = 20


class Found(TypedDict):
    present: int
    one_read_away: int
    lost: int


class AbsenceJson(TypedDict):
    run: str
    step: int
    subject: Subject
    words: str
    where: Whereabouts


class OutcomeJson(TypedDict):
    policy: str
    budget_tokens: int | None
    model: str | None
    # Null, as are the reads and the peak, if it could replay no run. `problem` says why.
    cost_usd: Decimal | None
    read_cost_usd: Decimal | None
    peak_tokens: int | None
    problem: str | None
    runs: int
    left_out: list[str]
    unpriced_models: list[str]
    stand_in: bool
    steps: int
    usage: Tokens
    compactions: int
    stand_in_summaries: int
    requests_as_recorded: int
    probes: dict[Subject, Found]
    absences: list[AbsenceJson]


def comparison_json(found: Comparison) -> list[OutcomeJson]:
    return [_outcome_json(found, outcome) for outcome in found.outcomes]


def _outcome_json(found: Comparison, outcome: Outcome) -> OutcomeJson:
    variant, tally, usage = outcome.variant, outcome.tally, outcome.tally.usage
    probes = {subject: tally.found(subject) for subject in SUBJECTS}
    return {
        "policy": variant.policy,
        "budget_tokens": variant.budget,
        "model": variant.model,
        "cost_usd": None if outcome.problem else tally.cost_usd,
        "read_cost_usd": None if outcome.problem else outcome.read_cost_usd,
        "peak_tokens": None if outcome.problem else tally.peak_tokens,
        "problem": outcome.problem or None,
        "runs": 0 if outcome.problem else len(found.runs),
        "left_out": [run.uid for run, _ in found.left_out],
        "unpriced_models": [] if variant.model else found.unpriced,
        "stand_in": any(run.stand_in for run in found.runs),
        "steps": tally.steps,
        "usage": Tokens(
            input_tokens=usage.input_tokens, cached_tokens=usage.cached_tokens, output_tokens=usage.output_tokens
        ),
        "compactions": tally.compactions,
        "stand_in_summaries": tally.stand_ins,
        "requests_as_recorded": tally.same_requests,
        "probes": {name: Found(present=p, one_read_away=r, lost=n) for name, (p, r, n) in probes.items()},
        "absences": [
            AbsenceJson(run=run.uid, step=one.step, subject=one.subject, words=one.words, where=one.where)
            for run, one in outcome.absences[:MOST_SHOWN]
        ],
    }
