"""Ranking texts by their meaning, with a small local embedding model from the optional `recall` extra."""

import hashlib
import logging
import os
import threading
import time
from collections import OrderedDict
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numpy import float32
    from numpy.typing import NDArray

    Vector = NDArray[float32]

logger = logging.getLogger(__name__)

# How long after a model began to load a search still waits for it. A slow download goes on in the background.
LOAD_SECONDS = 20
# Notes that a search had no time to embed are found by their words, and embedded by the next.
EMBED_SECONDS = 10
# About 15 MB at 384 dimensions.
MOST_VECTORS = 10_000
# The cosine below which MiniLM-like models are looking at another subject.
LEAST_SIMILARITY = 0.3
_MOST_MODEL_TOKENS = 256
_BATCH = 16
_EXTRA = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")


def has_recall_extra() -> bool:
    return all(map(find_spec, _EXTRA))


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


def lazy_model(name: str) -> _LazyModel:
    with _models_lock:
        if name not in _models:
            _models[name] = _LazyModel(name)
        return _models[name]
