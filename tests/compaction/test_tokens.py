import base64
import json
import random
from importlib.resources import files
from pathlib import Path

import pytest

from compaction.tokens import estimate, vocabulary_counter
from runs.engine.counting import token_counter
from tests.support.deepseek import true_tokens

VOCABULARY = Path(str(files("tiktoken_ext") / "data" / "cl100k_base.tiktoken"))
rng = random.Random(5)
SAMPLES = {
    "english": "Net revenue retention fell because two enterprise customers moved to a smaller plan. " * 8,
    "python": Path(json.__file__).with_name("decoder.py").read_text()[:3000],
    "json": json.dumps([{"id": rng.randrange(10**6), "amount": rng.random(), "paid": True} for _ in range(20)]),
    "csv": "\n".join(f"{rng.randrange(10**5)},2026-07-{rng.randint(10, 28)},{rng.random():.2f},EUR" for _ in range(30)),
    "hex": rng.randbytes(400).hex(),
    "base64": base64.b64encode(rng.randbytes(600)).decode(),
    "chinese": "本季度净收入留存率下降，主要原因是两家企业客户降级了订阅方案。" * 8,
}


@pytest.mark.parametrize("text", SAMPLES.values(), ids=SAMPLES)
def test_counts_are_cautious_with_and_without_a_vocabulary(text):
    assert 0.85 <= estimate(text) / true_tokens(text) <= 2.2
    assert 0.95 <= vocabulary_counter(VOCABULARY)(text) / true_tokens(text) <= 2.4


def test_a_special_tokens_text_is_counted_as_text():
    assert vocabulary_counter(VOCABULARY)("<|endoftext|>") > 3


@pytest.fixture
def counter_for(settings, tmp_path):
    settings.AGENTOPS_VOCABULARY_DIR = tmp_path

    def counter_for(content):
        if content is not None:
            (tmp_path / "any.tiktoken").write_bytes(content)
        token_counter.cache_clear()
        return token_counter()

    yield counter_for
    token_counter.cache_clear()


def test_a_vocabulary_in_the_named_folder_is_used(counter_for):
    assert counter_for(None) is estimate
    assert counter_for(VOCABULARY.read_bytes())("=" * 640) < 20 < estimate("=" * 640)


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>", b"QQ== 0\n"])
def test_a_broken_vocabulary_falls_back_to_the_estimate(counter_for, content, caplog):
    assert counter_for(content) is estimate
    assert "not a tiktoken vocabulary" in caplog.text
