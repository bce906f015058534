"""Counterfactual regret minimisation (Zinkevich et al. 2007) and its variants, on the whole tree."""

from __future__ import annotations

import copy
import os
import threading
from typing import Any, Self

import numpy as np

from agents.cfr.kernel import Tables, iterate
from agents.core.learner import Learner
from agents.core.rules import make_rule
from agents.core.storage import Contents
from agents.policies.tabular import TabularAgent, table_of
from regret_envs.engines.sequence_form import Tree, get_tree
from regret_envs.errors import check_int
from regret_envs.loading.spec import GameLike
from regret_envs.util.jit import Array
from regret_envs.util.simd import new_barrier

#: A thread is worth starting for this many nodes, and for this many sets in each level.
_NODES_PER_THREAD, _SETS_PER_THREAD = 400_000, 500

_STORED = ("regrets", "strategy", "average")


class CFRAgent(Learner):
    """Solves a game exactly. It plays its average strategy, which in a two-player constant-sum game
    approaches a Nash equilibrium.

    `alpha`, `beta` and `gamma` replace the variant's discounts. The result is the same for any number of
    `threads`; by default large trees use the available cores.
    """

    _kind = "cfr"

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

    def average_policy(self) -> TabularAgent:
        """The average strategy as it is now, which is what the agent plays."""
        if self._average is None:
            tree = self._exact_tree()
            self._average = table_of(tree, tree.normalise(self._tables.average))
        return self._average

    def current_policy(self) -> TabularAgent:
        """The strategy of the next iteration. It need not converge."""
        return table_of(self._exact_tree(), self._tables.strategy)

    def freeze(self) -> TabularAgent:
        return copy.copy(self.average_policy())

    def batch_probs(self, tensors: Array, masks: Array) -> Array:
        return self.average_policy().batch_probs(tensors, masks)

    def __repr__(self) -> str:
        sure = self.game.num_players == 2 and self.game.payoff_sum is not None
        return super().__repr__() if sure else f"{super().__repr__()[:-1]}; no Nash guarantee in this game>"

    def _exact_tree(self) -> Tree:
        return get_tree(self.game, self._num_nodes)

    def _strategy_on(self, tree: Tree) -> Array | None:
        # A subclass that plays differently must be asked like any other agent.
        plain = (
            type(self).batch_probs is CFRAgent.batch_probs
            and type(self).action_probs is CFRAgent.action_probs
        )
        return tree.normalise(self._tables.average) if plain else None

    def _nodes_per_iteration(self) -> float:
        return self._num_nodes * self.game.num_players

    def _iterate(self, count: int) -> None:
        tree, barrier = self._exact_tree(), new_barrier()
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
        self.iterations += count
        self.nodes_touched += count * int(self._nodes_per_iteration())

    def _pack(self) -> Contents:
        tree = self._exact_tree()
        order = _file_order(tree)
        tensors = {name: getattr(self._tables, name)[order] for name in _STORED}
        state = self._counters() | {"tree_nodes": self._num_nodes}
        return Contents(self._settings, state, tensors | {"keys": np.sort(tree.keys)})

    @classmethod
    def _unpack(cls, game: Any, contents: Contents) -> Self:
        agent = cls(game, **contents.settings, max_nodes=max(game.max_nodes, contents.state["tree_nodes"]))
        agent._restore_counters(contents)
        tree = agent._exact_tree()
        if not np.array_equal(contents.tensors["keys"], np.sort(tree.keys)):
            raise ValueError("its information sets are not the game's")
        order = _file_order(tree)
        for name in _STORED:
            getattr(agent._tables, name)[order] = contents.tensor(name, np.float64, len(order))
        agent._tables.reach[:] = tree.reach(agent._tables.strategy)
        return agent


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
