import json

import pytest
from click.testing import CliRunner

from agentops.cli import driving, releasing, watching
from agentops.demo.standin import Answer, Call
from tests.api.conftest import api, api_for  # noqa: F401

TASKS = """
name = "stock"
agent = "counter"
spend_usd = 1
repeats = 1
[[tasks]]
name = "count"
goal = "Count the stock."
checks = [{kind = "answer_contains", text = "counted"}]
"""
TOOLS = '''
def shelf(number: int) -> str:
    """Lists a shelf."""
    return "".join(f"shelf {number} holds {row * 7} of item {row}\\n" for row in range(ROWS))

def door() -> str:
    """Looks at the door."""
    return "shut"
'''


def write_counter(folder, rows=30, shelves=3, policy="truncate", say="counted", model="deepseek-flash", top=""):
    folder.mkdir(exist_ok=True)
    (folder / "tools.py").write_text(TOOLS.replace("ROWS", str(rows)))
    (folder / "instructions.md").write_text(top + json.dumps({"shelves": shelves, "say": say}))
    tools = "".join(f'[tools.{name}]\npython = "tools.py:{name}"\neffect = "read"\n' for name in ("shelf", "door"))
    top = f'model = "{model}"\ninstructions = "instructions.md"\nmax_output_tokens = 1000\n'
    (folder / "agent.toml").write_text(f'{top}[context]\npolicy = "{policy}"\n{tools}')
    return folder


def obey(request):
    """Looks at the door, then at as many shelves as the instructions say."""
    instructions = request["messages"][0]["content"]
    told = json.loads(instructions[instructions.index("{") :])
    done = sum(message["role"] == "tool" for message in request["messages"])
    if done > told["shelves"]:
        return Answer(told["say"], "Done.")
    return Answer("", "Next.", [Call("shelf", {"number": done}) if done else Call("door", {})])


class Desk:
    """The commands, in this process."""

    def __init__(self, folder):
        self.folder, self.tasks = folder / "counter", folder / "tasks.toml"
        self.tasks.write_text(TASKS)

    def call(self, command, *arguments, code=0):
        done = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == code, done.output
        return json.loads(done.stdout) if "--json" in arguments else done.output

    def watch(self, *arguments, code=0):
        return self.call(watching.watch, *arguments, code=code)

    def check(self, *arguments, code=0):
        return self.watch("run", "counter", "--json", *arguments, code=code)

    def deploy(self, **changes):
        return self.call(releasing.deploy, write_counter(self.folder, **changes), "--json")

    def run(self, **changes):
        return self.call(driving.run, write_counter(self.folder, **changes), "--goal", "Count.")

    @property
    def current(self):
        return self.watch("show", "counter", "--json")["current"]


@pytest.fixture
def desk(lab, tmp_path, monkeypatch):
    """A deployed agent whose watch has its first check waiting."""
    monkeypatch.setattr("signal.signal", lambda *_: None)
    lab.brain, desk = obey, Desk(tmp_path)
    desk.deploy()
    desk.watch("set", desk.tasks)
    return desk
