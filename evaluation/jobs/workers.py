"""Runs a list of jobs, here or on workers, and tries again those whose worker died."""

from __future__ import annotations

import queue
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future
from typing import TypeAlias

from evaluation.jobs.job import Done, Failed, Job, perform

#: How often the workers are checked. Windows cannot interrupt a wait that has no limit.
_POLL_SECONDS = 0.2

Pending: TypeAlias = Future[Done | Failed]


class Workers:
    """Somewhere to send jobs."""

    #: How many times a job whose worker dies is tried, since the fault may be the machine's.
    attempts = 3
    #: Whether one job's crash can kill others. A job's last attempt then runs alone, so that only it fails.
    crashes_spread = False

    def has_room(self, running: Sequence[Job]) -> bool:
        """Whether another job may be submitted now."""
        raise NotImplementedError

    def submit(self, job: Job, timeout: float | None) -> Pending:
        """Start a job. Its future raises if the worker dies."""
        raise NotImplementedError

    def check(self) -> None:
        """Called while waiting, to end any future that would otherwise never end."""


def run_jobs(
    workers: Workers | None, jobs: Sequence[Job], timeout: float | None
) -> Iterator[tuple[int, Done | Failed]]:
    """Yield each job's place and outcome as it finishes. Without workers, the jobs run in this thread."""
    if workers is None:
        yield from enumerate(map(perform, jobs))
        return
    waiting = deque((place, 1) for place in range(len(jobs)))
    running: dict[Pending, tuple[int, int]] = {}
    finished: queue.SimpleQueue[Pending] = queue.SimpleQueue()

    def may_start(attempt: int) -> bool:
        attempts = [attempt, *(other for _, other in running.values())]
        if running and workers.crashes_spread and workers.attempts in attempts:
            return False
        return workers.has_room([jobs[place] for place, _ in running.values()])

    try:
        while waiting or running:
            while waiting and may_start(waiting[0][1]):
                future = workers.submit(jobs[waiting[0][0]], timeout)
                running[future] = waiting.popleft()
                future.add_done_callback(finished.put)
            try:
                future = finished.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                workers.check()
                continue
            place, attempt = running.pop(future)
            try:
                outcome = future.result()
            except (Exception, CancelledError) as error:
                if attempt < workers.attempts:
                    waiting.append((place, attempt + 1))
                    continue
                outcome = Failed(f"Its worker died {attempt} times ({str(error) or type(error).__name__}).")
            yield place, outcome
    finally:
        for future in running:
            future.cancel()
