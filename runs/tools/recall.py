"""Finding the notes that an agent made in its earlier runs: by their words and, given a model, by their meaning.

Free text is stored only as evidence, so there is no index on disk: each search reads the newest notes and ranks them.
"""

import re
import sqlite3
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from compaction.messages import as_text
from evidence.clearance import Reader, current_reader, reading_as
from evidence.reading import Damaged, Texts
from runs.clock import as_datetime
from runs.models import Run, StoredEvent
from runs.record import events as e
from runs.tools.meaning import lazy_model

# Every search reads and indexes this many, which takes about a tenth of a second. Older notes are out of reach.
MOST_NOTES = 2000
MOST_RECALLED = 20
_MOST_PHRASES = 100
# The usual constant of reciprocal rank fusion: a fair place in both rankings beats the top of one.
_FUSION_OFFSET = 60
# Thai, kana, Han and Hangul, where spaces do not mark each word.
_UNSPACED = "\u0e01-\u0e30\u3041-\u30fa\u3400-\u9fff\uac00-\ud7a3\U00020000-\U000323af"
_PIECE = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_WORD = re.compile(rf"([{_UNSPACED}]+)|[^\s{_UNSPACED}]+")
# Any word makes a match, and these would make one of nearly every note.
_FILLER = re.compile("an?|and|are|as|at|be|by|do|for|from|how|i|in|is|it|not|of|on|or|that|the|this|to|was|what|with")


@dataclass(frozen=True)
class Recalled:
    ref: str
    line: str


def recall(run: Run, query: str, model: str | None) -> list[Recalled]:
    """Best first. Call outside a transaction, as a model may take seconds."""
    with reading_as(Reader(current_reader().clearance)):
        notes = _earlier_notes(run)
    if not notes or not _PIECE.search(query):
        return []
    texts = list(notes)
    rankings = [_by_words(query, texts)]
    if model:
        rankings.append(lazy_model(model).rank(query.encode(errors="replace").decode(), texts))
    return [notes[texts[position]] for position in _fused(rankings)[:MOST_RECALLED]]


def _earlier_notes(run: Run) -> dict[str, Recalled]:
    """By their text, newest first. Of equal texts, the newest stands."""
    earlier = Run.objects.filter(workspace=run.workspace, agent_name=run.agent_name, pk__lt=run.pk, evaluation="")
    if not run.stand_in:
        # What a script noted is no experience for a real model.
        earlier = earlier.exclude(stand_in=True)
    # Ordering by step too leads the database to the index by kind, and not through all the events of each run.
    events = StoredEvent.objects.filter(run__in=earlier, kind=e.NoteMade.KIND).order_by("-run_id", "-step", "-seq")
    rows = list(events.values_list("run__uid", "at_ms", "version", "payload", "evidence_ref")[:MOST_NOTES])
    contents = Texts(run.workspace)
    contents.preload(ref for *_, ref in rows if ref)
    notes: dict[str, Recalled] = {}
    for uid, at_ms, version, payload, ref in rows:
        if ref and (text := _one_line(contents, ref)) and text not in notes:
            made = e.decode_payload(e.NoteMade.KIND, version, bytes(payload))
            assert isinstance(made, e.NoteMade)
            notes[text] = Recalled(ref, f"{uid} {as_datetime(at_ms):%Y-%m-%d} {made.kind}: {text}")
    return notes


def _one_line(contents: Texts, ref: str) -> str:
    """Empty when it is erased or damaged: another run's loss must not stop this one."""
    try:
        return " ".join(as_text(contents(ref) or b"").split())
    except Damaged:
        return ""


def _fused(rankings: Sequence[Sequence[int]]) -> list[int]:
    scores: defaultdict[int, float] = defaultdict(float)
    for ranking in rankings:
        for place, position in enumerate(ranking):
            scores[position] += 1 / (_FUSION_OFFSET + place)
    # The sort is stable, so a tie goes to the match by words.
    return sorted(scores, key=lambda position: -scores[position])


def _by_words(query: str, texts: Sequence[str]) -> list[int]:
    """The positions of the texts that hold any of its words, by BM25."""
    phrases = list(dict.fromkeys(_phrases(query)))
    telling = [phrase for phrase in phrases if not _FILLER.fullmatch(phrase)] or phrases
    if not telling:
        return []
    # A phrase has only letters, digits and spaces, so in quotes nothing in it is query syntax.
    wanted = " OR ".join(f'"{phrase}"' for phrase in telling[:_MOST_PHRASES])
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("PRAGMA temp_store = MEMORY")
        index.execute("CREATE VIRTUAL TABLE notes USING fts5(text, content='', tokenize='porter unicode61')")
        rows = enumerate(" ".join(_PIECE.findall(_folded(text))) for text in texts)
        index.executemany("INSERT INTO notes (rowid, text) VALUES (?, ?)", rows)
        found = index.execute("SELECT rowid FROM notes WHERE notes MATCH ? ORDER BY rank, rowid", [wanted])
        return [position for (position,) in found]


def _phrases(query: str) -> Iterator[str]:
    """An identifier counts whole and by its parts; unspaced text by each pair of neighbouring characters."""
    for word in _WORD.finditer(_folded(query)):
        pieces = _PIECE.findall(word[0])
        if word[1]:
            yield from (" ".join(pieces[start : start + 2]) for start in range(max(len(pieces) - 1, 1)))
        elif pieces:
            yield from (" ".join(pieces), *pieces)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
