"""Why a fact was not acted on at a step, judged from the record. It matches text, never meaning."""

from dataclasses import dataclass, field
from typing import Literal

from access.actors import Actor
from access.errors import BadInput
from compaction.messages import Span, character_start
from evidence.reading import Texts
from runs.finding import find_run
from runs.insights.history import FAR, SPOKEN, Coverage, Place, left_behind_at, place_of, read_back
from runs.insights.matching import Words
from runs.insights.presence import Departure, Life, Prompts
from runs.models import Run
from runs.record import events as e
from runs.record.decisions import DECISIONS
from runs.record.prompts import Prompt
from runs.record.reading import decoded, reply_at, stored
from runs.views.excerpts import Shelf, visible

MAX_FACT_CHARACTERS = 300
# Of a longer run, the fact's life is followed through this many events, around where it was last seen.
FOLLOWED_EVENTS = 4000
# A pin takes this much of the fact's line on each side, so that a bare value keeps its meaning.
_MARGIN_BYTES = 80
_READING_TOOL = b'"name":"read_evidence"'

Verdict = Literal[
    "present",
    "never_observed",
    "rolled_back",
    "trimmed_at_entry",
    "not_retrieved",
    "left_out_of_summary",
    "removed_too_soon",
    "undetermined",
]
VERDICTS: dict[Verdict, tuple[str, str]] = {
    "present": ("Present in the prompt, and ignored", "The request held these words, so nothing was forgotten."),
    "never_observed": ("Never observed", "Nothing that the run was told or said before this step holds these words."),
    "rolled_back": ("Left behind by a rollback", "A rollback took the run back to before it had these words."),
    "trimmed_at_entry": ("Trimmed at entry", "The record holds these words, but that part never entered a prompt."),
    "not_retrieved": (
        "Available, but not retrieved",
        "The words had left the prompt, but the request named their original and offered a tool to read it.",
    ),
    "left_out_of_summary": (
        "Left out of a summary",
        "A compaction put a summary in place of the message that held these words, and the summary lacks them.",
    ),
    "removed_too_soon": (
        "Removed too soon",
        "The words were taken out of the prompt, and this request had no summary of them and no reference to them.",
    ),
    "undetermined": ("Cannot tell", "The request lacks these words, and not all of the history could be searched."),
}


@dataclass(frozen=True)
class Quote:
    """The fact in its line. `span` covers all three parts, and is what a pin would hold."""

    span: Span
    before: str
    found: str
    after: str


@dataclass
class Explanation:
    run: str
    step: int
    fact: str
    verdict: Verdict
    imported: bool
    coverage: Coverage
    first_seen: Place | None = None
    quote: Quote | None = None
    # How many texts before the step hold it.
    sightings: int = 0
    life: Life = field(default_factory=Life)
    # The events between which its life was followed, if that is not all of it.
    followed: tuple[int, int] | None = None
    # The event to blame: a compaction, a rollback, or the result that was trimmed.
    responsible: int | None = None
    # The places of the request's messages that hold it, from 1.
    held_in: list[int] = field(default_factory=list)
    # An original that holds it and that the request names.
    reference: str | None = None
    offers_lookups: bool = False
    # The event from which a fork makes this step's request again.
    fork_seq: int | None = None

    @property
    def title(self) -> str:
        return VERDICTS[self.verdict][0]

    @property
    def meaning(self) -> str:
        if self.imported and self.verdict == "present":
            return "The transcript holds these words before this step. It does not say what each request left out."
        return VERDICTS[self.verdict][1]


def why_forgotten(actor: Actor, run_id: str, step: int, fact: str) -> Explanation:
    run = find_run(actor, run_id)
    if not 0 < len(fact := fact.strip()) <= MAX_FACT_CHARACTERS:
        raise BadInput(f"Give the fact as the run would have read it, in 1 to {MAX_FACT_CHARACTERS} characters.")
    reply, words = reply_at(run, step), Words(fact)
    why = Explanation(run.uid, step, visible(fact), "never_observed", run.status == "imported", Coverage())
    texts = read_back(run, stored(run, *SPOKEN), reply.seq, FAR, why.coverage)
    seen = [(event, place_of(event, found)) for event, content in texts if (found := words.find(content))][::-1]
    state, places = left_behind_at(run, reply.seq), [place for _, place in seen]
    standing = [
        place
        for event, place in seen
        if event.seq not in state.dropped
        and (isinstance(event.payload, DECISIONS) or not state.is_abandoned(event.seq))
    ]
    if places:
        why.first_seen, why.sightings = (standing or places)[0], len(places)
        why.quote = _quote(run, why.first_seen.span)
    elif not why.coverage.is_whole:
        why.verdict = "undetermined"
    if not why.imported:
        _judge(why, run, reply, words, places, standing)
    elif places:
        why.verdict, why.life = "present", Life([(places[0].step + 1, step)], entered=True)
    return why


