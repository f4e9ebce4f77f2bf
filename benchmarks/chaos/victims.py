"""A worker as the harness sees it: what it has reported, and when it is to die."""

import math
import multiprocessing
import random
import signal
import time

from benchmarks.chaos.witness import Witness
from benchmarks.chaos.worker import work

PLACES = ("model call", "tool call", "commit", "compaction", "between them")
# A worker is killed some events into its life, and then a delay of about a step or two. A delay alone would spend most
# kills on the start of its tool process.
MAX_EVENTS = 16
MAX_DELAY_SECONDS = 0.06

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["benchmarks.chaos.preloaded"])


class Victim:
    def __init__(self, witness: Witness, rng: random.Random) -> None:
        self._witness = witness
        self._events_left, self._delay = rng.randint(1, MAX_EVENTS), rng.uniform(0, MAX_DELAY_SECONDS)
        self.due = math.inf
        self.run: str | None = None
        self.fence = 0
        self._writing, self._open_calls, self._last_kind, self._last_at = False, 0, "", 0.0
        self.pipe, theirs = _forks.Pipe(duplex=False)
        self._process = _forks.Process(target=work, args=(theirs, rng.getrandbits(32)), daemon=True)
        with theirs:
            self._process.start()

    def listen(self) -> bool:
        """Takes in the reports so far. False once the worker has ended."""
        try:
            while self.pipe.poll():
                self._hear(*self.pipe.recv())
        except EOFError:
            return False
        return True

    def _hear(self, at: float, *report: object) -> None:
        match report:
            case "holding", str() | None as run, int(fence):
                self.run, self.fence = run, fence
                self._open_calls, self._last_kind, self._last_at = 0, "", at
            case "writing", bool(writing):
                self._writing = writing
            case "committed", int(seq), str(kind), bytes(fingerprint):
                assert self.run
                self._witness.told[self.run].add((seq, fingerprint))
                self._last_kind, self._last_at = kind, at
                ended = kind in ("tool_result", "call_interrupted")
                self._open_calls = max(0, self._open_calls + (kind == "tool_call") - ended)
                self._events_left -= 1
                if self._events_left == 0:
                    self.due = time.monotonic() + self._delay

    def kill(self) -> bool:
        """False if it had already ended by itself."""
        self._process.kill()
        self._process.join()
        self.listen()
        self.pipe.close()
        return self._process.exitcode == -signal.SIGKILL

    def place(self, asked_at: float, for_summary: bool) -> str:
        """Where it died, given the latest request that the model had from its run."""
        if self._writing:
            return "commit"
        if self._open_calls:
            return "tool call"
        if asked_at > self._last_at:
            return "compaction" if for_summary else "model call"
        return "compaction" if self._last_kind == "summary" else "between them"
