"""A way for one thread to stop a call that another is waiting on."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Abort:
    """Fires once and stays fired."""

    def __init__(self) -> None:
        # Callbacks run under the lock, so none is still running once its block has been left.
        self._lock = threading.RLock()
        self._fired = False
        self._callbacks: list[Callable[[], None]] = []

    @property
    def fired(self) -> bool:
        return self._fired

    def fire(self) -> None:
        with self._lock:
            if self._fired:
                return
            self._fired = True
            for callback in list(self._callbacks):
                callback()

    @contextmanager
    def reaching(self, callback: Callable[[], None]) -> Iterator[None]:
        """Call `callback` if this fires while the block is active: from the firing thread, or at once if it has."""
        with self._lock:
            if self._fired:
                callback()
            self._callbacks.append(callback)
        try:
            yield
        finally:
            with self._lock:
                self._callbacks.remove(callback)
