"""Public transcripts, which are kept outside the project."""

import json
import os
from pathlib import Path

import pytest

CORPUS = Path(os.environ.get("TEST_CORPUS") or Path(__file__).parents[3] / "shared" / "corpus")
needs_corpus = pytest.mark.skipif(
    not (CORPUS / "manifest.json").exists(), reason="the transcript corpus is absent (set TEST_CORPUS)"
)


def corpus_entries(*formats):
    if not (CORPUS / "manifest.json").exists():
        return []
    return [
        entry for entry in json.loads((CORPUS / "manifest.json").read_text())["files"] if entry["format"] in formats
    ]
