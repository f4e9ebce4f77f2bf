"""Comments as they are shown, and the place in a version's source of the words that a person picked."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice

from compaction.messages import as_text
from runs.record import events as e
from runs.review.deliverables import drafts
from runs.views.reviewing.case import Case

# Enough to find a place by; a longer selection is found by its two ends.
_MOST_WORDS = 12


@dataclass(frozen=True)
class Remark:
    version: int
    # Where it starts in that version's bytes; None for a comment on the whole.
    start: int | None
    quote: str
    text: str
    by: str
    # The key of one that is not sent yet, or else its name and time.
    draft: int = 0
    name: str = ""
    at: datetime | None = None
    outcome: str = ""
    answer: str = ""
    answered_in: int = 0

    @property
    def plain_quote(self) -> str:
        return " ".join(re.sub(r"```\w*|[*`|#]|:?-{3,}:?", " ", self.quote.replace("**", "")).split())


def remarks(case: Case) -> list[Remark]:
    """All that are sent, then this person's drafts."""
    found = []
    for comment in case.book.comments:
        made, answer = comment.made, comment.answer and comment.answer.payload
        outcome, version = (answer.outcome, answer.version) if isinstance(answer, e.CommentAnswered) else ("", 0)
        start = made.anchor.start if made.anchor else None
        said = Remark(made.version, start, comment.quote, comment.text, case.name_of(made.by), name=comment.name)
        found.append(
            replace(said, at=comment.event.at, outcome=outcome, answer=comment.answer_text, answered_in=version)
        )
    versions = {version.number: version for version in case.book.versions}
    for draft in [] if case.closed else drafts(case.actor, case.run):
        on = versions.get(draft.version)
        quote = as_text(on.text.encode()[draft.start : draft.end]) if on else ""
        start = draft.start if quote else None
        found.append(Remark(draft.version, start, quote, draft.text, case.name_of(draft.by), draft.pk))
    return found


def narrowed(text: str, start: int, end: int, selected: str, earlier: int = 0) -> tuple[int, int]:
    """The bytes, within that range of the source, of words selected on the page; the whole range if not found.

    `earlier` is how often the same words stand before the selection.
    """
    source = text.encode()[start:end].decode(errors="surrogateescape")
    words = [re.escape(word) for word in re.findall(r"[^\W_]+", selected)]
    # Markdown's own signs may stand between any two words.
    opening, closing = (re.compile(r"[\W_]{0,200}".join(part)) for part in (words[:_MOST_WORDS], words[-_MOST_WORDS:]))
    first = next(islice(opening.finditer(source), earlier, None), None) if words else None
    if first is None or (last := closing.search(source, first.start())) is None:
        return start, end
    left = first.start() - (selected.strip()[0] in "$€£¥" and source[: first.start()].endswith(selected.strip()[0]))
    right = last.end() + source.startswith(("%", "]"), last.end())
    before, through = (len(source[:at].encode(errors="surrogateescape")) for at in (left, right))
    return start + before, start + through
