"""Which token counter this process uses."""

import logging
from functools import cache
from pathlib import Path

from django.conf import settings

from compaction.tokens import TokenCounter, estimate, vocabulary_counter

log = logging.getLogger(__name__)


def vocabulary_file() -> Path | None:
    """By name, `o200k_base` sorts after `cl100k_base`, and it is the closer to DeepSeek's."""
    folder: Path = settings.AGENTOPS_VOCABULARY_DIR
    return max(folder.glob("*.tiktoken"), default=None)


@cache
def token_counter() -> TokenCounter:
    if path := vocabulary_file():
        try:
            return vocabulary_counter(path)
        except (OSError, ValueError) as error:
            log.warning("%s is not a tiktoken vocabulary (%s), so tokens are estimated without it.", path, error)
    return estimate