def _judge(why: Explanation, run: Run, reply: e.Event, words: Words, seen: list[Place], standing: list[Place]) -> None:
    assert isinstance(reply.payload, e.ModelReplied)
    prompt, prompts = Prompt.load(run, Texts(run.workspace), reply.payload.epoch, reply.seq - 1), Prompts(run, words)
    settings = (prompts.read(prompt.epoch.settings) if prompt.epoch else None) or b""
    holders = prompts.holding(prompt.messages)
    why.held_in = [place for place, message in enumerate(prompt.messages, 1) if message in holders]
    why.offers_lookups, why.fork_seq = _READING_TOOL in settings, reply.seq - 1
    if seen:
        first = max(seen[0].seq, min(seen[-1].seq - FOLLOWED_EVENTS // 2, reply.seq - FOLLOWED_EVENTS))
        last = min(first + FOLLOWED_EVENTS, reply.seq)
        why.life = prompts.life(first, last)
        why.followed = None if (first, last) == (seen[0].seq, reply.seq) else (first, last)
    if holders or words.find(settings):
        why.verdict = "present"
    elif standing:
        request = "\n".join(map(prompts.text, prompt.messages))
        why.reference = next((place.span.ref for place in standing if place.span.ref in request), None)
        why.verdict, why.responsible = _how_lost(why, standing[0], run)
    elif seen:
        why.verdict, why.responsible = "rolled_back", _rollback_of(run, seen[-1].seq, reply.seq)


def _how_lost(why: Explanation, first: Place, run: Run) -> tuple[Verdict, int | None]:
    if not why.life.entered:
        # It may have been in a prompt of which we know nothing.
        unseen = why.coverage.stopped_at or why.coverage.lost or (why.followed and why.followed[0] > first.seq)
        return ("undetermined", None) if unseen else ("trimmed_at_entry", first.seq)
    left: Departure | None = why.life.departures[-1] if why.life.departures else None
    if left is None or (why.life.requests and why.life.requests[-1][1] > left.step):
        return "undetermined", None
    if left.cause == "rollback":
        return "rolled_back", max(_rollbacks(run, 0, left.seq), key=lambda event: event.seq).seq
    if why.reference and why.offers_lookups:
        return "not_retrieved", left.seq
    return "left_out_of_summary" if left.treatment == "summarised" else "removed_too_soon", left.seq


def _rollbacks(run: Run, after: int, before: int) -> list[e.Event]:
    return decoded(stored(run, e.RolledBack).filter(seq__gt=after, seq__lt=before))


def _rollback_of(run: Run, seq: int, before: int) -> int | None:
    backs = _rollbacks(run, seq, before)
    return min((ev.seq for ev in backs if isinstance(ev.payload, e.RolledBack) and ev.payload.to < seq), default=None)


def _quote(run: Run, found: Span) -> Quote:
    base = max(found.start - _MARGIN_BYTES - 4, 0)
    # Spacing can make a match of any length.
    stop = min(found.end, found.start + 16 * MAX_FACT_CHARACTERS)
    content = Shelf(run.workspace, [found.ref]).read(found.ref, base, stop + _MARGIN_BYTES + 4)[0]
    start, end = found.start - base, stop - base
    left = max(content.rfind(b"\n", 0, start) + 1, character_start(content, max(start - _MARGIN_BYTES, 0)))
    right = min((content + b"\n").find(b"\n", end), character_start(content, end + _MARGIN_BYTES))
    texts = (content[left:start], content[start:end], content[end:right].rstrip(b"\r"))
    return Quote(Span(found.ref, base + left, base + right), *map(visible, texts))
