"""Every history of a small game, for what sequence form has summed away: who won, and AIVAT's values."""

from __future__ import annotations

import weakref
from collections import deque

import numpy as np

from evaluation.intervals import rounding_error
from regret_envs.engines.playout import batch_rows
from regret_envs.engines.sequence_form import Tree
from regret_envs.engines.sequence_form.size import children
from regret_envs.game import CHANCE, TERMINAL, Game
from regret_envs.util.jit import Array, kernel
from regret_envs.util.keys import observation_keys

MAX_HISTORIES = 2_000_000

_listed: weakref.WeakKeyDictionary[Tree, Histories] = weakref.WeakKeyDictionary()


def histories_of(tree: Tree) -> Histories:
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


class Histories:
    """Nodes in order of parent and then of action, so that the root is 0 and parents come first."""

    def __init__(self, tree: Tree) -> None:
        game, step = tree.game, batch_rows(tree.game)
        states, returns = game.initial_batch(1), np.zeros((1, game.num_players))
        edges = (np.zeros(1, np.intp), np.zeros(1, np.int32), np.ones(1))
        queue: deque[tuple[int, Array, Array, Array, Array]] = deque()
        chunks, first = [], 0
        while True:
            players, slots = game.player(states), np.zeros(len(states), np.int32)
            if len(rows := np.flatnonzero(players >= 0)):
                moving = states.take(rows, axis=0)
                keys = observation_keys(game.observe(moving, players[rows]), game.legal_mask(moving))
                slots[rows] = tree.index.find(keys)
            chunks.append((*edges, players, slots, returns))
            rows, actions = children(game, states)
            order = np.argsort(rows, kind="stable")
            for part in (order[start : start + step] for start in range(0, len(order), step)):
                queue.append((first, states, returns, rows[part], actions[part]))
            first += len(states)
            if not queue:
                break
            offset, states, returns, rows, actions = queue.popleft()
            states, chance = states.take(rows, axis=0), np.ones(len(rows))
            if len(dealt := np.flatnonzero(game.player(states) == CHANCE)):
                probs = game.chance_probs(states.take(dealt, axis=0))
                chance[dealt] = probs[np.arange(len(dealt)), actions[dealt]]
            returns = returns[rows] + game.apply(states, actions)
            edges = (offset + rows, actions, chance)

        columns = map(np.concatenate, zip(*chunks, strict=True))
        #: `view` is equal where the mover observes the same, and `returns` are those so far.
        self.parent, self.action, self._chance, self.player, self.view, self.returns = columns
        self.leaves = np.flatnonzero(self.player == TERMINAL)
        final = self.returns[self.leaves]
        self._outcomes = outcomes(final, tie_tolerance(game, final)).astype(np.float64)
        self._width = max(game.num_actions, game.num_chance_outcomes)
        self._edges = (self.parent * self._width + self.action)[1:]
        #: The nodes that a seat's move leads to.
        self.chosen = 1 + np.flatnonzero(self.player[self.parent[1:]] >= 0)
        infosets = np.unique(tree.index.find(tree.keys), return_index=True)[1]
        numbers = tree.to_table(np.arange(tree.num_sequences, dtype=np.float64)).astype(np.intp)
        self._sequences = numbers[infosets[self.view[self.parent[self.chosen]]], self.action[self.chosen]]

    def child(self, nodes: Array, actions: Array) -> Array:
        found: Array = 1 + np.searchsorted(self._edges, nodes * self._width + actions)
        return found

    def step_probs(self, strategy: Array) -> Array:
        """The probability of the last move into each node."""
        probs: Array = self._chance.copy()
        probs[self.chosen] = strategy[self._sequences]
        return probs

    def reach(self, step_probs: Array) -> Array:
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
