"""What a reviewer does with a deliverable: edit it, comment, send a review, accept it."""

from collections.abc import Sequence

import msgspec
from django.db.models import QuerySet

from access import audit
from access.actors import Actor
from access.errors import BadInput, Conflict, NotFound
from access.secrets.screening import Screened
from access.transactions import write_transaction
from compaction.messages import Span, as_text
from compaction.wire import encodable
from compaction.wording import most_words
from evidence.clearance import require_clearance
from evidence.reading import Texts
from evidence.writing import JSON
from runs.actions import wake
from runs.agents.definition import Definition
from runs.finding import find_run
from runs.models import Acceptance, DraftComment, Run
from runs.operating.notes import checked_note, fitting
from runs.record import events as e
from runs.record.casebook import Casebook, Version, names
from runs.record.finding_text import VerdictText
from runs.record.journal import Journal
from runs.record.state import State
from runs.record.task import inputs_of
from runs.review.authority import may_decide, owners_of, require_owner
from runs.review.drafting import Unwritable, next_version
from runs.review.findings import judge, require_open, reviewable
from runs.review.frozen import freeze
from runs.review.rulings import comparable, rejected_elsewhere

MOST_COMMENTS = 50
_QUOTED_CHARACTERS = 200


def find_version(book: Casebook, number: int | None = None) -> Version:
    """The current one, unless a number is given."""
    found = [version for version in book.versions if number in (None, version.number)]
    if not found:
        raise NotFound(f"Run {book.run.uid} has no {'deliverable yet' if number is None else f'version {number}'}.")
    return found[-1]


def version_before(book: Casebook, version: Version, number: int | None = None) -> Version:
    """To compare it with: the one before it, unless a number is given. The first has only itself."""
    if number is not None:
        return find_version(book, number)
    return next((one for one in reversed(book.versions) if one.number < version.number), version)


def edit(actor: Actor, run_id: str, base: int, text: str) -> Run:
    """`base` is the version that the person began from. If there is a later one, nothing is overwritten."""
    journal = Journal(find_run(actor, run_id))
    if not (text := encodable(text).replace("\r\n", "\n").strip()):
        raise BadInput("The deliverable is empty.")
    text = as_text(f"{text}\n".encode())
    with journal.commit() as state:
        definition = reviewable(journal)
        book = Casebook(journal.run, state, journal.texts)
        current = find_version(book)
        if text == current.text:
            return journal.run
        require_open(state)
        require_owner(actor, *deciders(state, definition), "edit the deliverable")
        _require_current(current, base, "your edit was not saved")
        try:
            journal.append(*next_version(journal, book, text, actor.id))
        except Unwritable as error:
            raise BadInput(str(error)) from None
    return journal.run


def drafts(actor: Actor, run: Run) -> QuerySet[DraftComment]:
    """The comments that this person has yet to send."""
    return DraftComment.objects.filter(run=run, by=actor.id).order_by("pk")


