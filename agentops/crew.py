"""What the threads of a worker do once woken: drive runs, a slice at a time, until none is due."""

import logging
import threading
from collections.abc import Callable

from django.db import DatabaseError, connections

from runs.engine import sweeper
from runs.engine.driver import drive
from runs.engine.outages import is_outage
from runs.engine.session import Conduct
from runs.engine.turns import Turns
from runs.monitoring.log_context import about_run

log = logging.getLogger(__name__)
# A run goes to the back of its line after this many steps, so that a long one cannot keep a thread for ever.
SLICE_STEPS = 25


class Crew:
    def __init__(self, stopping: threading.Event) -> None:
        self.threads = 0
        self._stopping, self._turns = stopping, Turns()
        self._submit: Callable[[Callable[[], None]], object] = lambda work: None
        self._awake: set[int] = set()
        self._driving: set[int] = set()
        # Held from when a thread is asked for until it starts, so that such requests cannot pile up in the pool.
        self._rousing = threading.Lock()

    def begin(self, threads: int, submit: Callable[[Callable[[], None]], object]) -> None:
        self._submit, self.threads = submit, threads

    @property
    def busy(self) -> int:
        return len(self._driving)

    @property
    def is_idle(self) -> bool:
        return not self._awake

    @property
    def has_room(self) -> bool:
        return len(self._awake) < self.threads

    def rouse(self) -> None:
        """Wakes one more thread. It goes round the broker, so that runs go on without it."""
        if self.has_room and self._rousing.acquire(blocking=False):
            self._submit(self._roused)

    def _roused(self) -> None:
        self._rousing.release()
        self.work()

    def work(self, woken_for: str = "") -> None:
        self._awake.add(threading.get_ident())
        try:
            if woken_for:
                sweeper.wake_orphans(woken_for)
            while not self._stopping.is_set() and self._take_a_turn():
                pass
        except DatabaseError as error:
            log.warning("No run could be taken: %s", error)
        except Exception:
            log.exception("No run could be taken.")
        finally:
            self._awake.remove(threading.get_ident())
            connections.close_all()

    def _take_a_turn(self) -> bool:
        with self._turns.next() as lease:
            if lease is None:
                return False
            # More may be due.
            self.rouse()
            self._driving.add(threading.get_ident())
            with about_run(lease.run.uid):
                try:
                    drive(lease, Conduct(slice_steps=SLICE_STEPS, stopping=self._stopping.is_set))
                except Exception as error:
                    if not is_outage(error):
                        log.exception("Run %s was dropped, and goes on once its lease has lapsed.", lease.run.uid)
                    # A store that is down would fail every run in the line as quickly.
                    return False
                finally:
                    self._driving.remove(threading.get_ident())
        return True
