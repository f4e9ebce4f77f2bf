"""The product as users run it: real commands, on a home and a database of their own."""

import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from urllib.parse import urlsplit

import psycopg

from tests.support.agents import wait_until
from tests.support.databases import InstallDatabase
from tests.support.forking import run_forked

AGENTOPS = [sys.executable, "-m", "agentops"]


class Process:
    def __init__(self, arguments, env, log, cwd, **options):
        self.log = log
        with log.open("wb") as output:
            self.popen = subprocess.Popen(
                arguments,
                env=env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                **options,
            )

    @property
    def output(self):
        return self.log.read_text()

    def wait_for(self, pattern, seconds=60):
        def found():
            alive = self.popen.poll() is None
            match = re.search(pattern, self.output)
            assert match or alive, self.output
            return match

        return wait_until(found, seconds)[0]

    @property
    def link(self):
        """The sign-in link that `serve` printed."""
        return self.wait_for(r"http://\S+/sign-in/\S+(?=\n)")

    @property
    def url(self):
        return "http://" + urlsplit(self.wait_for(r"http://\S+(?=\n)")).netloc

    def kill(self):
        self.popen.send_signal(signal.SIGKILL)
        self.popen.wait()


class Install:
    def __init__(self, folder, template=None):
        """With a `template`, its database starts as a copy of that install's."""
        self.folder = folder
        self.home = folder / "home"
        self.command = AGENTOPS
        self.env = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
        self.database = InstallDatabase(self.home, template and template.database)
        self.env.update(AGENTOPS_HOME=str(self.home), AGENTOPS_BACKOFF_SECONDS="0.01", DATABASE_URL=self.database.url)
        self._processes = []

    def use_model(self, model):
        self.env.update(DEEPSEEK_BASE_URL=model.url, DEEPSEEK_API_KEY=model.api_key)

    def run(self, *arguments, code=0, **env):
        """Runs a command to its end. No command may ever print a traceback."""
        arguments, options = list(map(str, arguments)), {"env": self.env | env, "cwd": self.folder, "timeout": 180}
        # A fork is too late for the variables that Python reads as it starts.
        same_start = _read_at_start(options["env"]) == _read_at_start(os.environ)
        if self.command == AGENTOPS and same_start:
            done = run_forked(arguments, **options)
        else:
            done = subprocess.run([*self.command, *arguments], stdin=subprocess.DEVNULL, capture_output=True, **options)
        done.errors = done.stderr.decode()
        assert "Traceback" not in done.errors, done.errors
        assert code in (None, done.returncode), done.errors + done.stdout.decode()
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def spawn(self, *arguments, **env):
        log = self.folder / f"process-{len(self._processes)}.log"
        self._processes.append(Process([*self.command, *map(str, arguments)], self.env | env, log, self.folder))
        return self._processes[-1]

    def serve(self, *arguments, **env):
        server = self.spawn("serve", "--port", "0", *arguments, **env)
        assert server.url
        return server

    def query(self, sql):
        """Quicker than a command, for waiting on a run."""
        url = self.env["DATABASE_URL"]
        database = psycopg.connect(url) if url else sqlite3.connect(self.database.file, timeout=30)
        with closing(database):
            cursor = database.execute(sql)
            rows = cursor.fetchall() if cursor.description else []
            database.commit()
            return rows

    def statuses(self):
        return [status for (status,) in self.query("SELECT status FROM runs_run ORDER BY id")]

    def kill(self):
        for process in self._processes:
            process.kill()

    def close(self):
        self.kill()
        self.database.drop()


def _read_at_start(env):
    return {name: value for name, value in env.items() if name.startswith(("PYTHON", "LANG", "LC_", "TZ"))}
