"""The lock that lets one thread play an agent while another trains it."""

from __future__ import annotations

import threading
from typing import Any


class FairLock:
    """A reentrant lock that a waiting thread gets next, however soon its last holder asks again.

    A training loop asks again at once, and would starve a player of an ordinary lock. A deep copy or a
    pickle is a new lock that no one holds.
    """

    def __init__(self) -> None:
        self._turnstile, self._lock = threading.Lock(), threading.Lock()
        self._owner: int | None = None
        self._depth = 0

    def __enter__(self) -> None:
        thread = threading.get_ident()
        if self._owner != thread:
            with self._turnstile:
                self._lock.acquire()
            self._owner = thread
        self._depth += 1

    def __exit__(self, *error: object) -> None:
        self._depth -= 1
        if not self._depth:
            self._owner = None
            self._lock.release()

    def __reduce__(self) -> tuple[Any, ...]:
        return FairLock, ()
