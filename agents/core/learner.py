"""What every solver shares: budgets, callbacks, progress, curves, checkpoints and Ctrl-C."""

from __future__ import annotations

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from agents.core.agent import Agent
from agents.core.progress import Budget, deferred_interrupt, progress_bar
from agents.core.storage import Contents
from regret_envs.engines.sequence_form import Tree, get_tree
from regret_envs.errors import InputError, InputTypeError, check_int, check_real
from regret_envs.game import Game
from regret_envs.loading.spec import GameLike, load_game
from regret_envs.util.files import PathLike, check_writable

#: The longest that a run of iterations should take, so that the clock and Ctrl-C are heeded.
_SLICE_SECONDS = 0.05


class CurvePoint(NamedTuple):
    iterations: int
    nodes: int
    seconds: float
    exploitability: float


class Learner(Agent, ABC):
    """An agent that improves by iterations of self-play. Between calls of `learn` it is a fixed policy."""

    game: Game
    iterations: int
    #: States generated or visited so far. Each counts every time that a traversal enters it.
    nodes_touched: int
    #: Time spent in iterations, without callbacks and measurements.
    seconds: float
    #: The exploitability after some of the iterations of `learn(record=True)`.
    curve: list[CurvePoint]

    _checkpointed_at: int | None = None

    def __init__(self, game: GameLike) -> None:
        self.game = load_game(game)
        self.iterations, self.nodes_touched, self.seconds, self.curve = 0, 0, 0.0, []

    @abstractmethod
    def _iterate(self, count: int) -> None:
        """Run up to `count` iterations, and add them to `iterations` and `nodes_touched`.

        A learner whose iterations vary in nodes runs one. To end `learn` early, raise `StopIteration`.
        """

    def _nodes_per_iteration(self) -> float:
        """The cost of an iteration, where it is fixed."""
        return math.inf

    def _exact_tree(self) -> Tree:
        return get_tree(self.game, recall_for="Exploitability")

    def _check_measurable(self) -> None:
        """Refuse a target or a curve before any learning is done."""
        self._exact_tree()

    def _exploitability(self) -> float:
        return self._exact_tree().exploitability(self)

    def _rough_exploitability(self) -> float | None:
        """A near figure that costs far less, if there is one."""
        return None

    def _measuring_cost(self) -> int:
        """In iterations, where it is many of them."""
        return 0

    def learn(
        self,
        iterations: int | None = None,
        *,
        nodes: float | None = None,
        seconds: float | None = None,
        target: float | None = None,
        callback: Callable[[Self], object] | None = None,
        every: int = 1,
        progress: bool = False,
        record: bool = False,
        checkpoint: PathLike | None = None,
        checkpoint_seconds: float = 60.0,
    ) -> Self:
        """Learn until the first of the given budgets is spent, and return the agent.

        `iterations`, `nodes` and `seconds` count from this call; `target` is an exact exploitability.
        `callback(agent)` runs after every `every` iterations, and stops learning by returning False.
        `record` adds points to `curve`. `checkpoint` is a file, saved every `checkpoint_seconds` and at the
        end. Ctrl-C is raised once the iteration in hand is done and the checkpoint is saved.
        """
        if iterations is None and nodes is None and seconds is None and target is None:
            raise InputError(
                "Say how long to learn: give iterations, nodes, seconds or a target exploitability."
            )
        if callback is not None and not callable(callback):
            raise InputTypeError(f"callback must be a function of the agent, not {callback!r}.")
        every = check_int("every", every, 1)
        target = None if target is None else check_real("target", target, 0, above=True)
        checkpoint_seconds = check_real("checkpoint_seconds", checkpoint_seconds, 0)
        budget = Budget(
            math.inf if iterations is None else self.iterations + check_int("iterations", iterations, 0),
            math.inf if nodes is None else self.nodes_touched + check_real("nodes", nodes, 0),
            math.inf if seconds is None else time.perf_counter() + check_real("seconds", seconds, 0),
        )
        if checkpoint is not None:
            check_writable(checkpoint)
        if measuring := record or target is not None:
            self._check_measurable()
        done = target is not None and self._measure(record, sure_below=target) <= target
        next_measure, saved_at, pace = self._next_measure(target), time.perf_counter(), 1

        with deferred_interrupt() as interrupted, progress_bar(self, budget, progress) as show:
            while not (done or interrupted() or self._spent(budget)):
                count = min(pace, budget.iterations - self.iterations)
                if budget.nodes < math.inf:
                    count = min(
                        count, math.ceil((budget.nodes - self.nodes_touched) / self._nodes_per_iteration())
                    )
                if measuring:
                    count = min(count, next_measure - self.iterations)
                if callback is not None:
                    count = min(count, every - self.iterations % every)
                before, started = self.iterations, time.perf_counter()
                try:
                    self._iterate(max(1, int(count)))
                except StopIteration:
                    break
                finally:
                    elapsed = time.perf_counter() - started
                    self.seconds += elapsed
                allowed = min(_SLICE_SECONDS, budget.clock - started - elapsed)
                pace = max(1, int(min(16 * pace, (self.iterations - before) * allowed / max(elapsed, 1e-7))))
                if measuring and self.iterations >= next_measure:
                    done = self._measure(record, sure_below=target or -1) <= (target or -1)
                    next_measure = self._next_measure(target)
                if callback is not None and self.iterations % every == 0:
                    verdict = callback(self)
                    done = done or (verdict is not None and not verdict)
                if checkpoint is not None and time.perf_counter() - saved_at >= checkpoint_seconds:
                    self._checkpoint(checkpoint)
                    saved_at = time.perf_counter()
                show()
            if record and not interrupted():
                self._measure(record, sure_below=math.inf)
            if checkpoint is not None:
                self._checkpoint(checkpoint)
        return self

    def _spent(self, budget: Budget) -> bool:
        return (
            self.iterations >= budget.iterations
            or self.nodes_touched >= budget.nodes
            or time.perf_counter() >= budget.clock
        )

    def _next_measure(self, target: float | None) -> int:
        """Evenly spaced on a log scale, so that measuring never costs much of the run."""
        if cost := self._measuring_cost():
            return self.iterations + max(cost, self.iterations // 2)
        return self.iterations + 1 + self.iterations // (4 if target is None else 12)

    def _measure(self, record: bool, *, sure_below: float) -> float:
        """The exploitability. Above `sure_below`, a rough figure will do."""
        value = self._rough_exploitability()
        if value is None or value <= sure_below:
            value = self._exploitability()
        if record and self.iterations:
            if self.curve and self.curve[-1].iterations == self.iterations:
                self.curve.pop()
            self.curve.append(CurvePoint(self.iterations, self.nodes_touched, self.seconds, value))
        return value

    def _checkpoint(self, path: PathLike) -> None:
        self.save(path)
        self._checkpointed_at = self.iterations

    def _counters(self) -> dict[str, Any]:
        """The part of a file's state that all learners have."""
        return {
            "iterations": self.iterations,
            "nodes": self.nodes_touched,
            "seconds": self.seconds,
            "curve": self.curve,
        }

    def _restore_counters(self, contents: Contents) -> None:
        state = contents.state
        self.iterations = check_int("iterations", state["iterations"], 0)
        self.nodes_touched = check_int("nodes", state["nodes"], 0)
        self.seconds = float(state["seconds"])
        self.curve = [CurvePoint(*point) for point in state["curve"]]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} for {self.game}, after {self.iterations:,} iterations>"
