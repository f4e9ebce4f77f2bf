"""Splits a Google, Sphinx or NumPy docstring into the tool's description and those of its arguments."""

from __future__ import annotations

import re

HEADING = r"(?:args|arguments|parameters|params|keyword args|keyword arguments|other parameters)"
GOOGLE_HEADING = re.compile(HEADING + ":", re.IGNORECASE)
NUMPY_HEADING = re.compile(HEADING, re.IGNORECASE)
OTHER_HEADING = re.compile(r"(?:Returns?|Yields?|Raises|Examples?|Notes?):.*")
GOOGLE_ENTRY = re.compile(r"(?:[-*] )?\*{0,2}`?(\w+)`?\s*(?:\(.*?\))?\s*:(.*)")
SPHINX_ENTRY = re.compile(r":(param|parameter|arg|argument|key|keyword|type|rtype)\b[^:]*?(\w*):(.*)")
UNDERLINE = re.compile(r"-{3,}")


def parse(docstring: str) -> tuple[str, dict[str, str]]:
    lines = docstring.splitlines()
    kept: list[str] = []
    arguments: dict[str, str] = {}
    at = 0
    while at < len(lines):
        line = lines[at].strip()
        if sphinx := SPHINX_ENTRY.fullmatch(line):
            rest, at = continuation(lines, at)
            if not sphinx[1].endswith("type"):
                arguments[sphinx[2]] = f"{sphinx[3]} {rest}".strip()
        elif GOOGLE_HEADING.fullmatch(line):
            at = read_google(lines, at, arguments)
        elif NUMPY_HEADING.fullmatch(line) and is_underlined(lines, at):
            at = read_numpy(lines, at + 2, arguments)
        else:
            kept.append(lines[at])
            at += 1
    return re.sub(r"\n{3,}", "\n\n", "\n".join(kept)).strip(), arguments


def read_google(lines: list[str], heading: int, arguments: dict[str, str]) -> int:
    at = heading + 1
    while at < len(lines):
        line = lines[at].strip()
        if line:
            entry = GOOGLE_ENTRY.fullmatch(line)
            level = indent(lines[at]) <= indent(lines[heading])
            if not entry or (level and (not lines[at - 1].strip() or OTHER_HEADING.fullmatch(line) or not entry[2])):
                break
            rest, at = continuation(lines, at)
            arguments[entry[1]] = f"{entry[2]} {rest}".strip()
        else:
            at += 1
    return at


def read_numpy(lines: list[str], at: int, arguments: dict[str, str]) -> int:
    while at < len(lines) and not is_underlined(lines, at):
        if lines[at].strip():
            names = lines[at].partition(":")[0]
            description, at = continuation(lines, at)
            arguments.update((name.strip(" *"), description) for name in names.split(","))
        else:
            at += 1
    return at


def continuation(lines: list[str], start: int) -> tuple[str, int]:
    """The text indented under a line, and the index of the line after it."""
    end = start + 1
    while end < len(lines) and (not lines[end].strip() or indent(lines[end]) > indent(lines[start])):
        end += 1
    return " ".join(" ".join(lines[start + 1 : end]).split()), end


def is_underlined(lines: list[str], at: int) -> bool:
    return at + 1 < len(lines) and bool(UNDERLINE.fullmatch(lines[at + 1].strip()))


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())
