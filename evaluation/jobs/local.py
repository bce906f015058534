"""Worker processes of our own, which can be killed when a job passes its time limit."""

from __future__ import annotations

import multiprocessing
import os
import queue
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any

from agents.core.interrupts import Terminated
from evaluation.jobs.job import Done, Failed, Job, perform
from evaluation.jobs.workers import Pending, Workers

#: How long a worker that has been told to stop is given to save a training.
_SAVING_SECONDS = 60.0

#: In a worker: held during a job, and the contexts that have had their warm-up.
_busy = threading.Lock()
_warm: set[str | None] = set()


class WorkerProcess:
    """One process, which starts on first use and again after it has died.

    Each has a pool of its own, since loky ends a whole pool when one of its workers is killed.

    Args:
        idle_seconds: The process ends when it has had no job for this long.
    """

    def __init__(self, idle_seconds: float | None = None) -> None:
        self._idle_seconds = idle_seconds
        self._pool: Any = None
        # The worker stops when our end of this pipe closes, as it does even if we are killed outright.
        self._theirs, self._ours = multiprocessing.Pipe(duplex=False)

    def perform(self, job: Job, timeout: float | None) -> Done | Failed:
        """Do a job in the process, and wait for it. This raises if the process dies."""
        import loky

        pool = self._pool = self._pool or loky.ProcessPoolExecutor(
            1,
            timeout=self._idle_seconds,
            initializer=_start,
            initargs=(self._theirs,),
            env={"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"},
        )
        try:
            if timeout is not None:
                pool.submit(_warm_up, job).result()
            outcome: Done | Failed = pool.submit(_perform, job).result(timeout)
            return outcome
        except BaseException as error:
            self.kill()
            if isinstance(error, TimeoutError):
                return Failed(f"It passed the time limit of {timeout:g} s.")
            raise ChildProcessError("it crashed or was killed") from error

    def stop(self) -> None:
        """Tell the process to end for good. It first saves a training that has a checkpoint."""
        self._ours.close()

    def kill(self) -> None:
        """End the process now."""
        pool, self._pool = self._pool, None
        if pool is not None:
            pool.shutdown(kill_workers=True)


class LocalWorkers(Workers):
    """Up to `count` worker processes, with a thread of ours to wait for each."""

    def __init__(self, count: int) -> None:
        self._processes = [WorkerProcess() for _ in range(count)]
        self._threads, self._pending = ThreadPoolExecutor(count, initializer=_block_hangup), set[Pending]()
        self._idle: queue.LifoQueue[WorkerProcess] = queue.LifoQueue()
        for process in self._processes:
            self._idle.put(process)

    def has_room(self, running: Sequence[Job]) -> bool:
        return len(running) < len(self._processes)

    def submit(self, job: Job, timeout: float | None) -> Pending:
        self._pending.add(future := self._threads.submit(self._perform, job, timeout))
        future.add_done_callback(self._pending.discard)
        return future

    def close(self) -> None:
        """Stop every worker."""
        try:
            for process in self._processes:
                process.stop()
            wait(self._pending.copy(), _SAVING_SECONDS)
        finally:
            for process in self._processes:
                process.kill()
            self._threads.shutdown()

    def _perform(self, job: Job, timeout: float | None) -> Done | Failed:
        process = self._idle.get()
        try:
            return process.perform(job, timeout)
        finally:
            self._idle.put(process)


@contextmanager
def interrupted_by_termination() -> Iterator[None]:
    """Let SIGTERM and SIGHUP raise as Ctrl-C does, so that the driver stops its workers in good order."""
    ending = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    on_main = threading.current_thread() is threading.main_thread()
    ours = [number for number in ending if on_main and signal.getsignal(number) is signal.SIG_DFL]

    def handle_with(handler: Any) -> None:
        for number in ours:
            signal.signal(number, handler)

    def interrupt(number: int, frame: object) -> None:
        handle_with(signal.SIG_IGN)  # A closing terminal sends its signal twice, and the workers are saving.
        raise Terminated(number)

    handle_with(interrupt)
    try:
        yield
    finally:
        handle_with(signal.SIG_DFL)


def _block_hangup() -> None:
    """Processes that this thread starts outlast a closing terminal, and wait for the driver to end them."""
    if hasattr(signal, "SIGHUP"):
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])


def _start(pipe: Any) -> None:
    def follow() -> None:
        with suppress(EOFError, OSError):
            pipe.recv_bytes()
        signal.raise_signal(signal.SIGTERM)  # This ends the process, unless `learn` holds it back to save.
        _busy.acquire(timeout=_SAVING_SECONDS)
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the driver, which then stops its workers.
    sys.stdout = sys.stderr


def _perform(job: Job) -> Done | Failed:
    with _busy:
        return perform(job, in_worker=True)


def _warm_up(job: Job) -> None:
    """Compile the game and import the agents' libraries before the clock starts. The job reports faults."""
    if job.warm_up is not None and job.context.token not in _warm:
        _warm.add(job.context.token)
        perform(Job(job.warm_up, job.context, [], {}), in_worker=True)
    for payload in job.inputs:
        with suppress(Exception):
            payload.open()
