"""A learner's budgets, and the progress bar that shows how much of them is spent."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from regret_envs.errors import check_int, check_real
from regret_envs.util.estimate import Estimate


class Budget(NamedTuple):
    """A reading of the three counters, or the readings at which learning stops, which may be infinite."""

    iterations: float
    nodes: float
    clock: float

    def plus(self, iterations: int | None, nodes: float | None, seconds: float | None) -> Budget:
        """The readings at which these budgets are spent, if they count from this reading."""
        return Budget(
            math.inf if iterations is None else self.iterations + check_int("iterations", iterations, 0),
            math.inf if nodes is None else self.nodes + check_real("nodes", nodes, 0),
            math.inf if seconds is None else self.clock + check_real("seconds", seconds, 0),
        )

    def share_spent(self, start: Budget, now: Budget) -> float:
        """How far the counter that is nearest to its limit has come since the start, from 0 to 1 or more."""
        return max((b - a) / max(c - a, 1e-9) for a, b, c in zip(start, now, self, strict=True))

    def spent_at(self, now: Budget) -> bool:
        """Whether any counter has reached its limit."""
        return now.iterations >= self.iterations or now.nodes >= self.nodes or now.clock >= self.clock


@contextmanager
def progress_bar(
    start: Budget, end: Budget, wanted: bool
) -> Iterator[Callable[[Budget, float | None], None]]:
    """A function that shows the counters and the latest exploitability on stderr, if that is wanted."""
    if not wanted:
        yield lambda now, exploitability: None
        return
    from tqdm import tqdm

    bounded = min(end) < math.inf
    layout = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]" if bounded else "{desc} [{elapsed}]"
    with tqdm(total=1.0, file=sys.stderr, bar_format=layout, leave=False, miniters=0) as bar:

        def show(now: Budget, exploitability: float | None) -> None:
            text = f"{now.iterations:,} iterations, {now.nodes:.3g} nodes"
            if exploitability is not None:
                text += f", exploitability {'~' * isinstance(exploitability, Estimate)}{exploitability:.3g}"
            bar.set_description_str(text, refresh=False)
            bar.update(min(1.0, end.share_spent(start, now)) - bar.n)

        yield show
