import os
import shutil
from dataclasses import replace
from pathlib import Path

import msgspec
import psutil
import pytest

from runs.connectors.commands import KEPT_BYTES
from tests.support.agents import wait_until

EFFECTS = dict.fromkeys(("list", "read", "search"), "read") | dict.fromkeys(("write", "edit", "run"), "repeatable")
TOOLS = "".join(f'[tools.{name}_it]\nfolder = "work:{name}"\neffect = "{effect}"\n' for name, effect in EFFECTS.items())


@pytest.fixture(scope="module")
def agent(connect, tmp_path_factory):
    source = 'env = ["OTHER"]\n[folder.work]\npath = "${WORK}"\nenv = ["DEPLOY_TOKEN"]\n'
    work = tmp_path_factory.mktemp("home") / "work"
    return connect(source + TOOLS, WORK=work, DEPLOY_TOKEN="deploy-secret", OTHER="x")


@pytest.fixture
def work(agent):
    work = Path(os.environ["WORK"])
    (work / "src").mkdir(parents=True)
    (work / "src/a.py").write_text("one\ntwo\ntwo\n")
    (work.parent / "work-private").write_text("private")
    yield work
    shutil.rmtree(work)


def call(agent, operation, /, **arguments):
    return agent.call(f"{operation}_it", **arguments)


def said(agent, name, /, **arguments):
    return call(agent, name, **arguments).content.decode()


def test_files_are_listed_read_searched_and_written(agent, work):
    assert said(agent, "write", path="docs/new/é.md", content="two é") == "Wrote 6 bytes to docs/new/é.md."
    assert said(agent, "list") == "docs/\ndocs/new/\nsrc/\nsrc/a.py (12 bytes)"
    assert said(agent, "search", text="two") == "docs/new/é.md:1: two é\nsrc/a.py:2: two\nsrc/a.py:3: two"
    assert call(agent, "read", path="docs/new/é.md").media_type == "text/markdown"
    assert said(agent, "read", path=str(work / "src/a.py"), first_line=2, lines=1) == "two\n"
    assert said(agent, "read", path="gone.py") == "gone.py: No such file or directory."


def test_an_edit_needs_one_place_and_keeps_the_rest_as_it_was(agent, work):
    assert "2 times" in said(agent, "edit", path="src/a.py", old="two", new="2")
    assert "does not hold" in said(agent, "edit", path="src/a.py", old="three", new="3")
    assert "2 places" in said(agent, "edit", path="src/a.py", old="two", new="2", everywhere=True)
    script = work / "run.bat"
    script.write_bytes(b"caf\xe9\r\na\r\nb\r\n")
    script.chmod(0o750)
    call(agent, "edit", path="run.bat", old="a\nb", new="b\na")
    assert (script.read_bytes(), script.stat().st_mode & 0o777) == (b"caf\xe9\r\nb\r\na\r\n", 0o750)


def test_no_path_or_link_leads_out(agent, work):
    private = work.parent / "work-private"
    for name, target in {"link": private, "up": "..", "dangling": "../new", "loop": "loop", "git": ".git"}.items():
        (work / name).symlink_to(target)
    (work / ".env").write_text("private")
    os.mkfifo(work / "pipe")
    outside = ["../work-private", str(private), "link", "up/work-private", "dangling", "src/../../new"]
    for path in [*outside, "loop/../link", "loop/../up/new", ".ENV", "git/hooks/pre-commit", "pipe", "a\0b", "."]:
        for name, more in {"read": {}, "write": {"content": "x"}, "edit": {"old": "private", "new": "x"}}.items():
            assert call(agent, name, path=path, **more).kind == "raised", (name, path)
    assert call(agent, "list", path="up").kind == "raised"
    assert "private" not in said(agent, "list", depth=5) + said(agent, "search", text="priv")
    os.link(private, work / "hard")
    call(agent, "write", path="hard", content="x")
    assert (private.read_text(), sorted(os.listdir(work.parent))) == ("private", ["work", "work-private"])  # noqa: PTH208


def test_an_input_chooses_a_folder_within_the_declared_one(agent, work):
    tool = agent.tools["list_it"]
    tool = msgspec.structs.replace(tool, connector=msgspec.structs.replace(tool.connector, input="project"))

    def listed(project):
        return agent.pool.call(tool, {}, replace(agent.context, inputs={"project": project})).content

    assert (listed("src"), listed("..")) == (b"a.py (12 bytes)", b".. is outside the folder.")


def test_a_command_gives_its_exit_code_and_output_and_no_secret(agent, work):
    outcome = call(agent, "run", command='ls; echo "$DEPLOY_TOKEN/$OTHER/$WORK" >&2; cat; exit 3')
    assert (outcome.kind, outcome.content) == ("ok", b"[Exit code 3]\nsrc\n${DEPLOY_TOKEN}//\n")


def test_a_background_job_ends_with_its_command(agent, work):
    pid = int(said(agent, "run", command="sleep 60 & echo $!").split()[-1])
    wait_until(lambda: not psutil.pid_exists(pid))


def test_a_command_that_hangs_is_in_doubt_and_one_that_prints_for_ever_fails(agent, work):
    outcome = call(agent, "run", timeout_seconds=0.3, command="echo first; sleep 30")
    assert (outcome.in_doubt, outcome.content) == (True, b"The command was stopped after 0.3 seconds.\nfirst")

    outcome = call(agent, "run", command="echo first; yes")
    assert (outcome.kind, outcome.in_doubt) == ("raised", False)
    assert b"had printed 100 MB.\nfirst\ny\n" in outcome.content[:100]
    assert len(outcome.content) < 2.1 * KEPT_BYTES
