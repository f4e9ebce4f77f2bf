"""Findings, subtasks' results and the deliverable as the agent is shown them, oldest first."""

from collections.abc import Callable

from compaction.messages import Copied
from compaction.policy import Fact, Topic
from compaction.wording import Wording
from runs.record.casebook import Casebook, names
from runs.review.sections import sections_of, titles_citing

_ANCHOR_TOKENS = 40


def _findings(book: Casebook, wording: Wording) -> list[Fact]:
    """A rejected one is among people's decisions instead."""
    facts = []
    for finding in book.findings:
        if finding.status not in ("rejected", "replaced"):
            figures = ", ".join(f"{figure.name}={figure.shown}" for figure in finding.text.figures if finding.stands)
            words = Copied(f"{finding.claim} ({figures})" if figures else finding.claim)
            heading = f"{finding.name} {finding.made.metric}, {finding.status}, {finding.event.evidence}: "
            facts.append(Fact(finding.event.evidence or "", (heading, words)))
    return facts


def _subtasks(book: Casebook, wording: Wording) -> list[Fact]:
    facts = []
    for event, ended in {ended.key: (event, ended) for event, ended in book.subtask_results}.values():
        corrected = book.outdated_by(ended.definitions)
        said = (
            (f"out of date, as {corrected[0]} was redefined",) if corrected else wording.words(event.span(ended.size))
        )
        facts.append(Fact(event.evidence or "", (f"step {event.step} {ended.subtask}: ", *said)))
    return facts


def _deliverable(book: Casebook, wording: Wording) -> list[Fact]:
    """Only a reference to the current version, so that no epoch holds a draft that has been superseded."""
    if (current := book.current) is None:
        return []
    facts = []
    for comment in book.open_comments:
        about = (' on "', *wording.quoted(comment.made.anchor, _ANCHOR_TOKENS), '"') if comment.made.anchor else ()
        said = wording.words(comment.event.span(comment.made.size))
        facts.append(Fact(comment.event.evidence or "", (f"open comment {comment.name}", *about, ": ", *said)))
    words = "; sections: " + ", ".join(section.title for section in sections_of(current.text) if section.title)
    if unsound := book.unsound(current):
        where = ", ".join(titles_citing(current.text, [finding.name for finding in unsound]))
        words += f"; to revise, for citing {names(unsound)}: {where}"
    heading = f"version {current.number}{', accepted' * bool(book.state.accepted)}, is {current.event.evidence}"
    return [*facts, Fact(current.event.evidence or "", (heading, Copied(words)))]


BY_TOPIC: dict[Topic, Callable[[Casebook, Wording], list[Fact]]] = {
    "findings": _findings,
    "subtasks": _subtasks,
    "deliverable": _deliverable,
}
