"""Runs jobs: in this process, in local workers that can be killed, or on someone else's executor."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import multiprocessing
import os
import queue
import sys
import threading
import types
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Future
from multiprocessing.context import SpawnContext, SpawnProcess
from typing import Any, Protocol

import pebble

from evaluation.tournament.jobs import Done, Failed, Job, perform
from regret_envs.errors import InputError

#: A job whose worker dies is tried this many times, since the fault may be the machine's.
ATTEMPTS = 3

#: The most jobs, and about the most bytes, that wait on an executor at once.
_WINDOW, _WINDOW_BYTES = 1024, 2**28


class Workers(Protocol):
    def has_room(self, running: Sequence[Job]) -> bool: ...

    def submit(self, job: Job, timeout: float | None) -> Future[Done | Failed]: ...


def run_jobs(
    workers: Workers | None, jobs: Sequence[Job], timeout: float | None
) -> Iterator[tuple[int, Done | Failed]]:
    """Each job's place and outcome, as they finish."""
    if workers is None:
        yield from enumerate(map(perform, jobs))
        return
    waiting = deque((place, 1) for place in range(len(jobs)))
    running: dict[Future[Done | Failed], tuple[int, int]] = {}
    finished: queue.SimpleQueue[Future[Done | Failed]] = queue.SimpleQueue()
    try:
        while waiting or running:
            while waiting and workers.has_room([jobs[place] for place, _ in running.values()]):
                future = workers.submit(jobs[waiting[0][0]], timeout)
                running[future] = waiting.popleft()
                future.add_done_callback(finished.put)
            place, attempt = running.pop(future := finished.get())
            try:
                outcome = future.result()
            except (Exception, CancelledError) as error:
                if timeout is not None and isinstance(error, TimeoutError):
                    outcome = _too_slow(timeout)
                elif attempt < ATTEMPTS:
                    waiting.append((place, attempt + 1))
                    continue
                else:
                    outcome = Failed(f"Its worker died {ATTEMPTS} times ({type(error).__name__}: {error}).")
            yield place, outcome
    finally:
        for future in running:
            future.cancel()


def _too_slow(timeout: float) -> Failed:
    return Failed(f"It passed the time limit of {timeout:g} s.")


def _libraries_of(job: Job) -> list[str]:
    return sorted({name for parcel in job.players if parcel.sealed for name in parcel.libraries})


def _import(libraries: Sequence[str]) -> None:
    """Done before a job's clock starts: torch alone takes seconds. The job reports any that is missing."""
    for name in libraries:
        with contextlib.suppress(Exception):
            importlib.import_module(name)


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

    # A driver that is killed outright cannot stop its workers.
    threading.Thread(target=follow, args=(multiprocessing.parent_process(),), daemon=True).start()
    sys.stdout = sys.stderr
    for job in warm_ups:
        perform(job)


class LocalWorkers:
    """One pool for each worker: one that is killed while it holds its pool's lock takes the pool along."""

    def __init__(self, count: int, warm_ups: Sequence[Job]) -> None:
        self._count, self._warm_ups = count, warm_ups
        self._latest: dict[pebble.ProcessPool, Future[Done | Failed]] = {}

    def has_room(self, running: Sequence[Job]) -> bool:
        return len(running) < self._count

    def submit(self, job: Job, timeout: float | None) -> Future[Done | Failed]:
        for pool in [pool for pool, future in self._latest.items() if future.done()]:
            with contextlib.suppress(RuntimeError):
                return self._schedule(pool, job, timeout)
            self._stop(pool)
        context: Any = _Context()
        pool = pebble.ProcessPool(1, initializer=_start_worker, initargs=(self._warm_ups,), context=context)
        return self._schedule(pool, job, timeout)

    def close(self) -> None:
        for pool in self._latest:
            pool.stop()
        for pool in list(self._latest):
            self._stop(pool)

    def _schedule(self, pool: pebble.ProcessPool, job: Job, timeout: float | None) -> Future[Done | Failed]:
        if timeout is not None:
            pool.schedule(_import, (_libraries_of(job),))
        self._latest[pool] = pool.schedule(perform, (job,), timeout=timeout)
        return self._latest[pool]

    def _stop(self, pool: pebble.ProcessPool) -> None:
        del self._latest[pool]
        pool.stop()
        pool.join()


class BorrowedWorkers:
    """An executor that is not ours to kill or to shut down."""

    def __init__(self, executor: Any, warm_ups: Sequence[Job]) -> None:
        # Dask would merge equal calls, and so answer a second attempt with the first one's failure.
        self._executor = executor.get_executor(pure=False) if hasattr(executor, "get_executor") else executor
        self._warm_ups = warm_ups

    def has_room(self, running: Sequence[Job]) -> bool:
        size = sum(len(parcel.sealed) for job in running for parcel in job.players)
        return len(running) < _WINDOW and size < _WINDOW_BYTES

    def submit(self, job: Job, timeout: float | None) -> Future[Done | Failed]:
        warm_ups = [one for one in self._warm_ups if one.game is job.game]
        try:
            future: Future[Done | Failed] = self._executor.submit(_Timed(job, timeout, warm_ups))
        except (BrokenExecutor, OSError, RuntimeError) as error:
            raise InputError(
                f"The executor takes no more work ({error}). Run again with one that works: all that was "
                "finished is in the results folder, if there is one."
            ) from error
        return future


class _Timed:
    """A job that keeps its own time limit, in a thread that it can walk away from."""

    def __init__(self, job: Job, timeout: float | None, warm_ups: Sequence[Job]) -> None:
        self._job, self._timeout, self._warm_ups = job, timeout, warm_ups
        self._libraries = _libraries_of(job)

    def __call__(self) -> Done | Failed:
        if self._timeout is None:
            return perform(self._job)
        for job in self._warm_ups:
            perform(job)
        _import(self._libraries)
        outcomes: list[Done | Failed] = []
        thread = threading.Thread(target=lambda: outcomes.append(perform(self._job)), daemon=True)
        thread.start()
        thread.join(self._timeout)
        if outcomes:
            return outcomes[0]
        # This ends a loop in Python. A thread that is blocked stays so, and costs no processor time.
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit)
        )
        return _too_slow(self._timeout)
