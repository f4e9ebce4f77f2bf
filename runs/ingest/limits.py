"""What one transcript may hold. A file is parsed in memory, so these bound the memory and time of an import."""

from access.errors import BadInput

# SWE-agent repeats the whole prompt at every step, so a long run reaches tens of megabytes.
MAX_FILE_BYTES = 100_000_000
# Real transcripts nest about ten deep; Python's own JSON parser gives up near a thousand.
MAX_DEPTH = 100
# A file of nothing but tiny values takes twenty times its size once parsed.
MAX_VALUES = 3_000_000
# Holds for tool calls too: each message and each call is stored on its own.
MAX_MESSAGES = 100_000


def check_count(count: int, things: str) -> None:
    if count > MAX_MESSAGES:
        raise BadInput(f"it holds more than {MAX_MESSAGES:,} {things}, which is the limit for one transcript.")
