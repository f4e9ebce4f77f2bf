"""Commands, run in this process."""

import json
import shlex

from click.testing import CliRunner

from agentops.cli.main import main


def command_runner(monkeypatch):
    """Its function checks a line's exit code, and gives the JSON, or else all that was printed."""
    monkeypatch.setattr("agentops.startup.start", lambda: None)

    def run(line, code=0):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--json" in line else result.stdout + result.stderr

    return run
