"""What a write did to a file, for people to read."""

import difflib
import re
from typing import Any

# Comparing takes quadratic time at worst, and happens inside the tool's timeout.
MAX_COMPARED_LINES = 2000
# Even with every character escaped, it fits an attachment.
MAX_DIFF_CHARACTERS = 100_000
_CONTEXT = 3
_HUNK = re.compile(r"@@ -(\d+)(,\d+)? \+(\d+)(,\d+)? @@")


def file_change(name: str, before: bytes | None, after: bytes, existed: bool = True) -> dict[str, Any]:
    """`before` is None for a file that could not be read."""
    change = {"path": name, "change": "created" if not existed else "unchanged" if before == after else "modified"}
    if before is None:
        return change | {"note": "No diff: the earlier content is too large, or cannot be read."}
    if b"\0" in before or b"\0" in after:
        return change | {"note": "No diff: it is not text."}
    if (diff := _diff(before.splitlines(keepends=True), after.splitlines(keepends=True))) is None:
        return change | {"note": f"No diff: the change spans more than {MAX_COMPARED_LINES:,} lines."}
    if len(diff) > MAX_DIFF_CHARACTERS:
        kept = diff[: diff.rfind("\n", 0, MAX_DIFF_CHARACTERS) + 1]
        return change | {"diff": kept, "note": f"The diff is cut at {MAX_DIFF_CHARACTERS:,} characters."}
    return change | {"diff": diff}


def _diff(old: list[bytes], new: list[bytes]) -> str | None:
    # The ends that both share are set aside, so that a small edit of a long file is cheap.
    skipped = max(_shared(old, new) - _CONTEXT, 0)
    old, new = old[skipped:], new[skipped:]
    tail = max(_shared(old[_CONTEXT:][::-1], new[_CONTEXT:][::-1]) - _CONTEXT, 0)
    old, new = old[: len(old) - tail], new[: len(new) - tail]
    if old and new and max(len(old), len(new)) > MAX_COMPARED_LINES:
        return None
    texts = ([line.decode(errors="replace") for line in side] for side in (old, new))
    lines = []
    for line in list(difflib.unified_diff(next(texts), next(texts), n=_CONTEXT))[2:]:
        if hunk := _HUNK.match(line):
            line = f"@@ -{int(hunk[1]) + skipped}{hunk[2] or ''} +{int(hunk[3]) + skipped}{hunk[4] or ''} @@\n"
        lines.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
    return "".join(lines)


def _shared(old: list[bytes], new: list[bytes]) -> int:
    return next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
