"""A subgame of any game, compiled from its root states and solved by CFR."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from agents.core.rules import Rule, accumulate, match_regrets, matched, positive_sum, step_at
from agents.policies.tabular import SparseRows
from agents.search.gadget import RULE, Gadget, fixed_range, solve_safely, update_gadget
from regret_envs.engines.playout import batch_rows
from regret_envs.engines.walk import Edges, Nodes, chance_moves, edges_from, join, walk
from regret_envs.game import TERMINAL, Game
from regret_envs.policy import Policy, ask
from regret_envs.util.arrays import DynamicArray
from regret_envs.util.jit import Array, inline, kernel
from regret_envs.util.keys import KeyIndex, first_of_new, observation_keys

#: About what a node takes while its subgame is solved.
NODE_BYTES = 40


class Roots(NamedTuple):
    """Where a subgame starts: all the states that public knowledge allows."""

    states: Array
    chances: Array  #: of the deals that lead to each
    views: Array  #: int[n, 2]: what each seat knows there, numbered from 0
    reach: Array  #: [n, 2]: the chance that each seat's blueprint makes its moves on the way


class Solution(NamedTuple):
    """One seat's strategy in a subgame."""

    infosets: KeyIndex
    rows: SparseRows

    @property
    def nbytes(self) -> int:
        return 32 * len(self.infosets) + sum(column.nbytes for column in self.rows)


class CannotResolveError(Exception):
    """A subgame that the blueprint has to play. The message says why."""


class _Tree(NamedTuple):
    """Sequences begin with one for each view of seat 0, and then of seat 1. Parents come first."""

    seats: Array  #: of each information set
    parents: Array
    firsts: Array  #: each one's first sequence, and then the total
    ends: Array  #: int32[2, leaves]: each seat's last sequence
    payoffs: Array  #: [2, leaves], times the chance of the deals


@inline
def _descend(tree: _Tree, seat: int, weights: Array, reach: Array) -> None:
    for infoset in range(len(tree.seats)):
        if tree.seats[infoset] == seat:
            first, count = tree.firsts[infoset], tree.firsts[infoset + 1] - tree.firsts[infoset]
            total = positive_sum(weights, first, count)
            for sequence in range(first, first + count):
                reach[sequence] = reach[tree.parents[infoset]] * matched(weights[sequence], total, count)


@inline
def _pay(tree: _Tree, seat: int, reach: Array, values: Array) -> None:
    own, others, payoffs = tree.ends[seat], tree.ends[1 - seat], tree.payoffs[seat]
    for sequence in range(len(values)):
        values[sequence] = 0.0
    for leaf in range(len(payoffs)):
        values[own[leaf]] += payoffs[leaf] * reach[others[leaf]]


@inline
def _ascend(tree: _Tree, infoset: int, weights: Array, values: Array) -> float:
    first, count = tree.firsts[infoset], tree.firsts[infoset + 1] - tree.firsts[infoset]
    total, mean = positive_sum(weights, first, count), 0.0
    for sequence in range(first, first + count):
        mean += matched(weights[sequence], total, count) * values[sequence]
    values[tree.parents[infoset]] += mean
    return mean


@kernel
def _evaluate(tree: _Tree, seat: int, strategy: Array, reach: Array, best: Array, expected: Array) -> None:
    """The other seat's values against a seat's strategy: by a best response, and by the same strategy."""
    _descend(tree, seat, strategy, reach)
    _pay(tree, 1 - seat, reach, best)
    _pay(tree, 1 - seat, reach, expected)
    for infoset in range(len(tree.seats) - 1, -1, -1):
        if tree.seats[infoset] != seat:
            _ascend(tree, infoset, strategy, expected)
            most = -np.inf
            for sequence in range(tree.firsts[infoset], tree.firsts[infoset + 1]):
                most = max(most, best[sequence])
            best[tree.parents[infoset]] += most


@kernel
def _solve(
    tree: _Tree, seat: int, others_first: int, gadget: Gadget, rule: Rule, iterations: int, tables: Array
) -> None:
    reach, values, regrets, average = tables[0], tables[1], tables[2], tables[3]
    for t in range(1, iterations + 1):
        step = step_at(rule, float(t))
        for turn in range(2):
            updated = seat if turn else 1 - seat
            _descend(tree, 1 - updated, regrets, reach)
            _pay(tree, updated, reach, values)
            for infoset in range(len(tree.seats) - 1, -1, -1):
                if tree.seats[infoset] == updated:
                    mean = _ascend(tree, infoset, regrets, values)
                    for sequence in range(tree.firsts[infoset], tree.firsts[infoset + 1]):
                        regrets[sequence] = accumulate(step, regrets[sequence], values[sequence] - mean)
            if turn == 0:
                for sequence in range(len(reach)):
                    average[sequence] = average[sequence] * step.keep_average + reach[sequence]
                update_gadget(gadget, values[others_first:])
                for view in range(len(gadget.reach)):
                    reach[others_first + view] = gadget.reach[view]


