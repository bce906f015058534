"""Workers that are not ours to kill or to shut down: the user's executor, or a Dask cluster."""

from __future__ import annotations

import contextlib
import functools
import multiprocessing
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future, InvalidStateError
from typing import Any

from evaluation.jobs.job import Done, Failed, Job, perform
from evaluation.jobs.local import WorkerProcess
from evaluation.jobs.workers import Pending, Workers
from regret_envs.errors import InputError

#: The most jobs, and about the most bytes, that wait on an executor at once.
_WINDOW, _WINDOW_BYTES = 1024, 2**28

#: How long a cluster that has lost all its workers is given to start another.
NO_WORKERS_SECONDS = 60.0

#: Dask gives up on a task after 4 crashes, but counts no worker that closed in good order. We count all.
_MOST_LOST_WORKERS = 6

#: Each thread of an executor keeps a process for timed jobs, which ends after this long without one.
_thread, _IDLE_SECONDS = threading.local(), 5.0

_RESUME = "all that was finished is in the results folder, if there is one"


def borrow(executor: Any) -> Workers:
    """Workers for a `concurrent.futures.Executor` or a Dask client."""
    kind = DaskWorkers if hasattr(executor, "get_executor") else ExecutorWorkers
    return kind(executor)


class ExecutorWorkers(Workers):
    """A `concurrent.futures.Executor`."""

    crashes_spread = True

    def __init__(self, executor: Any) -> None:
        self._executor = executor

    def has_room(self, running: Sequence[Job]) -> bool:
        size = sum(len(payload.pickled) for job in running for payload in job.inputs)
        return len(running) < _WINDOW and size < _WINDOW_BYTES

    def submit(self, job: Job, timeout: float | None) -> Pending:
        try:
            return self._submit(functools.partial(_perform, job, timeout))
        except (BrokenExecutor, OSError, RuntimeError) as error:
            raise InputError(
                f"The executor takes no more work ({error}). Run again with one that works: {_RESUME}."
            ) from error

    def _submit(self, call: Callable[[], Done | Failed]) -> Pending:
        future: Pending = self._executor.submit(call)
        return future


class DaskWorkers(ExecutorWorkers):
    """A Dask client. Its own executor is not used, since that waits for ever if a result is lost."""

    # Dask itself runs a task several times before it reports that its workers died.
    attempts = 2

    def __init__(self, executor: Any) -> None:
        super().__init__(executor)
        #: For each of our futures: Dask's, and the workers that the task has been seen on.
        self._tasks: dict[Pending, tuple[Any, set[str]]] = {}
        #: A cluster that has not yet had a worker may be waiting in a queue, and is given any time.
        self._had_workers = bool(executor.nthreads())
        self._empty_since: float | None = None

    def _submit(self, call: Callable[[], Done | Failed]) -> Pending:
        # Without pure=False, Dask would answer a second attempt with the first one's failure.
        task = self._executor.submit(call, pure=False)
        future: Pending = Future()
        self._tasks[future] = task, set()
        future.add_done_callback(self._forget)
        task.add_done_callback(lambda done: _deliver(done, future))
        return future

    def _forget(self, future: Pending) -> None:
        task, _ = self._tasks.pop(future)
        self._empty_since = None
        if not task.done():
            with contextlib.suppress(Exception):
                task.cancel()

    def check(self) -> None:
        try:
            processing = self._executor.processing()
        except (OSError, RuntimeError) as error:
            raise InputError(f"The cluster's scheduler is gone ({error}). Run again: {_RESUME}.") from error
        now, self._had_workers = time.monotonic(), self._had_workers or bool(processing)
        self._empty_since = None if processing else self._empty_since or now
        if self._had_workers and now - (self._empty_since or now) > NO_WORKERS_SECONDS:
            raise InputError(
                f"The cluster lost all its workers, perhaps to an agent that crashes them, and none has come "
                f"back in {NO_WORKERS_SECONDS:g} s. Start workers that have a nanny, and run again: "
                f"{_RESUME}."
            )
        worker_of = {key: worker for worker, keys in processing.items() for key in keys}
        for future, (task, workers) in list(self._tasks.items()):
            if task.key in worker_of:
                workers.add(worker_of[task.key])
            if (lost := len(workers - processing.keys())) >= _MOST_LOST_WORKERS:
                with contextlib.suppress(InvalidStateError):
                    future.set_exception(ChildProcessError(f"{lost} workers closed while they had it"))


def _deliver(task: Any, future: Pending) -> None:
    """Pass a finished Dask task's outcome on. A result that died with its worker counts as a crash."""
    with contextlib.suppress(InvalidStateError):
        try:
            outcome = task.result(timeout=NO_WORKERS_SECONDS)
        except BaseException as error:
            future.set_exception(ChildProcessError(f"{type(error).__name__} on the cluster"))
        else:
            future.set_result(outcome)


def _perform(job: Job, timeout: float | None) -> Done | Failed:
    """Do a job in the executor's worker or, if it has a time limit, in a child process that can be killed."""
    if timeout is None:
        return perform(job, in_worker=True)
    if not hasattr(_thread, "process"):
        if multiprocessing.current_process().daemon:  # As Dask's workers are, which may not have children.
            multiprocessing.current_process().daemon = False
        _thread.process = WorkerProcess(_IDLE_SECONDS)
    outcome: Done | Failed = _thread.process.perform(job, timeout)
    return outcome
