"""The services of docker-compose.yml as plain processes, with the commands, settings and health checks that it gives.

Only places differ: each host name and port becomes one on loopback, and each volume and /tmp a folder.
"""

import json
import os
import pwd
import re
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.support.agents import wait_until
from tests.support.forking import run_forked
from tests.support.processes import AGENTOPS, Install, Process
from tests.support.programs import PATH, ROOT, free_ports, program

SECRETS = ("AGENTOPS_SECRET_KEY", "AGENTOPS_SIGNING_KEY", "POSTGRES_PASSWORD", "REDIS_PASSWORD")
_DOCKERFILE = (ROOT / "Dockerfile").read_text()
_ENTRYPOINT = json.loads(re.search(r"^ENTRYPOINT (.*)", _DOCKERFILE, re.MULTILINE)[1])
_INHERITED = {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LANG", "LC_", "TZ"))}


def compose_config(folder, dot_env):
    """What `docker compose config` makes of the file, with this as the .env beside it."""
    (folder / ".env").write_text("".join(f"{name}='{value}'\n" for name, value in dot_env.items()))
    command = [program("docker-compose"), "--file", ROOT / "docker-compose.yml", "--project-directory", folder]
    env = {"HOME": str(folder)}
    return subprocess.run([*command, "config", "--format", "json"], env=env, capture_output=True, text=True)


class Stack(Install):
    """`run` and `json` stand for `docker compose run web`, and `containers` has each service's processes."""

    def __init__(self, folder):
        self.folder, self.home, self.command = folder, folder / "volume", AGENTOPS
        self.containers, self._processes = {}, []
        self._ports = dict(zip(["8000", "5432", "6379"], map(str, free_ports(3)), strict=True))
        self.url = f"http://127.0.0.1:{self._ports['8000']}"
        self.dot_env = {name: secrets.token_hex(32) for name in SECRETS}
        self.configure(AGENTOPS_PORT=self._ports["8000"])
        # Not under `folder`, which the user that PostgreSQL runs as cannot enter.
        self.postgres_folder = Path(tempfile.mkdtemp(prefix="agentops-postgres."))

    def configure(self, **settings):
        """Adds to .env, for what is started from now on."""
        self.dot_env |= settings
        done = compose_config(self.folder, self.dot_env)
        assert (done.returncode, done.stderr) == (0, "")
        self.services = json.loads(done.stdout)["services"]
        self.env = self._environment("web", 0)

    def use_model(self, model):
        self.configure(DEEPSEEK_BASE_URL=model.url, DEEPSEEK_API_KEY=model.api_key)

    def up(self, *names):
        """Starts what is not running of these services, or of all, once what they depend on is healthy."""
        names = names or tuple(self.services)
        if needed := {need for name in names for need in self.services[name].get("depends_on", ())}:
            self.up(*needed)
        started = []
        for name in names:
            replicas = self.containers.setdefault(name, {})
            for number in range(self.services[name].get("deploy", {}).get("replicas", 1)):
                if number not in replicas or replicas[number].popen.poll() is not None:
                    replicas[number] = self._start(name, number)
                    started.append((name, number))
        for name, number in started:
            self.containers[name][number].wait_for("is running|[Rr]eady to accept")
            wait_until(lambda name=name, number=number: self.health(name, number).returncode == 0, 60)

    def health(self, name, number=0):
        """Runs the service's health check."""
        form, *command = (self._local(word, name, number) for word in self.services[name]["healthcheck"]["test"])
        assert form == "CMD"
        env = self._environment(name, number)
        if command[:1] == _ENTRYPOINT:
            return run_forked(command[1:], env, self.folder, 60)
        return subprocess.run(command, env=env, capture_output=True)

    def signal_to_stop(self, name, number=0):
        # PostgreSQL's image names SIGINT.
        self.containers[name][number].popen.send_signal(signal.SIGINT if name == "postgres" else signal.SIGTERM)

    def stop(self, *names):
        """Fails where Docker would have had to kill. Returns the exit codes."""
        replicas = [(name, number) for name in names for number in self.containers[name]]
        for replica in replicas:
            self.signal_to_stop(*replica)
        return [self.containers[name][number].popen.wait(self.grace_seconds(name)) for name, number in replicas]

    def grace_seconds(self, name):
        minutes, seconds = re.fullmatch(
            r"(?:(\d+)m)?(\d+)s", self.services[name].get("stop_grace_period", "10s")
        ).groups()
        return 60 * int(minutes or 0) + int(seconds)

    def kill(self):
        for process in self.containers.get("postgres", {}).values():
            # A kill would leave its shared memory behind.
            process.popen.send_signal(signal.SIGQUIT)
            process.popen.wait()
        super().kill()

    def close(self):
        self.kill()
        shutil.rmtree(self.postgres_folder)

    def _start(self, name, number):
        service, env, options = self.services[name], self._environment(name, number), {}
        first, *rest = [*(_ENTRYPOINT if "build" in service else ()), *service["command"]]
        command, cwd = [program(first), *(self._local(word, name, number) for word in rest)], env["HOME"]
        if name == "redis":
            command += ["--bind", "127.0.0.1"]
        if name == "postgres":
            options, cwd = self._set_up_postgres(env), self.postgres_folder
            command += ["-D", "data", "-h", "127.0.0.1", "-p", self._ports["5432"], "-k", ""]
        log = self.folder / f"{name}-{number}-{len(self._processes)}.log"
        self._processes.append(Process(command, env, log, cwd, **options))
        return self._processes[-1]

    def _set_up_postgres(self, env):
        """What its image does with the POSTGRES_ variables. Returns how to run as the data's owner."""
        owner = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            owner = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.postgres_folder, nobody.pw_uid, nobody.pw_gid)
        if not (self.postgres_folder / "data").exists():
            (self.postgres_folder / "password").write_text(env["POSTGRES_PASSWORD"])
            options = {"cwd": self.postgres_folder, "check": True, "capture_output": True, "text": True, **owner}
            initdb = f"-D data -U {env['POSTGRES_USER']} -A scram-sha-256 --pwfile password -E UTF8 --no-locale -N"
            subprocess.run([program("initdb"), *initdb.split()], **options)
            single = [program("postgres"), "--single", "-F", "-D", "data", "postgres"]
            subprocess.run(single, input=f"CREATE DATABASE {env['POSTGRES_DB']}", **options)
        return owner

    def _environment(self, name, number):
        own = self.folder / f"{name}-{number}"
        own.mkdir(exist_ok=True)
        given = self.services[name]["environment"]
        # What a test has put in .env is local already.
        local = {key: it if it == self.dot_env.get(key) else self._local(it, name, number) for key, it in given.items()}
        return {**_INHERITED, "PATH": PATH, "HOME": str(own), "TMPDIR": str(own), **local}

    def _local(self, text, name, number):
        text = re.sub(r"0\.0\.0\.0|(?<=@)(postgres|redis)(?=:)", "127.0.0.1", text)
        text = re.sub(r"\b(8000|5432|6379)\b", lambda port: self._ports[port[0]], text)
        folders = {it["target"]: self.home for it in self.services[name].get("volumes", ()) if it["source"] == "home"}
        for inside, outside in (folders | {"/tmp": self.folder / f"{name}-{number}"}).items():
            if text == inside or text.startswith(f"{inside}/"):
                return f"{outside}{text.removeprefix(inside)}"
        return text
