"""An agent's metric definitions with their history, and what correcting one would put out of date."""

from dataclasses import dataclass
from datetime import datetime

from access.actors import Actor, actor_names
from access.errors import NotFound
from compaction.messages import as_text
from evidence.reading import Texts
from runs.agents import metrics
from runs.agents.versions import definition_of, find_version
from runs.finding import RunFilter, list_runs
from runs.record.casebook import Finding
from runs.record.state import FINAL
from runs.review.authority import may_decide
from runs.review.sections import titles_citing
from runs.views.reviewing.case import Case, case_of, owners_in_words

# Each is folded to see what it holds.
MOST_RUNS_PREVIEWED = 20


@dataclass(frozen=True)
class Wording:
    version: int
    text: str
    by: str
    at: datetime
    # Empty for one that came from the agent's folder.
    reason: str


@dataclass(frozen=True)
class MetricHistory:
    name: str
    title: str
    owners: str
    may_correct: bool
    # Newest first.
    versions: list[Wording]


@dataclass(frozen=True)
class Impact:
    case: Case
    findings: list[Finding]
    sections: list[str]
    subtasks: list[str]


def histories(actor: Actor, agent: str) -> list[MetricHistory]:
    workspace, texts = actor.workspace, Texts(actor.workspace)
    declared = definition_of(workspace, find_version(workspace, agent)).metrics
    rows = list(metrics.history(workspace, agent).reverse())
    names = actor_names({row.created_by for row in rows})
    texts.preload(row.text_ref for row in rows)
    return [
        MetricHistory(
            name,
            metric.title,
            owners_in_words(metric.owners),
            actor.is_admin or may_decide(workspace, actor.id, metric.owners, ""),
            [
                Wording(
                    row.version,
                    as_text(texts(row.text_ref) or b"This definition has been erased."),
                    names.get(row.created_by, "a former member"),
                    row.created_at,
                    row.reason,
                )
                for row in rows
                if row.metric == name
            ],
        )
        for name, metric in declared.items()
    ]


def find_history(found: list[MetricHistory], metric: str) -> MetricHistory:
    for history in found:
        if history.name == metric:
            return history
    raise NotFound(f"The agent has no metric {metric!r:.80}. It has: {', '.join(h.name for h in found) or 'none'}.")


def impacts(actor: Actor, agent: str, metric: str) -> tuple[list[Impact], int]:
    """On the newest runs that would follow the correction, and how many more open runs there are."""
    runs = list_runs(actor, RunFilter(agent=agent, evaluation="")).filter(subtask="").exclude(status__in=FINAL)
    found = []
    for run in runs[:MOST_RUNS_PREVIEWED]:
        case = case_of(actor, run)
        book = case.book
        if book.state.accepted or metric not in case.definition.metrics:
            continue
        findings = [finding for finding in book.findings if finding.stands and metric in finding.made.definitions]
        sections = titles_citing(book.current.text, [finding.name for finding in findings]) if book.current else []
        subtasks = sorted({ended.subtask for _, ended in book.subtask_results if metric in ended.definitions})
        found.append(Impact(case, findings, sections, subtasks))
    return found, max(runs.count() - MOST_RUNS_PREVIEWED, 0)