def add_comment(actor: Actor, run_id: str, version: int, text: str, start: int = 0, end: int = 0) -> DraftComment:
    """It is kept for its writer alone until `send_review`. The range is in bytes of that version's text."""
    journal = Journal(find_run(actor, run_id))
    require_open(journal.state)
    require_clearance(actor, journal.run.label, f"Run {run_id}")
    content = find_version(Casebook(journal.run, journal.state, journal.texts), version).text.encode()
    if not 0 <= start <= end <= len(content):
        raise BadInput(f"That range is outside version {version}.")
    text = journal.screen.text(audit.checked_reason(fitting(text, "comment", most_words(journal.state.budget) // 2)))
    with write_transaction():
        if drafts(actor, journal.run).count() >= MOST_COMMENTS:
            raise Conflict(f"A review holds {MOST_COMMENTS} comments. Send these first.")
        place = {"run": journal.run, "by": actor.id, "version": version, "start": start, "end": end, "text": text}
        return DraftComment.objects.filter(**place).first() or DraftComment.objects.create(**place)


def discard_comment(actor: Actor, run_id: str, draft: int) -> None:
    run = find_run(actor, run_id)
    with write_transaction():
        drafts(actor, run).filter(pk=draft).delete()


def send_review(actor: Actor, run_id: str, summary: str = "") -> Run:
    """All of the person's comments go to the agent at once, and wake the run. `summary` is one more, on the whole."""
    journal = Journal(find_run(actor, run_id))
    summary = summary.strip() and fitting(summary, "comment", most_words(journal.state.budget) // 2)
    with journal.commit() as state:
        reviewable(journal)
        book = Casebook(journal.run, state, journal.texts)
        current, unsent = find_version(book), list(drafts(actor, journal.run))
        own = [comment.text for comment in book.open_comments if comment.made.by == actor.id]
        if not unsent and (summary in own or (own and not summary)):
            return journal.run
        require_open(state)
        if summary:
            unsent.append(DraftComment(version=current.number, start=0, end=0, text=summary))
        if not unsent:
            raise BadInput("The review is empty. Add a comment, or accept the deliverable.")
        if len(book.open_comments) + len(unsent) > 2 * MOST_COMMENTS:
            raise Conflict(f"{len(book.open_comments)} comments wait for the agent already. Let it answer them first.")
        lines = _append_comments(journal, book, actor, unsent)
        heading = "[Review] A person asks for changes. Write the next version, with a response to each comment."
        words = journal.prepare(fitting("\n".join([heading, *lines]), "review", state.budget // 5))
        journal.append(e.ReviewSent(current.number, actor.id, len(unsent), len(words.content)), words)
        drafts(actor, journal.run).delete()
        journal.set_columns(wake_ms=0)
    wake(journal.run)
    return journal.run


def review_at_once(
    actor: Actor, run_id: str, version: int, remarks: Sequence[tuple[str, int, int]], summary: str
) -> Run:
    """Each remark is a comment and its range. If the review is refused, they must not go out with the next."""
    before = set(drafts(actor, run := find_run(actor, run_id)).values_list("pk", flat=True))
    try:
        for remark in remarks:
            add_comment(actor, run_id, version, *remark)
        return send_review(actor, run_id, summary)
    finally:
        with write_transaction():
            drafts(actor, run).exclude(pk__in=before).delete()


def _append_comments(journal: Journal, book: Casebook, actor: Actor, unsent: Sequence[DraftComment]) -> list[str]:
    versions, lines = {version.number: version for version in book.versions}, []
    for draft in unsent:
        # A rollback may have taken its version away; the words still count.
        on = versions.get(draft.version)
        anchor = Span(on.event.evidence or "", draft.start, draft.end) if on and draft.end > draft.start else None
        evidence, number = journal.prepare(draft.text), journal.state.comments_made + 1
        journal.append(e.Commented(number, draft.version, actor.id, len(evidence.content), anchor), evidence)
        quoted = " ".join(as_text(journal.texts(anchor.ref, anchor.start, anchor.end) or b"").split()) if anchor else ""
        lines.append(f"- C{number}" + f' on "{quoted[:_QUOTED_CHARACTERS]}"' * bool(quoted) + f": {draft.text}")
    return lines


def accept(actor: Actor, run_id: str, version: int, note: str = "") -> Run:
    """Freezes that version. The findings that it cites and nobody has decided on are accepted with it."""
    journal = Journal(find_run(actor, run_id))
    note = journal.screen.text(checked_note(note))
    with journal.commit() as state:
        definition = reviewable(journal)
        book = Casebook(journal.run, state, journal.texts)
        current = find_version(book)
        if state.accepted and current.number == version:
            return journal.run
        require_open(state)
        require_owner(actor, *deciders(state, definition), "accept the deliverable")
        _require_current(current, version, "nothing was accepted")
        if unsound := book.unsound(current):
            raise Conflict(f"It cites {names(unsound)}, which no longer stands as written. Wait for the next version.")
        if unsent := drafts(actor, journal.run).count():
            raise Conflict(f"You have {unsent} comment(s) that are not sent. Send or discard them first.")
        if (twin := _accepted_twin(journal.run, state)) and not note:
            raise Conflict(
                f"A report for this period is accepted already, in {twin.uid}. To replace it, say why in the note."
            )
        for finding in book.cited(current):
            if elsewhere := rejected_elsewhere(journal.run, finding):
                raise Conflict(
                    f"A person turned {finding.name} down in {elsewhere[0][0]}, which shares it. Decide it here first."
                )
            if finding.status == "proposed":
                judge(journal, definition, actor, finding, "accept", VerdictText())
        journal.flush()
        book = Casebook(journal.run, state, journal.texts)
        frozen = freeze(book, current, period_of(state, journal.texts, definition), note)
        evidence = journal.prepare(
            Screened(msgspec.json.encode(frozen)), JSON, (frozen.text.ref, *frozen.evidence_refs)
        )
        journal.append(
            e.DeliverableAccepted(version, actor.id, len(evidence.content), (*frozen.evidence_refs,)), evidence
        )
        journal.set_columns(wake_ms=0)
    wake(journal.run)
    return journal.run


def _accepted_twin(run: Run, state: State) -> Run | None:
    """The next period starts from the report that was accepted last."""
    twins = Acceptance.objects.filter(comparable(run), period=state.period, endpoint=state.endpoint)
    twin = twins.select_related("run").first() if state.period and not run.stub_ledger else None
    return twin.run if twin else None


def may_accept(actor: Actor, state: State, definition: Definition) -> bool:
    """And edit. Every member may comment."""
    return may_decide(actor.workspace, actor.id, *deciders(state, definition))


def deciders(state: State, definition: Definition) -> tuple[tuple[str, ...], str]:
    assignee = next((item.assignee for item in state.items if item.kind == "deliverable"), "")
    return owners_of(definition, "deliverable", ""), assignee


def _require_current(current: Version, seen: int, outcome: str) -> None:
    if current.number != seen:
        raise Conflict(f"Version {current.number} has been written since version {seen}, so {outcome}. Read it first.")


def period_of(state: State, texts: Texts, definition: Definition) -> str:
    """As it was typed."""
    return "" if definition.period is None else str(inputs_of(state, texts).get(definition.period, ""))
