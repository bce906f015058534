"""Lists every history of a small game. Win shares and AIVAT need what the sequence form has summed away."""

from __future__ import annotations

import weakref

import numpy as np

from evaluation.intervals import rounding_error
from regret_envs.engines.sequence_form import Tree
from regret_envs.engines.sequence_form.lookup import SequenceLookup
from regret_envs.engines.walk import walk
from regret_envs.game import TERMINAL, Game
from regret_envs.util.jit import Array, kernel

MAX_HISTORIES = 2_000_000

_listed: weakref.WeakKeyDictionary[Tree, Histories] = weakref.WeakKeyDictionary()


def histories_of(tree: Tree) -> Histories:
    """A tree's histories, which are listed at most once."""
    if tree not in _listed:
        _listed[tree] = Histories(tree)
    return _listed[tree]


def tie_tolerance(game: Game, returns: Array) -> float:
    """The gap within which two returns count as equal. It follows the unit and the origin of the payoffs.

    The given returns set the scale only if the game does not know its payoff range.
    """
    low, high = game.payoff_range
    return rounding_error(low, high) if high - low < np.inf else rounding_error(returns.min(), returns.max())


def outcomes(returns: Array, tolerance: float) -> Array:
    """bool[3, seats, episodes]: wins (more than every other seat), draws (a shared lead) and losses."""
    by_seat = np.ascontiguousarray(returns.T)
    leads = by_seat >= by_seat.max(axis=0) - tolerance
    alone = leads.sum(axis=0) == 1
    return np.stack((leads & alone, leads & ~alone, ~leads))


@kernel
def _multiply_down(parent: Array, probs: Array) -> None:
    for node in range(1, len(parent)):
        probs[node] *= probs[parent[node]]


@kernel
def _average_up(parent: Array, probs: Array, values: Array) -> None:
    for node in range(len(parent) - 1, 0, -1):
        for seat in range(values.shape[1]):
            values[parent[node], seat] += probs[node] * values[node, seat]


def _list(game: Game, lookup: SequenceLookup) -> list[Array]:
    """Each node's parent, last action, that action's chance, player, information set and returns so far."""
    levels: list[list[tuple[Array, ...]]] = []
    count = 0
    for nodes in walk(game):
        nodes.data, views = count + np.arange(len(nodes.states)), np.zeros(len(nodes.states), np.int32)
        count += len(views)
        if len(rows := np.flatnonzero(nodes.players >= 0)):
            views[rows] = lookup.infosets(nodes.states.take(rows, axis=0), nodes.players[rows])
        if (edges := nodes.edges) is None:
            moves = np.zeros(1, np.intp), np.zeros(1, np.int32), np.ones(1)
        else:
            moves = nodes.parent_data[edges.rows], edges.actions, edges.probs
        levels += [[]] * (nodes.depth == len(levels))
        levels[nodes.depth].append((nodes.data, *moves, nodes.players, views, nodes.returns))

    # The walk numbered the nodes depth first. They are numbered again, level by level.
    numbers, ordered, count = np.zeros(count, np.intp), [], 0
    for level in levels:
        ids, parents, actions, *rest = map(np.concatenate, zip(*level, strict=True))
        order = np.lexsort((actions, numbers[parents]))
        ordered.append([column[order] for column in (numbers[parents], actions, *rest)])
        numbers[ids[order]] = count + np.arange(len(ids))
        count += len(ids)
    return [np.concatenate(column) for column in zip(*ordered, strict=True)]


class Histories:
    """Every node of a tree, in order of parent and then of action, so that parents come first."""

    def __init__(self, tree: Tree) -> None:
        game, lookup = tree.game, SequenceLookup(tree)
        #: `view` is the mover's information set, and `returns` are those so far.
        self.parent, self.action, self._chance, self.player, self.view, self.returns = _list(game, lookup)
        self.leaves = np.flatnonzero(self.player == TERMINAL)
        final = self.returns[self.leaves]
        self._outcomes = outcomes(final, tie_tolerance(game, final)).astype(np.float64)
        self._width = max(game.num_actions, game.num_chance_outcomes)
        self._edges = (self.parent * self._width + self.action)[1:]
        #: The nodes that a seat's move leads to.
        self.chosen = 1 + np.flatnonzero(self.player[self.parent[1:]] >= 0)
        self._sequences = lookup.sequences(self.view[self.parent[self.chosen]], self.action[self.chosen])

    def child(self, nodes: Array, actions: Array) -> Array:
        """The node that each action leads to."""
        found: Array = 1 + np.searchsorted(self._edges, nodes * self._width + actions)
        return found

    def step_probs(self, strategy: Array) -> Array:
        """The probability of the last move into each node."""
        probs: Array = self._chance.copy()
        probs[self.chosen] = strategy[self._sequences]
        return probs

    def reach(self, step_probs: Array) -> Array:
        """The probability of arriving at each node."""
        reach = step_probs.copy()
        _multiply_down(self.parent, reach)
        return reach

    def values(self, step_probs: Array) -> Array:
        """float64[nodes, seats]: the expected return of the whole episode, given each node."""
        values = np.zeros(self.returns.shape)
        values[self.leaves] = self.returns[self.leaves]
        _average_up(self.parent, step_probs, values)
        return values

    def outcome_probs(self, strategy: Array) -> Array:
        """float64[seats, 3]: the probability of a win, a draw and a loss."""
        reach = self.reach(self.step_probs(strategy))[self.leaves]
        # Not a matrix product, whose rounding would depend on the number of threads.
        probs: Array = np.einsum("osl,l->os", self._outcomes, reach).T
        return probs
