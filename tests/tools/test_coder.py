import subprocess
import sys

from click.testing import CliRunner

from agentops.cli import authoring
from agentops.demo.standin.brains import demo_brain
from runs import actions
from runs.agents.folder import read_folder
from runs.agents.versions import deploy
from runs.engine.foreground import drive_until_stopped
from runs.review import approvals
from runs.review.inbox import described, open_items


def test_the_example_mends_the_real_project_and_asks_before_each_command(lab, tmp_path):
    folder, command = tmp_path / "mender", f"{sys.executable} -m unittest"
    assert "no sandbox" in CliRunner().invoke(authoring.init, [str(folder), "--coding"]).output
    assert "test_bills.py" in CliRunner().invoke(authoring.tool, [str(folder), "list_files"]).stdout
    lab.brain = demo_brain
    deploy(lab.actor, read_folder(folder))
    run = drive_until_stopped(actions.start_run(lab.actor, "mender", "Make the tests pass.", {"test_command": command}))

    for _ in range(2):
        (request,) = described(lab.actor, list(open_items(lab.actor)))
        assert (run.status, request.preview) == ("waiting", f"Run: {command}")
        approvals.approve(lab.actor, run.uid, request.seq)
        run = drive_until_stopped(lab.fresh(run))

    _, failing, _, _, passing = lab.shown_results()
    assert (run.status, "FAIL: test_no_cent_is_lost" in failing, "\nOK" in passing) == ("completed", True, True)
    assert subprocess.run(command, shell=True, cwd=folder / "project", capture_output=True).returncode == 0
