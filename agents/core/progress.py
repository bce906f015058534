"""What a person sees and does while an agent learns: the progress bar, and Ctrl-C."""

from __future__ import annotations

import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from agents.core.learner import Learner


class Budget(NamedTuple):
    """The counters' values at which learning stops; infinite where there is no limit."""

    iterations: float
    nodes: float
    clock: float


@contextmanager
def deferred_interrupt() -> Iterator[Callable[[], bool]]:
    """Hold back the first Ctrl-C until the block ends, so that no iteration is left half done."""
    presses: list[int] = []

    def note(number: int, frame: object) -> None:
        if presses:
            raise KeyboardInterrupt
        presses.append(number)
        if sys.stderr.isatty():
            print("\nStopping, and saving if asked to. Ctrl-C again quits at once, unsaved.", file=sys.stderr)

    ours = threading.current_thread() is threading.main_thread()
    ours = ours and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if ours:
        signal.signal(signal.SIGINT, note)
    try:
        yield lambda: bool(presses)
    finally:
        if ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)
    if presses:
        raise KeyboardInterrupt


@contextmanager
def progress_bar(learner: Learner, budget: Budget, wanted: bool) -> Iterator[Callable[[], None]]:
    if not wanted:
        yield lambda: None
        return
    from tqdm import tqdm

    def counters() -> Budget:
        return Budget(learner.iterations, learner.nodes_touched, time.perf_counter())

    start = counters()
    bounded = min(budget) < math.inf
    layout = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]" if bounded else "{desc} [{elapsed}]"
    with tqdm(total=1.0, file=sys.stderr, bar_format=layout, leave=False, miniters=0) as bar:

        def show() -> None:
            text = f"{learner.iterations:,} iterations, {learner.nodes_touched:.3g} nodes"
            if learner.curve:
                text += f", exploitability {learner.curve[-1].exploitability:.3g}"
            bar.set_description_str(text, refresh=False)
            shares = [
                (now - a) / max(b - a, 1e-9) for a, now, b in zip(start, counters(), budget, strict=True)
            ]
            bar.update(min(1.0, max(shares)) - bar.n)

        yield show
