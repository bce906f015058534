"""A subgame of any game, compiled to sequence form from its root states."""

from __future__ import annotations

import numpy as np

from agents.cfr.gadget import Gadget
from agents.cfr.kernel import Tables, iterate
from agents.search.subgames import RULE, CannotResolveError, Subgame
from regret_envs.engines.sequence_form.compiler import Roots, compile_tree
from regret_envs.game import Game
from regret_envs.policy import Policy
from regret_envs.util.jit import Array
from regret_envs.util.keys import observation_keys
from regret_envs.util.simd import new_barrier

#: About what a node takes while its subgame is solved.
_NODE_BYTES = 40


def check_nodes(nodes: float, max_bytes: int) -> None:
    """Refuse a subgame that has at least this many nodes, if they do not fit."""
    if nodes * _NODE_BYTES > max_bytes:
        raise CannotResolveError(f"is too large to re-solve within max_bytes={max_bytes:,}")


class SequenceSubgame(Subgame):
    """Its views are the hands themselves, and its values count the chance of the deals."""

    def __init__(self, game: Game, roots: Roots, blueprint: Policy, max_bytes: int) -> None:
        tree = compile_tree(game, lambda nodes: check_nodes(nodes, max_bytes), roots)
        if tree.imperfect_recall_at is not None:
            raise CannotResolveError("has a seat that forgets what it knew at its start")
        self._tree, self._policy, self._views = tree, blueprint, [tree.views_of(seat) for seat in range(2)]
        self.nbytes = _NODE_BYTES * tree.num_nodes

    def ask_blueprint(self) -> Array:
        return self._tree.strategy_of(self._policy, range(2))

    def by_view(self, seat: int, per_hand: Array) -> Array:
        return per_hand

    def shares(self, seat: int) -> Array:
        return np.ones(self._views[seat].stop - self._views[seat].start)

    def values(self, seat: int, strategy: Array, reach: Array, *, best: bool) -> Array:
        tree, strategy = self._tree, strategy.copy()
        strategy[self._views[1 - seat]] = reach
        values = tree.sequence_values(seat, tree.reach(strategy), strategy[: 0 if best else None])
        return values[self._views[seat]]

    def solve(self, reach: Array, gadget: Gadget, iterations: int) -> Array:
        tree, strategy = self._tree, self._tree.uniform_strategy()
        strategy[self._views[1 - gadget.opponent]], strategy[self._views[gadget.opponent]] = (
            reach,
            gadget.reach,
        )
        tables = Tables.starting_with(tree, strategy, np.zeros(0))
        iterate(
            tree.treeplex,
            tree.payoffs,
            tables,
            RULE,
            0,
            iterations,
            tree.scratch(),
            0,
            1,
            new_barrier(),
            gadget,
            (0, 2),
        )
        return tree.normalise(tables.average)

    def weights(self, strategy: Array, tensors: Array, masks: Array) -> Array:
        infosets, weights = self._tree.index.find(observation_keys(tensors, masks)), np.zeros(masks.shape)
        known = infosets >= 0
        weights[(masks != 0) & known[:, None]] = strategy[self._tree.sequences_at(infosets[known])[1]]
        return weights
