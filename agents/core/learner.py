"""The base class of every algorithm: budgets, callbacks, progress, curves, checkpoints and Ctrl-C."""

from __future__ import annotations

import copy
import functools
import inspect
import math
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, cast

from agents.core.agent import Agent, check_saveable
from agents.core.interrupts import deferred_interrupt
from agents.core.locks import FairLock
from agents.core.progress import Budget, progress_bar
from regret_envs.abstraction.buckets import BucketedGame, WithRealCards
from regret_envs.engines.exact import exact_engine, has_public_tree
from regret_envs.errors import InputError, InputTypeError, OrderError, check_int, check_real
from regret_envs.game import Game, buckets_may_forget
from regret_envs.holdem.public_tree.engine import Estimate, PublicEngine
from regret_envs.loading.spec import GameLike, load_game
from regret_envs.util.files import PathLike, check_writable

F = TypeVar("F", bound=Callable[..., Any])

#: The longest that one call of `step_many` should take, so that the clock and Ctrl-C are heeded.
_SLICE_SECONDS = 0.05

#: An iteration may run this long past the budget before `should_stop` asks it to give up.
_GRACE_SECONDS = 0.3

#: A subclass's own methods of these names hold the learner's lock while they run.
_LOCKED = ("batch_probs", "action_probs", "state_dict", "load_state_dict", "freeze", "observe", "reset")


class CurvePoint(NamedTuple):
    """One measurement of a learner: the work that it had done, and its exploitability then."""

    iterations: int
    nodes: int
    seconds: float
    exploitability: float


class _Run:
    """A call of `learn` that is under way."""

    def __init__(self) -> None:
        self.thread, self.stepping = threading.get_ident(), False
        self.deadline = math.inf
        self.interrupted: Callable[[], bool] = lambda: False


# These are kept apart from the learners, and by identity, so that no copy of a learner inherits them.
_runs: dict[int, _Run] = {}
_checkpoints: dict[int, int] = {}


def locked(method: F) -> F:
    """Decorate a learner's method, so that it never runs during another thread's `step`."""

    @functools.wraps(method)
    def wrapper(self: Learner, *args: Any, **kwargs: Any) -> Any:
        with vars(self).get("_lock_") or self._held_still():
            return method(self, *args, **kwargs)

    return cast(F, wrapper)


def _is_stepping(learner: Learner) -> bool:
    # A function of its own, since cloudpickle sends a notebook's class with copies of the globals that its
    # methods read, and `_runs` must not be one of those.
    run = _runs.get(id(learner))
    return run is not None and run.stepping and run.thread == threading.get_ident()


def _counted(method: Callable[..., Any], many: bool) -> Callable[..., Any]:
    """Send a user's own call of `step` or `step_many` through `learn`, which keeps the counters."""

    @functools.wraps(method)
    def wrapper(self: Learner, *args: Any, **kwargs: Any) -> Any:
        if _is_stepping(self):
            return method(self, *args, **kwargs)
        iterations, nodes = self.iterations, self.nodes_touched
        Learner.learn(self, *((*args, *kwargs.values()) if many else (1,)))
        nodes = self.nodes_touched - nodes
        return (self.iterations - iterations, nodes) if many else nodes

    return wrapper


