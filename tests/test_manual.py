"""The manual's links lead somewhere, and it names what the product has and nothing that it lacks."""

import re
import shlex
from functools import cache
from importlib import import_module
from pathlib import Path
from urllib.parse import unquote, urlsplit

import click
from markdown_it import MarkdownIt

from agentops.cli.main import COMMANDS, main

ROOT = Path(__file__).resolve().parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
PACKAGES = ("access", "agentops", "compaction", "evidence", "runs")
SETTING = re.compile(r"\b(?:AGENTOPS|DEEPSEEK)_[A-Z0-9_]*[A-Z0-9]\b")
# Constants of the code, which no environment sets.
NOT_SETTINGS = {"AGENTOPS_ENDPOINTS", "DEEPSEEK_URL"}


@cache
def blocks(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def inlines(page):
    return [child for block in blocks(page) for child in block.children or ()]


@cache
def anchors(page):
    """As GitHub makes them: a repeated heading gets -1, -2 and so on."""
    found = set()
    for opening, heading in zip(blocks(page), blocks(page)[1:], strict=False):
        if opening.type == "heading_open":
            words = "".join(child.content for child in heading.children)
            anchor = plain = re.sub(r"[^\w\- ]", "", words.lower()).replace(" ", "-")
            repeats = 0
            while anchor in found:
                repeats += 1
                anchor = f"{plain}-{repeats}"
            found.add(anchor)
    return found


def links(page):
    for token in inlines(page):
        url = urlsplit(token.attrs.get("href") or token.attrs.get("src") or "")
        if not url.scheme and (url.path or url.fragment):
            yield (page.parent / unquote(url.path)).resolve() if url.path else page, unquote(url.fragment)


def examples(page):
    """The words of each `agentops` command in the page's code, blocks and spans alike."""
    for token in [*blocks(page), *inlines(page)]:
        if token.type in ("fence", "code_inline"):
            for line in re.findall(r"(?:^|\$\(|&& )agentops ([^\n|&)]*)", token.content.replace("\\\n", ""), re.M):
                yield shlex.split(line, comments=True)


def flags_of(command):
    return {flag for one in command.params for flag in (*one.opts, *one.secondary_opts)} | {"--help"}


def faults_in(words):
    words = words[2:] if words[0] == "--workspace" else words
    if words[0] == "COMMAND":
        return []
    if words[0] not in COMMANDS:
        return [words[0]]
    module, function, _ = COMMANDS[words[0]]
    command = getattr(import_module(f"agentops.cli.{module}"), function)
    if isinstance(command, click.Group) and words[1:]:
        command = command.commands.get(words[1], command)
    given = re.findall(r"(?<![\w-])--[a-z][\w-]*", " ".join(word for word in words if " " not in word))
    return sorted(set(given) - flags_of(command) - flags_of(main))


def test_every_link_leads_to_a_file_and_a_heading():
    every = [(page, target, anchor) for page in PAGES for target, anchor in links(page)]
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page, target, anchor in every
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert (len(every) > 200, broken) == (True, [])


def test_every_page_is_one_click_from_the_readme():
    assert set(PAGES) - {README} - {target for target, _ in links(README)} == set()


def test_every_command_is_in_the_list_of_commands():
    spans = [token.content for token in inlines(ROOT / "docs/commands.md") if token.type == "code_inline"]
    assert set(COMMANDS) - {span.split()[0] for span in spans} == set()


def test_the_examples_use_only_commands_and_flags_that_exist():
    every = [(page.name, words) for page in PAGES for words in examples(page)]
    wrong = [(name, words[0], faults) for name, words in every if (faults := faults_in(words))]
    assert (len(every) > 100, wrong) == (True, [])


def test_the_manual_names_the_settings_that_the_code_reads():
    sources = [ROOT / "docker-compose.yml", *(file for name in PACKAGES for file in (ROOT / name).rglob("*.py"))]
    read, named = ({*SETTING.findall(" ".join(file.read_text() for file in files))} for files in (sources, PAGES))
    # Endpoints' variables have names of the user's choosing.
    differing = {name for name in (read - NOT_SETTINGS) ^ named if not name.startswith("AGENTOPS_ENDPOINT_")}
    assert differing == set()
