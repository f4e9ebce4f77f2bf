"""The difference between two versions of a deliverable: by lines, and by words within the lines that changed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

Kind = Literal["same", "removed", "added"]
# A number is one word, so that 96.0% against 96.5% reads as two numbers. Chinese has no spaces to split at.
_WORD = re.compile(r"[$€£¥]?\d(?:[\d,.]*\d)?%?|[\u3040-\u9fff]|[^\W\u3040-\u9fff]+|\s+|.")
# Comparing takes time with the product of the lengths. Past this, a stretch is shown as replaced whole.
_MOST_PAIRS = 1_000_000
_LEAST_SHARED = 0.4
_BREAK: tuple[Kind, str] = ("same", "\n")


@dataclass(frozen=True)
class Change:
    # The heading under which it falls.
    section: str
    pieces: list[tuple[Kind, str]]


def changes_between(old: str, new: str) -> list[Change]:
    before, after, found, section = old.splitlines(), new.splitlines(), list[Change](), ""
    for same, removed, added in _stretches(before, after):
        if not same and "".join([*removed, *added]).strip():
            pairs = zip(removed, added, strict=True) if len(removed) == len(added) else None
            stretch = pairs or [("\n".join(removed).strip("\n"), "\n".join(added).strip("\n"))]
            pieces = [piece for was, now in stretch for piece in (*_by_words(was, now), _BREAK)]
            opens_one = "".join(added or removed).startswith("## ")
            found.append(Change("" if opens_one else section, pieces[:-1]))
        section = next((line[3:].strip() for line in reversed(added) if line.startswith("## ")), section)
    return found


def _by_words(was: str, now: str) -> list[tuple[Kind, str]]:
    pieces: list[tuple[Kind, str]] = []
    gone = come = ""
    stretches = [(same, "".join(a), "".join(b)) for same, a, b in _stretches(_WORD.findall(was), _WORD.findall(now))]
    if sum(len(text) for same, text, _ in stretches if same) < _LEAST_SHARED * min(len(was), len(now)):
        return [("removed", was), _BREAK, ("added", now)]
    for same, removed, added in stretches:
        # A lone space between two changes would cut a rewritten phrase into confetti.
        if same and not (removed == " " and (gone or come)):
            pieces += [("removed", gone), ("added", come), ("same", removed)]
            gone = come = ""
        else:
            gone, come = gone + removed, come + added
    pieces += [("removed", gone), ("added", come)]
    return [piece for piece in pieces if piece[1]]


def _stretches(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[bool, Sequence[str], Sequence[str]]]:
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    was, now = old[head : len(old) - tail], new[head : len(new) - tail]
    yield True, old[:head], new[:head]
    if len(was) * len(now) > _MOST_PAIRS:
        yield False, was, now
    else:
        for tag, start, end, new_start, new_end in SequenceMatcher(None, was, now).get_opcodes():
            yield tag == "equal", was[start:end], now[new_start:new_end]
    yield True, old[len(old) - tail :], new[len(new) - tail :]


def _shared(old: Sequence[str], new: Sequence[str]) -> int:
    return next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
