"""Imports a folder of transcripts, and times `agentops compare` over all of them under the five policies.

python -m benchmarks.replay FOLDER [--budget N]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.transcripts import transcript_files


def timed(*arguments: str) -> tuple[float, str]:
    began = time.monotonic()
    done = subprocess.run([sys.executable, "-m", "agentops", *arguments], check=False, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    warnings = (line for line in done.stderr.splitlines(keepends=True) if line.startswith("Warning"))
    return time.monotonic() - began, "".join(warnings) + done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--budget", default="16000")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(AGENTOPS_HOME=home, DATABASE_URL="", REDIS_URL="")
        importing, _ = timed("import", *map(str, transcript_files(options.folder)))
        comparing, output = timed("compare", "--all", "--budget", options.budget)
    print(f"{output}\nThe import took {importing:.1f} s, and the comparison {comparing:.1f} s.")


if __name__ == "__main__":
    main()