class Subgame:
    """The tree below some roots.

    Raises:
        CannotResolveError: If it is too large, or a seat forgets below the roots what it knew at them.
    """

    def __init__(self, game: Game, roots: Roots, max_bytes: int) -> None:
        self._game, self._roots, views = game, roots, roots.views.max(axis=0) + 1
        self._views = slice(0, int(views[0])), slice(int(views[0]), int(views.sum()))
        self._index, self._states = KeyIndex(), DynamicArray(roots.states.dtype, *roots.states.shape[1:])
        self._parents, self._firsts, self._actions = (DynamicArray(np.int32) for _ in range(3))
        self._actions.grow_to(self._views[1].stop)
        self._firsts.extend(np.array([len(self._actions)]))
        ends, payoffs, visited = [], [], 0
        for nodes in walk(game, roots.states, roots.chances / roots.chances.max(), moves=self._moves):
            if (visited := visited + len(nodes.states)) * NODE_BYTES > max_bytes:
                raise CannotResolveError(f"is too large to re-solve within max_bytes={max_bytes:,}")
            if nodes.edges is None:
                nodes.data = (roots.views + np.array([0, views[0]])).astype(np.int32), nodes.players
            else:
                last, movers = (column[nodes.edges.rows] for column in nodes.parent_data)
                last[movers >= 0, movers[movers >= 0]] = nodes.edges.labels[movers >= 0]  # type: ignore[index]
                nodes.data = last, nodes.players
            ended = nodes.players == TERMINAL
            ends.append(nodes.data[0][ended])
            payoffs.append(nodes.returns[ended] * nodes.weights[ended, None])
        leaves = (np.ascontiguousarray(np.concatenate(parts).T) for parts in (ends, payoffs))
        self._tree = _Tree(game.player(self._states.array), self._parents.array, self._firsts.array, *leaves)

    def _moves(self, game: Game, nodes: Nodes) -> Edges:
        dealt, rows = chance_moves(game, nodes), np.flatnonzero(nodes.players >= 0)
        dealt = dealt._replace(labels=np.zeros(len(dealt.rows), np.int64))
        if not len(rows):
            return dealt
        states, seats, known = nodes.states[rows], nodes.players[rows], len(self._index)
        masks, parents = game.legal_mask(states), nodes.data[0][rows, seats]
        infosets = self._index.add(observation_keys(game.observe(states, seats), masks))
        new = first_of_new(infosets, known, len(self._index))
        self._states.extend(states[new])
        self._parents.extend(parents[new])
        self._firsts.extend(len(self._actions) + np.count_nonzero(masks[new], axis=1).cumsum())
        self._actions.extend(masks[new].nonzero()[1])
        if (self._parents.array[infosets] != parents).any():
            raise CannotResolveError("has a seat that forgets what it knew at its start")
        edges, counts = edges_from(rows, masks), np.count_nonzero(masks, axis=1)
        sequences = np.arange(len(edges.rows)) + (
            self._firsts.array[infosets] - counts.cumsum() + counts
        ).repeat(counts)
        return join(edges._replace(labels=sequences), dealt)

    def solve(
        self, seat: int, blueprint: Policy, iterations: int, *, safe: bool, estimates: Array | None
    ) -> Solution:
        """A seat's new strategy. `estimates` replace the blueprint's values for the other seat's views."""
        tree, roots, (own, other) = self._tree, self._roots, self._views[:: 1 - 2 * seat]
        start, scale = np.zeros(len(self._actions)), roots.reach[:, seat].max()
        start[own][roots.views[:, seat]] = roots.reach[:, seat] / scale

        def solve(gadget: Gadget) -> Array:
            tables = np.zeros((4, len(start)))
            tables[0] = start
            _solve(tree, seat, other.start, gadget, RULE, iterations, tables)
            return np.array(tables[3])

        def values(strategy: Array) -> Array:
            both = np.empty((2, len(start)))
            _evaluate(tree, seat, strategy, start.copy(), both[0], both[1])
            return both[:, other]

        if safe:
            best, expected = values(self._strategy_of(blueprint))
            expected = expected if estimates is None else estimates / (scale * roots.chances.max())
            average = solve_safely(
                solve, lambda found: values(found)[0], best, expected, np.ones(len(best)), iterations
            )
        else:
            entering = np.zeros(other.stop - other.start)
            entering[roots.views[:, 1 - seat]] = roots.reach[:, 1 - seat]
            average = solve(fixed_range(entering))
        mine, counts = tree.seats == seat, np.diff(tree.firsts)
        moves = tree.firsts[0] + np.flatnonzero(mine.repeat(counts))
        match_regrets(average[moves], counts[mine], probs := np.empty(len(moves)))
        starts = np.concatenate(([0], counts[mine].cumsum()))
        return Solution(
            KeyIndex(self._index.keys[mine]), SparseRows(starts, self._actions.array[moves], probs)
        )

    def _strategy_of(self, policy: Policy) -> Array:
        game, states, step = self._game, self._states.array, batch_rows(self._game)
        batches = (states[start : start + step] for start in range(0, len(states), step))
        parts = [ask(game, policy, batch, fixed=True)[game.legal_mask(batch) != 0] for batch in batches]
        return np.concatenate((np.zeros(self._tree.firsts[0]), *parts))


def self_play_values(game: Game, states: Array, policy: Policy, seat: int) -> Array:
    """What a seat gets from each of some states on, if both seats play by a policy."""

    def played(game: Game, nodes: Nodes) -> Edges:
        rows = np.flatnonzero(nodes.players >= 0)
        probs = ask(game, policy, nodes.states[rows]) if len(rows) else np.empty((0, 1))
        return join(edges_from(rows, probs), chance_moves(game, nodes))

    values = np.zeros(len(states))
    for nodes in walk(game, states, moves=played):
        nodes.data = np.arange(len(states)) if nodes.edges is None else nodes.parent_data[nodes.edges.rows]
        values += np.bincount(
            nodes.data, nodes.weights * nodes.returns[:, seat] * (nodes.players == TERMINAL), len(values)
        )
    return values
