"""Imports a large JSON Lines transcript with the real command, and prints its memory, time and longest lock.

python -m benchmarks.importing [--megabytes 200] [--result-bytes 4000] [--kill]
"""

import argparse
import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

COMMAND = [sys.executable, "-m", "agentops"]


def write_transcript(path: Path, megabytes: int, result_bytes: int) -> int:
    """Returns its steps. No two results are alike, so nothing is saved by storing one once."""
    chance, steps = random.Random(1), 0
    words = ["".join(chance.choices("etaoinshrdlu", k=7)) for _ in range(20_000)]
    with path.open("w") as file:
        print(json.dumps({"role": "user", "content": "Read every page."}), file=file)
        while file.tell() < megabytes * 1_000_000:
            steps += 1
            call = {"id": f"c{steps}", "function": {"name": "read", "arguments": json.dumps({"page": steps})}}
            page = " ".join(chance.choices(words, k=result_bytes // 8))
            print(json.dumps({"role": "assistant", "content": f"Page {steps}.", "tool_calls": [call]}), file=file)
            print(json.dumps({"role": "tool", "tool_call_id": call["id"], "content": page}), file=file)
    return steps


def watch_import(path: Path, database: Path, kill_after_steps: int | None) -> dict[str, object]:
    """Meanwhile asks for the write lock fifty times a second, as another writer would."""
    began, longest = time.monotonic(), 0.0
    process = subprocess.Popen([*COMMAND, "import", str(path)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    with closing(sqlite3.connect(database, timeout=60, isolation_level=None)) as other:
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            asked = time.monotonic()
            other.execute("BEGIN IMMEDIATE")
            longest = max(longest, time.monotonic() - asked)
            steps = other.execute("SELECT max(steps) FROM runs_run").fetchone()[0] or 0
            other.execute("ROLLBACK")
            if kill_after_steps and steps > kill_after_steps:
                os.kill(process.pid, signal.SIGKILL)
            time.sleep(0.02)
        process.returncode = os.waitstatus_to_exitcode(ended[1])
        runs = other.execute("SELECT status, steps FROM runs_run").fetchall()
    return {
        "exit": process.returncode,
        "seconds": round(time.monotonic() - began, 1),
        "peak_mb": round(ended[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6),
        "longest_wait_for_the_lock_seconds": round(longest, 2),
        "runs": runs,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=200)
    parser.add_argument("--result-bytes", type=int, default=4000)
    parser.add_argument("--kill", action="store_true", help="first kill an import half way")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home, path = Path(folder) / "home", Path(folder) / "large.jsonl"
        os.environ.update(AGENTOPS_HOME=str(home), DATABASE_URL="", REDIS_URL="")
        subprocess.run([*COMMAND, "list"], check=True, capture_output=True)
        steps, database = write_transcript(path, options.megabytes, options.result_bytes), next(home.glob("*.sqlite3"))
        print(json.dumps({"bytes": path.stat().st_size, "steps": steps}), flush=True)
        for kill_after_steps in [steps // 2] * options.kill + [None]:
            print(json.dumps(watch_import(path, database, kill_after_steps)), flush=True)
        subprocess.run([*COMMAND, "verify"], check=True)


if __name__ == "__main__":
    main()
