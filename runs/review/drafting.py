"""What holds for every version of a deliverable, whoever writes it."""

from compaction.messages import as_text
from runs.record import events as e
from runs.record.casebook import Casebook
from runs.record.journal import Entry, Journal
from runs.review.sections import OPENING, cited_in, titles_citing

MAX_CHARACTERS = 200_000
MOST_VERSIONS = 200
MARKDOWN = "text/markdown"


class Unwritable(Exception):
    pass


def next_version(journal: Journal, book: Casebook, text: str, by: str = "") -> Entry:
    # Stored as it is read back, so that a comment's range means the same bytes in both.
    state, text = journal.state, as_text(text.encode())
    if len(text) > MAX_CHARACTERS:
        raise Unwritable(f"The deliverable has {len(text):,} characters; the most is {MAX_CHARACTERS:,}.")
    if state.versions_made >= MOST_VERSIONS:
        raise Unwritable(f"A deliverable can have {MOST_VERSIONS} versions.")
    cited = []
    for name in cited_in(text):
        finding = book.by_name.get(name)
        if finding is None or not finding.stands:
            where = " and ".join(titles_citing(text, [name])).replace(OPENING, f'the section "{OPENING}"')
            why = f"is {finding.status}" if finding else "does not exist"
            raise Unwritable(f"{name} {why}, so it cannot be cited. Change {where}.")
        cited.append(finding.event)
    evidence = journal.prepare(text, MARKDOWN, tuple(event.evidence or "" for event in cited))
    return e.DeliverableWritten(
        state.versions_made + 1, len(evidence.content), tuple(c.seq for c in cited), by
    ), evidence
