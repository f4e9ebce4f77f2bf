"""Finding the notes that an agent made in its earlier runs: by their words and, given a model, by their meaning.

Free text is stored only as evidence, so there is no index on disk: each search reads the newest notes and ranks them.
"""

import hashlib
import logging
import os
import re
import sqlite3
import threading
import time
import unicodedata
from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from compaction.messages import as_text
from evidence.reading import Damaged, Texts
from runs.clock import as_datetime
from runs.models import Run, StoredEvent
from runs.record import events as e

if TYPE_CHECKING:
    from numpy import float32
    from numpy.typing import NDArray

    Vector = NDArray[float32]

logger = logging.getLogger(__name__)

# Every search reads and indexes this many, which takes about a tenth of a second. Older notes are out of reach.
MOST_NOTES = 2000
MOST_RECALLED = 20
# How long after a model began to load a search still waits for it. A slow download goes on in the background.
LOAD_SECONDS = 20
# Notes that a search had no time to embed are found by their words, and embedded by the next.
EMBED_SECONDS = 10
# About 15 MB at 384 dimensions.
MOST_VECTORS = 10_000
# The cosine below which MiniLM-like models are looking at another subject.
LEAST_SIMILARITY = 0.3
_MOST_PHRASES = 100
_MOST_MODEL_TOKENS = 256
_BATCH = 16
# The usual constant of reciprocal rank fusion: a fair place in both rankings beats the top of one.
_FUSION_OFFSET = 60
_EXTRA = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")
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
    notes = _earlier_notes(run)
    if not notes or not _PIECE.search(query):
        return []
    texts = list(notes)
    rankings = [_by_words(query, texts)]
    if model:
        rankings.append(_lazy_model(model).rank(query.encode(errors="replace").decode(), texts))
    return [notes[texts[position]] for position in _fused(rankings)[:MOST_RECALLED]]


def has_recall_extra() -> bool:
    return all(map(find_spec, _EXTRA))


def _earlier_notes(run: Run) -> dict[str, Recalled]:
    """By their text, newest first. Of equal texts, the newest stands."""
    earlier = Run.objects.filter(workspace=run.workspace, agent_name=run.agent_name, pk__lt=run.pk)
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


class _Embedder:
    """A sentence-embedding model in ONNX form, with mean pooling. Its packages are optional, so it imports late."""

    def __init__(self, name: str) -> None:
        # Both libraries read these as they are imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        self._tokenizer = Tokenizer.from_file(_model_file(name, "tokenizer.json"))
        self._tokenizer.enable_truncation(_MOST_MODEL_TOKENS)
        self._tokenizer.enable_padding()
        options = onnxruntime.SessionOptions()
        # The worker's other runs need the other cores.
        options.intra_op_num_threads = 1
        weights = _model_file(name, "onnx/model.onnx")
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._lock = threading.Lock()
        # By digest, so that no text outlives its erasure here. The least recently used is first.
        self._vectors: OrderedDict[bytes, Vector] = OrderedDict()

    def similarities(self, query: str, texts: Sequence[str]) -> dict[int, float]:
        """By position, for the texts that there was time to embed."""
        deadline = time.monotonic() + EMBED_SECONDS
        keys = [hashlib.sha256(text.encode()).digest() for text in texts]
        with self._lock:
            vectors = {position: self._vectors[key] for position, key in enumerate(keys) if key in self._vectors}
        missing = [position for position in range(len(texts)) if position not in vectors]
        while missing and time.monotonic() < deadline:
            batch, missing = missing[:_BATCH], missing[_BATCH:]
            vectors.update(zip(batch, self._embed([texts[position] for position in batch]), strict=True))
        with self._lock:
            for position, vector in vectors.items():
                self._vectors[keys[position]] = vector
                self._vectors.move_to_end(keys[position])
            while len(self._vectors) > MOST_VECTORS:
                self._vectors.popitem(last=False)
        (asked,) = self._embed([query])
        return {position: float(vector @ asked) for position, vector in vectors.items()}

    def _embed(self, texts: list[str]) -> "list[Vector]":
        import numpy

        encodings = self._tokenizer.encode_batch(texts)
        ids = numpy.array([encoding.ids for encoding in encodings], numpy.int64)
        mask = numpy.array([encoding.attention_mask for encoding in encodings], numpy.int64)
        offered = {"input_ids": ids, "attention_mask": mask, "token_type_ids": numpy.zeros_like(ids)}
        states = self._session.run(None, {one.name: offered[one.name] for one in self._session.get_inputs()})[0]
        sums = (states * mask[:, :, None].astype(numpy.float32)).sum(axis=1)
        return [row / numpy.linalg.norm(row) for row in sums]


def _model_file(name: str, file: str) -> str:
    if (folder := Path(name).expanduser()).is_dir():
        return str(folder / file if (folder / file).exists() else folder / Path(file).name)
    from huggingface_hub import hf_hub_download

    return hf_hub_download(name, file)


class _LazyModel:
    """Loads in a thread of its own, once. While it cannot rank, it ranks nothing, and says why once."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._embedder: _Embedder | None = None
        self._reported: set[str] = set()
        self._awaited_until = time.monotonic() + LOAD_SECONDS
        self._loading = threading.Thread(target=self._load, name="recall-model", daemon=True)
        self._loading.start()

    def rank(self, query: str, texts: Sequence[str]) -> list[int]:
        """The positions of the related texts, nearest first."""
        self._loading.join(max(self._awaited_until - time.monotonic(), 0))
        if self._loading.is_alive():
            self._report("is still loading")
        try:
            similarity = self._embedder.similarities(query, texts) if self._embedder else {}
        except Exception as error:
            # Only the type: the message could quote a note.
            self._report(f"does not work as a sentence-embedding model ({type(error).__name__})")
            return []
        related = [position for position in similarity if similarity[position] >= LEAST_SIMILARITY]
        return sorted(related, key=lambda position: (-similarity[position], position))

    def _load(self) -> None:
        try:
            if has_recall_extra():
                self._embedder = _Embedder(self._name)
            else:
                self._report('needs the "recall" extra, which is not installed')
        except Exception as error:
            # The hub, the tokenizer and the runtime have no narrower error in common.
            self._report(f"could not be loaded ({type(error).__name__}: {error})")

    def _report(self, why: str) -> None:
        if why not in self._reported:
            self._reported.add(why)
            logger.warning("The recall model %s %s. Notes are recalled by their words alone.", self._name, why)


_models: dict[str, _LazyModel] = {}
_models_lock = threading.Lock()


def _lazy_model(name: str) -> _LazyModel:
    with _models_lock:
        if name not in _models:
            _models[name] = _LazyModel(name)
        return _models[name]
