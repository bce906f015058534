"""Worker processes of our own, which can be killed when a job passes its time limit."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import sys
import threading
import types
from collections.abc import Sequence
from multiprocessing.context import SpawnContext, SpawnProcess
from typing import Any

import pebble

from evaluation.jobs.job import Job, perform_in_worker
from evaluation.jobs.workers import Pending, Workers, import_libraries, libraries_of


class _Process(SpawnProcess):
    """Starts without running the user's script again, so a script needs no `__main__` guard.

    Spawning imports the main module for the sake of pickles that name its classes. Ours hold them by value.
    """

    _starting = threading.Lock()

    def start(self) -> None:
        with self._starting:
            main, sys.modules["__main__"] = sys.modules["__main__"], types.ModuleType("__main__")
            try:
                super().start()
            finally:
                sys.modules["__main__"] = main


class _Context(SpawnContext):
    Process = _Process


def _start_worker(warm_ups: Sequence[Job]) -> None:
    def follow(parent: Any) -> None:
        parent.join()
        os._exit(1)

    # A driver that is killed outright cannot stop its workers, so each one watches for that.
    threading.Thread(target=follow, args=(multiprocessing.parent_process(),), daemon=True).start()
    sys.stdout = sys.stderr
    for job in warm_ups:
        perform_in_worker(job)


class LocalWorkers(Workers):
    """Up to `count` processes, each of which does the `warm_ups` when it starts.

    Each has a pool of its own, since a worker that is killed while it holds its pool's lock blocks the pool.
    """

    def __init__(self, count: int, warm_ups: Sequence[Job]) -> None:
        self._count, self._warm_ups = count, warm_ups
        self._latest: dict[pebble.ProcessPool, Pending] = {}

    def has_room(self, running: Sequence[Job]) -> bool:
        return len(running) < self._count

    def submit(self, job: Job, timeout: float | None) -> Pending:
        for pool in [pool for pool, future in self._latest.items() if future.done()]:
            with contextlib.suppress(RuntimeError):
                return self._schedule(pool, job, timeout)
            self._stop(pool)
        context: Any = _Context()
        pool = pebble.ProcessPool(1, initializer=_start_worker, initargs=(self._warm_ups,), context=context)
        return self._schedule(pool, job, timeout)

    def close(self) -> None:
        """Stop every worker."""
        for pool in self._latest:
            pool.stop()
        for pool in list(self._latest):
            self._stop(pool)

    def _schedule(self, pool: pebble.ProcessPool, job: Job, timeout: float | None) -> Pending:
        if timeout is not None:
            pool.schedule(import_libraries, (libraries_of(job),))
        self._latest[pool] = pool.schedule(perform_in_worker, (job,), timeout=timeout)
        return self._latest[pool]

    def _stop(self, pool: pebble.ProcessPool) -> None:
        del self._latest[pool]
        pool.stop()
        pool.join()
