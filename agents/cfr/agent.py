"""Counterfactual regret minimisation (Zinkevich et al. 2007) and its variants, on the whole tree."""

from __future__ import annotations

import copy
import os
import threading
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from agents.cfr.kernel import Tables, iterate
from agents.core import observations
from agents.core.agent import Agent
from agents.core.learner import Learner, locked
from agents.core.rules import make_rule
from agents.core.storage import checked_array
from agents.policies.tabular import TabularAgent, table_of
from regret_envs.engines.sequence_form import Tree, get_tree
from regret_envs.errors import InputError, check_int
from regret_envs.loading.spec import GameLike
from regret_envs.policy import holds_strategy, plays_like
from regret_envs.util.jit import Array
from regret_envs.util.keys import observation_keys
from regret_envs.util.simd import new_barrier

#: A thread is worth starting for this many nodes, and for this many sets in each level.
_NODES_PER_THREAD, _SETS_PER_THREAD = 400_000, 500

_STORED = ("regrets", "strategy", "average")


class CFRAgent(Learner):
    """Counterfactual regret minimisation on the whole game.

    It plays its average strategy, which in a two-player constant-sum game approaches a Nash equilibrium.

    Args:
        game: The game, or its spec. It must have perfect recall.
        variant: The regret rule: "cfr", "cfr+", "linear", "dcfr", "dcfr+", "pcfr+" or "pdcfr+".
        alpha: Replaces the variant's discount of positive regret.
        beta: Replaces its discount of negative regret.
        gamma: Replaces its discount of the average strategy.
        threads: How many threads to use. By default, large trees use all cores. The result is the same.
        max_nodes: The largest tree to compile. By default, the game's own limit.

    Raises:
        RegretError: If the game is too large or lacks perfect recall, or the variant has no such discount.

    Example:
        >>> import agents, evaluation
        >>> agent = agents.CFRAgent("kuhn").learn(target=1e-4)
        >>> round(float(evaluation.expected_returns("kuhn", agent)[0]), 3)
        -0.056
    """

    def __init__(
        self,
        game: GameLike,
        *,
        variant: str = "cfr+",
        alpha: float | None = None,
        beta: float | None = None,
        gamma: float | None = None,
        threads: int | None = None,
        max_nodes: int | None = None,
    ) -> None:
        super().__init__(game)
        self._rule = make_rule(variant, alpha, beta, gamma)
        self.variant = variant
        self._threads = None if threads is None else check_int("threads", threads, 1, 256)
        tree = get_tree(self.game, max_nodes, recall_for="CFR")
        discounts = {"alpha": alpha, "beta": beta, "gamma": gamma}
        self._settings = {"variant": variant} | {k: float(v) for k, v in discounts.items() if v is not None}
        self._num_nodes = tree.num_nodes
        size = tree.num_sequences
        strategy = tree.normalise(np.zeros(size))
        self._tables = Tables(np.zeros(size), strategy, np.zeros(size), tree.reach(strategy), np.zeros(size))
        self._average: TabularAgent | None = None

    @locked
    def average_policy(self) -> TabularAgent:
        """The average strategy as it is now, which is what the agent plays.

        Returns:
            A table that later learning does not change.
        """
        if self._average is None:
            tree = self._tree()
            self._average = table_of(tree, tree.normalise(self._tables.average))
        return self._average

    @locked
    def current_policy(self) -> TabularAgent:
        """The strategy of the next iteration, which need not converge.

        Returns:
            A table that later learning does not change.
        """
        return table_of(self._tree(), self._tables.strategy)

    @locked
    def cumulative_regrets(self, observation: Any) -> Array:
        """The solver's own sums of counterfactual regret, after the variant's discounts and floor.

        Args:
            observation: One observation or a batch, or a `State`.

        Returns:
            One number for each action, which is 0 for an illegal one.
        """
        tensors, masks, single = observations.split(observation, self.game)
        tree, regrets = self._tree(), np.zeros(masks.shape)
        infosets = tree.index.find(observation_keys(tensors, masks))
        if (masks[infosets < 0] != 0).any():
            raise InputError(f"This observation is of no information set of {self.game}.")
        regrets[masks != 0] = self._tables.regrets[tree.sequences_at(infosets[infosets >= 0])[1]]
        return regrets[0] if single else regrets

    def freeze(self) -> Agent:
        return copy.copy(self.average_policy()) if plays_like(self, CFRAgent) else super().freeze()

    def batch_probs(self, tensors: Array, masks: Array) -> Array:
        return self.average_policy().batch_probs(tensors, masks)

    def step(self) -> int:
        return self._iterate(1)

    def step_many(self, count: int) -> tuple[int, int]:
        return count, self._iterate(count)

    def measure(self) -> float:
        return self._tree().exploitability(self)

    def __repr__(self) -> str:
        unsure = self.game.num_players != 2 or self.game.payoff_sum is None
        return f"{super().__repr__()[:-1]}; no Nash guarantee in this game>" if unsure else super().__repr__()

    def _tree(self) -> Tree:
        return get_tree(self.game, self._num_nodes)

    @locked
    def _strategy_on(self, tree: object) -> Array | None:
        return self._tree().normalise(self._tables.average) if tree is self._tree() else None

    def _iterate(self, count: int) -> int:
        tree, barrier = self._tree(), new_barrier()
        threads = self._threads or _useful_threads(tree)
        shared = (tree.treeplex, tree.payoffs, self._tables, self._rule, self.iterations, count)
        self._average = None
        if threads == 1:
            iterate(*shared, tree.scratch(), 0, 1, barrier)
        else:
            # No thread may enter the kernel until all exist, or it would wait there for ever.
            gate = threading.Barrier(threads)

            def run(thread: int, work: Array) -> None:
                gate.wait()
                iterate(*shared, work, thread, threads, barrier)

            workers = [
                threading.Thread(target=run, args=(i, tree.scratch()), daemon=True) for i in range(threads)
            ]
            for worker in workers:
                worker.start()
            for worker in workers:
                worker.join()
        return count * self._num_nodes * self.game.num_players

    def saved_options(self) -> dict[str, Any]:
        return dict(self._settings) if type(self).__init__ is CFRAgent.__init__ else super().saved_options()

    def state_dict(self) -> dict[str, Any]:
        tree = self._tree()
        order = _file_order(tree)
        tables = {name: getattr(self._tables, name)[order] for name in _STORED}
        return tables | {"keys": np.sort(tree.keys), "tree_nodes": self._num_nodes}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        tree = self._tree()
        if not np.array_equal(state["keys"], np.sort(tree.keys)):
            raise ValueError("its information sets are not the game's")
        order = _file_order(tree)
        for name, values in [(name, checked_array(state, name, np.float64, len(order))) for name in _STORED]:
            getattr(self._tables, name)[order] = values
        self._tables.reach[:], self._average = tree.reach(self._tables.strategy), None

    @classmethod
    def from_saved(cls, game: Any, options: Mapping[str, Any], state: Mapping[str, Any]) -> Self:
        # The agent may have been made with a raised limit.
        get_tree(game, max(game.max_nodes, state["tree_nodes"]), recall_for="CFR")
        return super().from_saved(game, options, state)


holds_strategy(CFRAgent, CFRAgent._strategy_on)


def _file_order(tree: Tree) -> Array:
    """The sequences by key and then action, so that files do not depend on the layout in memory."""
    moves = np.flatnonzero(tree.owner >= 0)
    return moves[np.argsort(tree.keys[tree.owner[moves]], kind="stable")]


def _useful_threads(tree: Tree) -> int:
    if tree.num_nodes < 2 * _NODES_PER_THREAD:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    sets_per_level = tree.num_infosets // len(tree.treeplex.level_tiles)
    return max(1, min(cores, 16, tree.num_nodes // _NODES_PER_THREAD, sets_per_level // _SETS_PER_THREAD))
