"""`write_deliverable`: a new version from the sections that change, with an answer to every open comment."""

from typing import Any

from compaction.memory import Unanswerable
from compaction.wire import encodable
from runs.record import events as e
from runs.record.casebook import Casebook, names
from runs.record.journal import Entry
from runs.review.drafting import Unwritable, next_version
from runs.review.marks import marks_in, unsourced
from runs.review.sections import revised, sections_of
from runs.tools.keeping import Keeping, Kept


def write_deliverable(keeping: Keeping, arguments: dict[str, Any]) -> Kept:
    journal, state = keeping.journal, keeping.journal.state
    book = Casebook(journal.run, state, journal.texts)
    if state.accepted:
        raise Unanswerable("The deliverable is accepted, and is final.")
    current = book.current
    if arguments["base"] != (current.number if current else 0):
        where = f"{current.number}, in {current.event.evidence}. Read it, and build on that" if current else "0"
        raise Unanswerable(f"Nothing was written: the current version is {where}.")
    text = _text(keeping, current.text if current else "", arguments)
    try:
        written, evidence = next_version(journal, book, text)
    except Unwritable as error:
        raise Unanswerable(f"Nothing was written. {error}") from None
    assert isinstance(written, e.DeliverableWritten)
    assert evidence is not None
    answers = _answers(keeping, book, written.version, arguments.get("responses", ()))
    if current and text == current.text and not answers and not book.unsound(current):
        raise Unanswerable("That changes nothing.")
    loose = unsourced(text, marks_in(text, book.by_name))
    warning = " These numbers are in no finding that their section cites, and are marked as unsourced: "
    warning += f"{', '.join(loose[:20])}."
    answer = f"Saved as version {written.version}: {evidence.ref}.{warning * bool(loose)} To have it reviewed, stop."
    return Kept(answer, written, evidence, answers)


def _text(keeping: Keeping, current: str, arguments: dict[str, Any]) -> str:
    assert keeping.definition.deliverable is not None
    period = keeping.inputs.get(keeping.definition.period or "")
    current = current or encodable(f"# {keeping.definition.deliverable.title}" + (f", {period}" if period else ""))
    changed = [
        (" ".join(encodable(one["title"]).lstrip("# ").split()), encodable(one["text"]).replace("\r\n", "\n"))
        for one in arguments.get("sections", ())
    ]
    for title, body in changed:
        if not title or [one.title for one in sections_of(f"{body}\n## end")] != ["", "end"]:
            raise Unanswerable(
                f"Section {title!r:.80} needs a title, no ## heading in its text, and no open code fence."
            )
    known = [section.title for section in sections_of(current) if section.title]
    if unknown := {title.casefold() for title in arguments.get("remove", ())} - {title.casefold() for title in known}:
        raise Unanswerable(f"There is no section {min(unknown)!r:.80} to remove. There are: {', '.join(known)}.")
    text = revised(current, changed, arguments.get("remove", ()))
    if len(sections_of(text)) == 1:
        raise Unanswerable("Give at least one section.")
    return text


def _answers(keeping: Keeping, book: Casebook, version: int, responses: list[dict[str, str]]) -> list[Entry]:
    given = {response["comment"].strip(): response for response in responses}
    if missing := [comment for comment in book.open_comments if comment.name not in given]:
        raise Unanswerable(f"Nothing was written. Say in responses what became of {names(missing)}.")
    answers: list[Entry] = []
    for comment in book.open_comments:
        keeping.require_short(note := encodable(given[comment.name]["note"]).strip(), "response")
        evidence = keeping.journal.prepare(note)
        done = given[comment.name]["outcome"] == "done"
        answered = e.CommentAnswered(comment.event.seq, version, "done" if done else "declined", len(evidence.content))
        answers.append((answered, evidence))
    return answers
