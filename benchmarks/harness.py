"""What a benchmark is made of.

A benchmark is a module with a `TITLE`, a docstring that gives its method, and `run()`, which yields rows.
"""

from __future__ import annotations

import functools
import importlib
import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType


@dataclass
class Race:
    """One cost, ours and a peer's, measured in the same run. Lower is better for both."""

    work: str
    ours: Sequence[float]
    peer: str
    #: Empty if the peer is not installed.
    theirs: Sequence[float]
    #: The target for theirs / ours.
    at_least: float | None = None
    #: Or the target for ours / theirs.
    at_most: float | None = None
    unit: str = "s"
    note: str = ""
    #: The peer was stopped before its goal, so the ratio is only a lower bound.
    stopped: bool = False

    @property
    def ratio(self) -> float:
        if not self.theirs:
            return math.nan
        speedup = statistics.median(self.theirs) / statistics.median(self.ours)
        return speedup if self.at_most is None else 1 / speedup


@dataclass
class Figure:
    """A result that needs no peer, such as an exploitability, with one value for each seed or repeat."""

    work: str
    values: Sequence[float]
    at_least: float | None = None
    at_most: float | None = None
    unit: str = ""
    note: str = ""


Row = Race | Figure


def stopwatch(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def cpu_seconds(work: Callable[[], object]) -> float:
    """For long runs on one thread, which other processes then disturb less."""
    started = time.process_time()
    work()
    return time.process_time() - started


def time_to(goal: float, learn: Callable[[int], object], score: Callable[[], float], first: int) -> float:
    """The CPU seconds of learning until the score is at the goal, in steps that grow by an eighth."""
    seconds, done = 0.0, 0
    while not done or score() > goal:
        more = max(first, done // 8)
        seconds, done = seconds + cpu_seconds(functools.partial(learn, more)), done + more
    return seconds


def seconds_each(
    work: Callable[[], object], *, per: float = 1, repeats: int = 5, at_least: float = 0.2
) -> list[float]:
    """Seconds for one of the `per` units in a call, after a warm-up. Each repeat lasts `at_least` seconds."""
    work()
    samples = []
    for _ in range(repeats):
        calls, started = 0, time.perf_counter()
        while not calls or time.perf_counter() - started < at_least:
            work()
            calls += 1
        samples.append((time.perf_counter() - started) / calls / per)
    return samples


#: Something to time, and the number of units of work, such as decisions, in one call of it.
Work = tuple[Callable[[], object], float]


def in_turns(*works: Work | None, repeats: int = 11) -> list[list[float]]:
    """CPU seconds for a unit of each work, after a warm-up. A missing peer is None, and gets no times.

    The works take turns, so that a busy machine slows them alike.
    """
    times: list[list[float]] = [[] for _ in works]
    for _ in range(repeats + 1):
        for work, own in zip(works, times, strict=True):
            own += [cpu_seconds(work[0]) / work[1]] if work else []
    return [own[1:] for own in times]


def repeated(work: Callable[[], object], times: int) -> Work:
    """A work that makes the same call several times."""

    def calls() -> None:
        for _ in range(times):
            work()

    return calls, times


def peer(module: str) -> ModuleType | None:
    """A peer's module, or None if it is not installed."""
    try:
        return importlib.import_module(module)
    except ImportError:
        return None
