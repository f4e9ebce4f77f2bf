"""What one import may hold. These bound its memory, its time and its temporary files."""

from access.errors import BadInput

# For one JSON value, which is parsed whole. SWE-agent repeats the prompt at every step, and reaches tens of megabytes.
MAX_FILE_BYTES = 100_000_000
# For JSON Lines, which are read a line at a time, and for all that one archive unpacks to.
MAX_UNPACKED_BYTES = 1_000_000_000
# Transcripts that repeat their prompts shrink some hundred times under zstd. Small ones may shrink by any amount.
MAX_RATIO = 1000
RATIO_FREE_BYTES = 20_000_000
MAX_MEMBERS = 10_000
# Real transcripts nest about ten deep; Python's own JSON parser gives up near a thousand.
MAX_DEPTH = 100
# A file of nothing but tiny values takes twenty times its size once parsed.
MAX_VALUES = 3_000_000
# Holds for tool calls too: each message and each call is stored on its own.
MAX_MESSAGES = 250_000
MAX_LINES = 1_000_000
# A compaction records the fate of each message in the prompt. This is for all of them together.
MAX_FATES = 1_000_000
# Traces and sub-agents in one file, and how deep sub-agents go.
MAX_RUNS = 1000
MAX_GENERATIONS = 20


def check_count(count: int, things: str, limit: int = MAX_MESSAGES) -> None:
    if count > limit:
        raise BadInput(f"it holds more than {limit:,} {things}, which is the limit for one transcript.")
