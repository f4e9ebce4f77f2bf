import os
import sys
import venv

import pytest

from access.errors import BadInput
from runs.agents import files
from runs.agents.folder import read_folder
from runs.tools import processes
from tests.support.folders import HEAD, write_folder, write_tools


def test_secrets_caches_and_environments_are_left_out(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTOPS_HOME", str(tmp_path / "home"))
    left_out = [".env", ".git/HEAD", "lib/__pycache__/a.pyc", "node_modules/a.js", "env/pyvenv.cfg", "home/key"]
    write_folder(tmp_path, files={**dict.fromkeys(left_out, "x"), "data/a.bin": b"\0\xff"})
    (tmp_path / "alias.bin").symlink_to("data/a.bin")
    os.mkfifo(tmp_path / "pipe")
    stored = read_folder(tmp_path).files
    assert set(stored) == {"agent.toml", "instructions.md", "data/a.bin", "alias.bin"}
    assert stored["alias.bin"] == b"\0\xff"


@pytest.mark.parametrize(
    ("target", "words"),
    [("..", "outside the agent's folder"), ("gone", "does not exist"), (".", "contains it"), (".env", "hidden")],
)
def test_a_link_that_cannot_be_stored_is_refused(tmp_path, target, words):
    folder = write_folder(tmp_path / "agent", files={".env": "KEY=1"})
    (folder / "link").symlink_to(target)
    with pytest.raises(BadInput, match=f"agent/link: .*{words}"):
        read_folder(folder)


def test_a_large_folder_is_refused_unread(tmp_path):
    with (write_folder(tmp_path) / "dump.sql").open("wb") as file:
        file.truncate(2**36)
    with pytest.raises(BadInput, match=r"more than 50 MB, with dump\.sql"):
        read_folder(tmp_path)


def test_too_many_files_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILES", 3)
    with pytest.raises(BadInput, match="more than 3 files"):
        read_folder(write_folder(tmp_path, files={"a": "", "b": ""}))


def test_a_path_that_is_no_agent_says_so(tmp_path):
    (tmp_path / "agent.toml.txt").touch()
    for path, words in {"": "Rename 'agent.toml.txt'", "gone": "does not exist", "agent.toml.txt": "neither"}.items():
        with pytest.raises(BadInput, match=words):
            read_folder(tmp_path / path)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("\nimport no_such_package\ndef pay(): ...", "tools.py, line 2: ModuleNotFoundError"),
        ("def pay():\n    return (1 +", "tools.py, line 2: SyntaxError"),
        ("import helper\ndef pay(): ...", "helper.py, line 2: ZeroDivisionError"),
        ("open('.env')\ndef pay(): ...", "tools.py, line 1: FileNotFoundError"),
        ("raise SystemExit(2)\ndef pay(): ...", "tools.py, line 1: SystemExit: 2"),
        ("import os; print('bye'); os._exit(3)\ndef pay(): ...", "exited with code 3. Its last output:\nbye"),
        ("def pay(): ...\ndel pay\ndef pays(): ...", "Did you mean 'pays'?"),
        ("\ndef pay(retry_reason): ...", "tools.py, line 2: the parameter name 'retry_reason' is reserved"),
        ("class Bank: ...\ndef pay(bank: Bank): ...", "line 2: parameter 'bank': a model cannot supply a Bank"),
        ("def pay(bank: 'Bank'): ...", "type hint Bank cannot be read"),
    ],
)
def test_code_that_cannot_load_names_file_line_and_cause(tmp_path, code, words):
    with pytest.raises(BadInput) as caught:
        read_folder(write_tools(tmp_path, code, files={"helper.py": "\n1 / 0", ".env": ""}))
    assert "agent.toml, line 5: cannot load tools.py:pay" in str(caught.value)
    assert words in str(caught.value)
    assert "Traceback" not in str(caught.value)


def test_an_import_that_hangs_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "START_SECONDS", 1.5)
    with pytest.raises(BadInput, match=r"took more than 1\.5 seconds"):
        read_folder(write_tools(tmp_path, "import time; time.sleep(99)\ndef pay(): ..."))


def test_a_check_may_only_name_the_tools_arguments(tmp_path):
    manifest = HEAD + '[tools.pay]\npython = "t.py:pay"\neffect = "once"\ncheck = "t.py:paid"'
    with pytest.raises(BadInput, match=r"line 6: .*t\.py, line 2: the check asks for 'total'"):
        read_folder(write_folder(tmp_path, manifest, {"t.py": "def pay(amount): ...\ndef paid(total): ..."}))


def test_tools_load_under_the_agents_own_environment(tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    (next(tmp_path.glob("env/lib/*/site-packages")) / "bank.py").touch()
    write_tools(tmp_path, "import bank\ndef pay(): ...", 'interpreter = "env/bin/python"')
    assert read_folder(tmp_path).definition.interpreter == str(tmp_path / "env/bin/python")
    assert "bank" not in sys.modules


def test_an_interpreter_that_is_not_python_is_named(tmp_path):
    with pytest.raises(BadInput, match=r"line 3: .*false did not start as Python"):
        read_folder(write_tools(tmp_path, "def pay(): ...", 'interpreter = "false"'))
