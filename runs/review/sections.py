"""A deliverable's text: a title, then sections under second-level headings, which cite findings as [F1]."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

CITATION = re.compile(r"\[(F\d{1,6}(?:, ?F\d{1,6}){0,20})\](?!\()")
CAVEATS = "Caveats"
# The name of what stands between the title and the first heading, where only a person writes at first.
OPENING = "the opening"
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})")


@dataclass(frozen=True)
class Section:
    # Empty for what stands before the first heading.
    title: str
    # Its heading included.
    text: str
    start: int = 0

    @property
    def body(self) -> str:
        return self.text.partition("\n")[2].strip() if self.title else self.text.strip()


def sections_of(text: str) -> list[Section]:
    starts, fence, position = [(0, "")], "", 0
    for line in text.split("\n"):
        if opening := _FENCE.match(line):
            fence = "" if fence and opening[1].startswith(fence) else fence or opening[1]
        elif not fence and line.startswith("## "):
            starts.append((position, line[3:].strip()))
        position += len(line) + 1
    ends = [*(start for start, _ in starts[1:]), len(text)]
    return [Section(title, text[start:end], start) for (start, title), end in zip(starts, ends, strict=True)]


def cited_in(text: str) -> list[str]:
    return list(dict.fromkeys(name.strip() for match in CITATION.finditer(text) for name in match[1].split(",")))


def titles_citing(text: str, names: Iterable[str]) -> list[str]:
    wanted = {*names}
    return [section.title or OPENING for section in sections_of(text) if wanted & {*cited_in(section.text)}]


def revised(text: str, changed: Sequence[tuple[str, str]], removed: Sequence[str]) -> str:
    """A section with a known title keeps its place; a new one goes last, but before the caveats."""
    parts = [(section.title, section.text.strip()) for section in sections_of(text)]
    for title, body in changed:
        titles = [known.casefold() for known, _ in parts]
        new = (title, f"## {title}\n\n{body.strip()}")
        if title.casefold() in titles:
            parts[titles.index(title.casefold())] = new
        elif title.casefold() == OPENING:
            heading = CITATION.sub("", parts[0][1].partition("\n")[0]) if parts[0][1].startswith("# ") else ""
            parts[0] = ("", f"{heading}\n\n{body}".strip())
        else:
            parts.insert(len(parts) - (titles[-1] == CAVEATS.casefold()), new)
    gone = {title.casefold() for title in removed}
    return "\n\n".join(part for title, part in parts if part and title.casefold() not in gone - {""}) + "\n"
