import json
import re
import shlex
import shutil
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs" / "importing.md").read_text()


def test_the_commands_of_the_manual_import_export_and_continue_a_run(install):
    example = re.search(r"```json\n(.*?)```", PAGE, re.DOTALL)[1]
    (install.folder / "logs").mkdir()
    (install.folder / "logs" / "run.json").write_text(example)
    (install.folder / "logs" / "README").write_text("Not a transcript.")
    agent = install.folder / "my-agent"
    agent.mkdir()
    (agent / "agent.toml").write_text('model = "deepseek-flash"\ninstructions = "instructions.md"\n')
    (agent / "instructions.md").write_text("Be brief.")
    importing, exporting, forking = re.findall(r"^agentops (.*)", PAGE, re.MULTILINE)

    (run,) = install.json(*shlex.split(importing))
    archive = shutil.make_archive(install.folder / "logs", "zip", install.folder / "logs")
    assert install.json("import", archive) == [run]
    messages = install.json(*shlex.split(exporting.replace("RUN", run["id"])))
    fork = install.json(*shlex.split(forking.replace("RUN", run["id"])), "--endpoint", "stand-in")

    assert (run["status"], run["steps"], run["tool_calls"]) == ("imported", 2, 1)
    assert [one["content"] for one in messages] == [one["content"] or "" for one in json.loads(example)]
    assert (fork["status"], fork["agent"], fork["origin"], fork["steps"] > 2) == (
        "completed",
        "my-agent",
        run["id"],
        True,
    )
