"""The manual's examples for integrators, run as they are written against a real server."""

import os
import queue
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from tests.support.agents import wait_until

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.DOTALL)


def test_each_way_in_works_as_the_manual_says(install, monkeypatch):
    deliveries = queue.Queue()

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            deliveries.put((self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers)))
            self.send_response(204)
            self.end_headers()

    receiver = HTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=receiver.handle_request, daemon=True).start()
    install.env.update(
        AGENTOPS_GATEWAY_ENDPOINT="stand-in",
        AGENTOPS_STAND_IN_SECONDS="0.01",
        AGENTOPS_WEBHOOK_NETWORKS="127.0.0.1",
        RECEIVER_URL=f"http://127.0.0.1:{receiver.server_port}/",
        PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    )
    url = install.serve().url

    def follow(page, last=""):
        script = "".join(blocks(page, "sh")).replace("http://127.0.0.1:8000", url) + last
        options = {"env": install.env, "cwd": install.folder, "capture_output": True, "text": True, "timeout": 120}
        done = subprocess.run(["bash", "-euo", "pipefail", "-c", script], **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.splitlines()

    for page in ("opentelemetry", "gateway"):
        follow(page, f"python - <<'END'\n{blocks(page, 'python')[0]}END")
    monkeypatch.setenv("WEBHOOK_SECRET", follow("notifications", "echo $WEBHOOK_SECRET")[-1])
    *_, answer, imported = follow("api")

    wait_until(lambda: len(install.statuses()) == 4)
    runs = {run["id"]: run for run in install.json("list")}
    (started,) = (run for run in runs.values() if run["status"] == "completed")
    assert install.json("show", started["id"])["answer"].endswith(answer)
    assert "event: end" in (install.folder / "events.txt").read_text()
    assert runs.pop(imported)["steps"] == runs.pop(started["id"])["steps"]
    assert sorted((run["steps"], run["stand_in"]) for run in runs.values()) == [(1, False), (2, True)]

    exec(blocks("notifications", "python")[0], example := {})
    assert example["receive"](*deliveries.get(timeout=30)) == ("run.completed", started["id"])
    receiver.server_close()