class Learner(Agent):
    """An agent that improves by iterations. Subclass it to write an algorithm.

    A subclass defines `step`, `batch_probs`, `state_dict` and `load_state_dict`, and takes its options as
    keyword arguments of `__init__`, which are saved for it. It then has `learn`, with budgets, callbacks,
    curves and checkpoints. Once it is registered, it saves, trains from the command line, and enters studies.

    Other threads may play, freeze or save a learner while it learns. They wait for the step in hand.

    Args:
        game: The game, or its spec.

    Example:
        >>> import numpy as np, agents
        >>> class Drift(agents.Learner):
        ...     def __init__(self, game, *, rate=0.1):
        ...         super().__init__(game)
        ...         self.rate, self.weights = rate, np.ones(self.game.num_actions)
        ...     def step(self):
        ...         self.weights[-1] += self.rate
        ...         return 0
        ...     def batch_probs(self, tensors, masks):
        ...         return masks * self.weights / (masks @ self.weights)[:, None]
        ...     def state_dict(self):
        ...         return {"weights": self.weights}
        ...     def load_state_dict(self, state):
        ...         self.weights = state["weights"]
        >>> Drift("kuhn").learn(10, record=True).curve[-1].iterations
        10
    """

    game: Game
    #: The iterations that are done. During `step`, this is the number of the one in hand, counted from 0.
    iterations: int
    #: States generated or visited so far. Each counts every time that a traversal enters it.
    nodes_touched: int
    #: Time spent in iterations, without callbacks and measurements.
    seconds: float
    #: The exploitability after some of the iterations of `learn(record=True)`.
    curve: list[CurvePoint]
    #: The budgets that `learn` takes, which commands and recipes pass on.
    budgets: ClassVar[tuple[str, ...]] = ("iterations", "nodes", "seconds", "target")
    #: The fewest iterations between two measurements. Raise it where one costs as much as many iterations.
    measure_every: int = 1

    def __init__(self, game: GameLike) -> None:
        super().__init__()
        self.game = load_game(game)
        self.iterations, self.nodes_touched, self.seconds, self.curve = 0, 0, 0.0, []

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # A mixin's methods count as the subclass's own.
        mixed_in = [
            base for base in cls.__mro__[: cls.__mro__.index(Learner)] if not issubclass(base, Learner)
        ]
        inherited = {name: getattr(cls, name) for base in mixed_in for name in vars(base) if name in _LOCKED}
        step_owner, many_owner = (
            next(base for base in cls.__mro__ if name in vars(base)) for name in ("step", "step_many")
        )
        for name, owner in (("step", step_owner), ("step_many", many_owner)):
            if owner in mixed_in:
                inherited[name] = vars(owner)[name]
        for name, method in (inherited | dict(vars(cls))).items():
            if inspect.isfunction(method) and name in _LOCKED:
                setattr(cls, name, locked(method))
            elif inspect.isfunction(method) and name in ("step", "step_many"):
                setattr(cls, name, _counted(method, many=name == "step_many"))
        # A subclass that changes `step` must not be bypassed by its parent's faster `step_many`.
        if cls.__mro__.index(step_owner) < cls.__mro__.index(many_owner):
            cls.step_many = _counted(Learner.step_many, many=True)  # type: ignore[method-assign]

    def step(self) -> int | None:
        """Run one iteration. A subclass defines this, and `learn` calls it.

        Returns:
            The number of nodes that it touched, or None if it does not count them.

        Raises:
            StopIteration: To end `learn` early. The iteration is not counted.
        """
        raise InputTypeError(f"{type(self).__name__} must define step(), which runs one iteration.")

    def step_many(self, count: int) -> tuple[int, int]:
        """Run several iterations in one call. Define this too where an iteration takes only microseconds.

        Args:
            count: The most iterations to run. `learn` keeps it small enough to honour every budget.

        Returns:
            The iterations that were run, which is at least 1, and the nodes that they touched.
        """
        nodes = self.step()
        return 1, 0 if nodes is None else check_int("The nodes that step() returns", nodes, 0)

    def should_stop(self) -> bool:
        """Whether the time budget is spent, or Ctrl-C was pressed.

        `learn` checks this between iterations. A `step` that may take seconds can check it too, and raise
        `StopIteration` at a point from which its next call can carry on.

        Returns:
            False outside `learn`.
        """
        run = _runs.get(id(self))
        return run is not None and (time.perf_counter() > run.deadline or run.interrupted())

    def state_dict(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """All that the agent has learned, and all that it needs to go on. A subclass defines this.

        Args:
            *args: Passed on, if the learner is also a `torch.nn.Module`.
            **kwargs: Likewise.

        Returns:
            Nested dicts, lists and tuples of arrays, torch tensors and plain values, such as the
            `state_dict()` of a module or an optimiser. Options and counters are saved apart.
        """
        state: dict[str, Any] = self._inherited("state_dict")(*args, **kwargs)
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Take back what `state_dict` gave. A subclass defines this.

        Args:
            state: The state of an agent that has the same game and options. Its tensors are on the CPU.
        """
        self._inherited("load_state_dict")(state)

    def measure(self) -> float:
        """The figure that `target` and `record` use. Define it where a game needs another measure.

        Returns:
            The exact exploitability of the agent, as it plays now. In a game with buckets, the best responses
            see their real cards.

        Raises:
            RegretError: If the game is too large to score exactly, or lacks perfect recall.
        """
        if self.seat is not None:
            raise InputError("An agent for one seat has no exploitability. Leave out target and record.")
        game, seats = self.game, self.game.num_players
        policy: Any = WithRealCards(game, self) if isinstance(game, BucketedGame) else self
        return exact_engine(policy.game, recall_for="Exploitability").nash_conv_of([policy] * seats) / seats

    def measure_roughly(self) -> float | None:
        """A figure near that of `measure` that costs far less. Define it if there is one.

        It serves for all points of a curve but the last, and until it says that a target is reached.

        Returns:
            The figure, or None to use `measure`. In a large hold'em game the default is an estimate from a
            sample of boards, which prints with a tilde, and which a target does not use.
        """
        if type(self).measure is Learner.measure and self.seat is None and has_public_tree(self.game):
            engine = exact_engine(self.game)
            if isinstance(engine, PublicEngine) and (boards := engine.quick_sample()):
                return engine.estimate_exploitability([self, self], boards, seed=0)
        return None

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
        """Learn until the first of the given budgets is spent. Budgets count from this call.

        Args:
            iterations: How many iterations to run.
            nodes: How many nodes to touch. The iteration that passes this is finished.
            seconds: How long to learn, by the wall clock.
            target: An exact exploitability to reach. Add another budget if it may never be reached.
            callback: A function of the agent. It stops learning by returning False.
            every: The number of iterations between calls of `callback`.
            progress: Show a progress bar on stderr.
            record: Add exact exploitabilities to `curve`, evenly spaced on a log scale.
            checkpoint: A file to save to, at intervals, at the end, on Ctrl-C and on SIGTERM.
            checkpoint_seconds: The time between those saves.

        Returns:
            The agent itself.

        Raises:
            RegretError: Before any learning, if a budget is malformed, if the agent cannot be measured
                or saved as asked, or if it is learning already.
            KeyboardInterrupt: After Ctrl-C, once the checkpoint is saved.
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
        if not hasattr(self, "curve"):
            raise InputTypeError(f"{type(self).__name__}.__init__ must call super().__init__(game).")
        with learning(self) as run:
            start = self._reading()
            budget = Budget(
                math.inf if iterations is None else start.iterations + check_int("iterations", iterations, 0),
                math.inf if nodes is None else start.nodes + check_real("nodes", nodes, 0),
                math.inf if seconds is None else start.clock + check_real("seconds", seconds, 0),
            )
            if checkpoint is not None:
                check_writable(checkpoint)
                check_saveable(self)
            measuring, goal = record or target is not None, -1 if target is None else target
            score = self._take_measure(record and target is not None, goal) if measuring else math.inf
            done = score <= goal
            next_measure, saved_at = self._next_measure(target, score, record), time.perf_counter()
            pace, cost, run.deadline = 1, math.inf, budget.clock + _GRACE_SECONDS
            with (
                deferred_interrupt(terminate=checkpoint is not None) as run.interrupted,
                progress_bar(start, budget, progress) as show,
            ):
                while not (done or run.interrupted() or budget.spent_at(before := self._reading())):
                    count = min(pace, budget.iterations - self.iterations)
                    if budget.nodes < math.inf:
                        count = min(count, math.ceil((budget.nodes - self.nodes_touched) / cost))
                    if measuring:
                        count = min(count, next_measure - self.iterations)
                    if callback is not None:
                        count = min(count, every - self.iterations % every)
                    if not self._advance(run, max(1, int(count)), budget):
                        break
                    now = self._reading()
                    ran, elapsed = now.iterations - before.iterations, max(now.clock - before.clock, 1e-7)
                    cost = max(1.0, (now.nodes - before.nodes) / ran)
                    allowed = min(_SLICE_SECONDS, budget.clock - now.clock)
                    pace = max(1, int(min(16 * pace, ran * allowed / elapsed)))
                    if measuring and self.iterations >= next_measure:
                        score = self._take_measure(record, goal)
                        done, next_measure = score <= goal, self._next_measure(target, score, record)
                    if callback is not None and self.iterations % every == 0:
                        verdict = callback(self)
                        done = done or (verdict is not None and not verdict)
                    if checkpoint is not None and time.perf_counter() - saved_at >= checkpoint_seconds:
                        save_checkpoint(self, checkpoint)
                        saved_at = time.perf_counter()
                    show(now, self.curve[-1].exploitability if self.curve else None)
                if record and not run.interrupted():
                    self._take_measure(record, math.inf)
                if checkpoint is not None:
                    save_checkpoint(self, checkpoint)
        return self

    def _reading(self) -> Budget:
        return Budget(self.iterations, self.nodes_touched, time.perf_counter())

    def _advance(self, run: _Run, count: int, budget: Budget) -> bool:
        """Run up to `count` iterations, and count them. Returns False if the learner ended the run."""
        with self._held_still():
            started, run.stepping = time.perf_counter(), True
            try:
                iterations, nodes = self.step_many(count)
            except StopIteration:
                return False
            finally:
                self.seconds, run.stepping = self.seconds + time.perf_counter() - started, False
            self.iterations += check_int("The iterations that step_many() returns", iterations, 1, count)
            self.nodes_touched += int(nodes)
        if not self.nodes_touched and min(budget.iterations, budget.clock) == math.inf > budget.nodes:
            raise InputError(
                f"{type(self).__name__}.step() counts no nodes, so a budget in nodes would never be spent. "
                "Return the nodes that it touched, or give iterations or seconds."
            )
        return True

    def _next_measure(self, target: float | None, score: float, record: bool) -> int:
        """Measurements are evenly spaced on a log scale, so that they never cost much of the run."""
        if self.measure_every > 1:
            return self.iterations + max(self.measure_every, self.iterations // 2)
        if target is not None and not record and score > target:
            # The target is at least this far off, unless the score falls faster than the cube of the work.
            growth = min(max((score / target) ** (1 / 3), 1.04), 1.5)
            return 1 + int(self.iterations * growth)
        return self.iterations + 1 + self.iterations // (4 if target is None else 12)

    def _take_measure(self, record: bool, exact_below: float) -> float:
        """The exploitability, which is added to the curve if asked. Above `exact_below` it may be rough."""
        with self._held_still():
            value = self.measure_roughly()
            if value is None or value <= exact_below or (exact_below > 0 and isinstance(value, Estimate)):
                value = float(self.measure())
            if record and self.iterations:
                if self.curve and self.curve[-1].iterations == self.iterations:
                    self.curve.pop()
                self.curve.append(CurvePoint(self.iterations, self.nodes_touched, self.seconds, value))
        return value

    def _inherited(self, name: str) -> Any:
        method = getattr(super(), name, None)
        if method is None:
            raise InputTypeError(
                f"To be saved, {type(self).__name__} must define state_dict and load_state_dict."
            )
        return method

    def _held_still(self) -> FairLock:
        # Made on first use, since a subclass may run code before it calls our `__init__`.
        attributes = vars(self)
        lock: FairLock = attributes.get("_lock_") or attributes.setdefault("_lock_", FairLock())
        return lock

    def _saved_counters(self) -> dict[str, Any]:
        rough = [i for i, point in enumerate(self.curve) if isinstance(point.exploitability, Estimate)]
        counters = {"iterations": self.iterations, "nodes": self.nodes_touched, "seconds": self.seconds}
        return counters | {"curve": list(self.curve)} | ({"estimated": rough} if rough else {})

    def _restore_counters(self, counters: Mapping[str, Any]) -> None:
        self.iterations = check_int("iterations", counters.get("iterations", self.iterations), 0)
        self.nodes_touched = check_int("nodes", counters["nodes"], 0)
        self.seconds = float(counters["seconds"])
        self.curve = [CurvePoint(*point) for point in counters["curve"]]
        for i in counters.get("estimated", ()):
            self.curve[i] = self.curve[i]._replace(exploitability=Estimate(self.curve[i].exploitability))

    def __getstate__(self) -> dict[str, Any]:
        with self._held_still():
            run = _runs.get(id(self))
            # The caller copies or pickles these after the lock is released, when they may change again.
            if run is not None and run.thread != threading.get_ident():
                return copy.deepcopy(vars(self), {id(self): self})
            return dict(vars(self))

    def __repr__(self) -> str:
        caveat = "; no Nash guarantee with these buckets" if buckets_may_forget(self.game) else ""
        return f"<{type(self).__name__} for {self.game}, after {self.iterations:,} iterations{caveat}>"


@contextmanager
def learning(learner: Learner) -> Iterator[_Run]:
    """Mark a learner as learning for the length of a block, and refuse if it is already."""
    run = _Run()
    if _runs.setdefault(id(learner), run) is not run:
        raise OrderError(
            f"This {type(learner).__name__} is learning already. Wait until that call of learn returns, or "
            "train a copy."
        )
    try:
        yield run
    finally:
        del _runs[id(learner)]


def save_checkpoint(learner: Learner, path: PathLike) -> None:
    """Save a learner, and note for `last_checkpoint` how far it had come."""
    learner.save(path)
    if id(learner) not in _checkpoints:
        weakref.finalize(learner, _checkpoints.pop, id(learner), None)
    _checkpoints[id(learner)] = learner.iterations


def last_checkpoint(learner: Learner) -> int | None:
    """The iterations in the last checkpoint that this learner finished writing, if it wrote any."""
    return _checkpoints.get(id(learner))
