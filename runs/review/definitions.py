"""A run follows its agent's current metric definitions until its deliverable is accepted."""

from collections.abc import Iterable, Iterator

from access.models import Workspace
from runs.agents.definition import Definition
from runs.agents.metrics import current
from runs.record import events as e
from runs.record.casebook import Casebook, names
from runs.record.journal import Entry, Journal
from runs.record.state import FINAL, State
from runs.review.sections import titles_citing


def is_current(workspace: Workspace, state: State) -> bool:
    latest = current(workspace, state.agent) if state.definitions else {}
    return all(latest[metric].version == defined.version for metric, defined in state.definitions.items())


def entries(journal: Journal, agent: str, metrics: Iterable[str]) -> Iterator[Entry]:
    """For those of the metrics that the run lacks, or has at an earlier version."""
    latest, versions = current(journal.run.workspace, agent), journal.state.definition_versions
    for metric in metrics:
        if (row := latest[metric]).version != versions.get(metric):
            evidence = journal.prepare(journal.texts(row.text_ref) or b"", sources=(row.text_ref,))
            yield e.DefinitionGiven(metric, row.version, len(evidence.content)), evidence


def follow(journal: Journal, definition: Definition) -> None:
    """Call inside a commit. Brings the run up to the current definitions, and tells its agent what must be redone."""
    state = journal.state
    if not definition.metrics or state.accepted or state.status in FINAL:
        return
    if not (changes := list(entries(journal, state.agent, definition.metrics))):
        return
    stood = Casebook(journal.run, state, journal.texts)
    standing = {finding.name for finding in stood.findings if finding.stands}
    for change in changes:
        journal.append(*change)
    changed = [given.metric for given, _ in changes if isinstance(given, e.DefinitionGiven)]
    book = Casebook(journal.run, state, journal.texts)
    findings = [finding for finding in book.findings if finding.name in standing and not finding.stands]
    subtasks = {ended.subtask for _, ended in book.subtask_results if ended.definitions.keys() & changed}
    sections = titles_citing(book.current.text, [finding.name for finding in findings]) if book.current else []
    redo = {"subtasks": ", ".join(sorted(subtasks)), "findings": names(findings), "sections": ", ".join(sections)}
    listed = "; ".join(f"{kind} {which}" for kind, which in redo.items() if which)
    words = (
        f"[Definition] The definition of {', '.join(changed)} has changed, and your instructions now hold the new one. "
    )
    words += (
        f"These rest on the old one; redo them and nothing else: {listed}." if listed else "Work by that from now on."
    )
    text = journal.prepare(words)
    journal.append(e.Invalidated(len(text.content), tuple(finding.event.seq for finding in findings)), text)
    journal.set_columns(wake_ms=0)
