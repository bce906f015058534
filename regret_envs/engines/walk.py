"""The one walk of a game tree: in batches, depth first, from any roots."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from regret_envs.engines.playout import batch_rows
from regret_envs.errors import BrokenRuleError
from regret_envs.game import CHANCE, Game
from regret_envs.util.jit import Array, kernel


class Edges(NamedTuple):
    """Moves out of a batch of nodes."""

    rows: Array  #: intp: the node that each move leaves
    actions: Array  #: int32
    probs: Array  #: float64: the factor that each move puts on the weight
    labels: Array | None = None  #: anything that the caller wants to see again at the children

    def select(self, which: slice | Array) -> Edges:
        """Some of the moves."""
        labels = None if self.labels is None else self.labels[which]
        return Edges(self.rows[which], self.actions[which], self.probs[which], labels)


@dataclass(slots=True)
class Nodes:
    """A batch of nodes of one depth below the roots. Treat its arrays as read-only."""

    depth: int
    states: Array
    players: Array
    #: The root's weight, times the probabilities of the moves since.
    weights: Array
    #: [n, seats]: the rewards since the root.
    returns: Array
    #: The move that led to each node, whose `rows` index the parent batch. None at the roots.
    edges: Edges | None = None
    #: What the caller left in the parent batch's `data`.
    parent_data: Any = None
    #: The caller's own. Set it to pass something down to the children.
    data: Any = None


def every_move(game: Game, nodes: Nodes) -> Edges:
    """All legal actions with a factor of 1, then all possible chance outcomes with their probabilities."""
    deciding = np.flatnonzero(nodes.players >= 0)
    masks = game.legal_mask(nodes.states.take(deciding, axis=0)) if len(deciding) else np.empty((0, 1))
    return join(edges_from(deciding, masks), chance_moves(game, nodes))


def chance_moves(game: Game, nodes: Nodes) -> Edges:
    """All possible chance outcomes, with their probabilities."""
    dealing = np.flatnonzero(nodes.players == CHANCE)
    probs = game.chance_probs(nodes.states.take(dealing, axis=0)) if len(dealing) else np.empty((0, 1))
    return edges_from(dealing, probs)


def edges_from(rows: Array, probs: Array) -> Edges:
    """A move for each nonzero entry of `probs`, which has one row for each of `rows`."""
    cells = np.flatnonzero(probs != 0)
    row, actions = np.divmod(cells, max(probs.shape[1], 1))
    return Edges(rows[row], actions.astype(np.int32), probs.take(cells).astype(np.float64, copy=False))


def join(first: Edges, second: Edges) -> Edges:
    """Two lists of moves as one. Either both have labels or neither has."""
    if not (len(first.rows) and len(second.rows)):
        return first if len(first.rows) else second
    pairs: Any = zip(first, second, strict=True)
    return Edges._make(None if pair[0] is None else np.concatenate(pair) for pair in pairs)


@kernel
def _accumulate(
    rows: Array, probs: Array, old_weights: Array, old_returns: Array, weights: Array, returns: Array
) -> None:
    for edge in range(len(rows)):
        weights[edge] = old_weights[rows[edge]] * probs[edge]
        for seat in range(returns.shape[1]):
            returns[edge, seat] += old_returns[rows[edge], seat]


def walk(
    game: Game,
    roots: Array | None = None,
    weights: Array | None = None,
    *,
    moves: Callable[[Game, Nodes], Edges] = every_move,
    width: int | None = None,
) -> Iterator[Nodes]:
    """Visit the nodes below some states, a batch at a time, each parent before its children.

    Memory grows with the depth and the width, and not with the size of the tree.

    Args:
        game: The game. If it cannot branch, `moves` must give at most one move for each node.
        roots: A batch of states, which is the first to be yielded. By default, the initial state.
        weights: One for each root. By default, 1.
        moves: Chooses the moves to follow from a batch, once the caller has seen it. Use it to prune, to
            sample, or to weight actions by a policy.
        width: The most nodes in a batch below the roots. 1 gives prefix order, and a width that no level
            reaches gives whole levels. By default, what suits the game.

    Yields:
        Every batch of nodes, terminal ones included.
    """
    states = game.initial_batch(1) if roots is None else roots
    weights = np.ones(len(states)) if weights is None else np.ascontiguousarray(weights, np.float64)
    if weights.shape != (len(states),):
        raise ValueError(f"There are {len(states)} roots, but weights of shape {weights.shape}.")
    width = width or batch_rows(game)
    nodes = Nodes(0, states, game.player(states), weights, np.zeros((len(states), game.num_players)))
    stack: list[tuple[Nodes, Edges]] = []
    while True:
        yield nodes
        if len((edges := moves(game, nodes)).rows):
            stack.append((nodes, edges))
        if not stack:
            return
        parent, edges = stack.pop()
        if len(edges.rows) > width:
            stack.append((parent, edges.select(slice(width, None))))
            edges = edges.select(slice(width))
        states, weights = parent.states.take(edges.rows, axis=0), np.empty(len(edges.rows))
        returns = np.ascontiguousarray(game.apply(states, edges.actions), np.float64)
        if returns.shape != (len(states), game.num_players):
            raise BrokenRuleError(
                f"{game}: apply must give float64{[len(states), game.num_players]}, not {returns.shape}."
            )
        _accumulate(edges.rows, edges.probs, parent.weights, parent.returns, weights, returns)
        nodes = Nodes(parent.depth + 1, states, game.player(states), weights, returns, edges, parent.data)
