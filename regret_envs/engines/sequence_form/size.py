"""How large a game is, found in bounded memory."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from regret_envs.engines.playout import batch_rows, sample
from regret_envs.errors import TooLargeError
from regret_envs.game import CHANCE, Game
from regret_envs.util.jit import Array

#: The highest that the node limit can be set.
MOST_NODES = 2**31 - 1

#: An estimate within this factor of a limit is not trusted to decide on which side the tree is.
_MARGIN = 1.5


@dataclass(frozen=True)
class Size:
    nodes: float
    #: Whether every node was counted.
    exact: bool
    #: False if the count stopped early, so that `nodes` is only a lower bound.
    complete: bool = True
    #: The most moves in any episode that an estimate followed.
    depth: int = 0

    def __str__(self) -> str:
        if self.exact and self.complete:
            return f"{self.nodes:,.0f}"
        return f"{'about' if self.complete else 'more than'} {self.nodes:.2g}"


def children(
    game: Game, states: Array, rng: np.random.Generator | None = None, seat: int = 0
) -> tuple[Array, Array]:
    """The row and the action of every child of a batch.

    With `rng`, only `seat` branches: chance draws one move, and so does every other seat, uniformly.
    """
    players = game.player(states)
    deciding, dealing = np.flatnonzero(players >= 0), np.flatnonzero(players == CHANCE)
    parents, actions = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
    for rows, options_of in ((deciding, game.legal_mask), (dealing, game.chance_probs)):
        if not len(rows):
            continue
        options = options_of(states.take(rows, axis=0))
        if rng is not None and len(drawn := np.flatnonzero(players[rows] != seat)):
            probs = options[drawn] / options[drawn].sum(axis=1, keepdims=True)
            options[drawn] = 0
            options[drawn, sample(probs, rng.random(len(drawn)))] = 1
        row, action = np.divmod(np.flatnonzero(options != 0), options.shape[1])
        parents.append(rows[row])
        actions.append(action)
    return np.concatenate(parents), np.concatenate(actions).astype(np.int32)


def estimate_size(game: Game, *, stop_above: float = 1e300, traverser: int | None = None) -> Size:
    """The number of nodes, by stochastic enumeration (Rubinstein 2013).

    Each level is expanded in full and then thinned to a fixed width, so the estimate is unbiased, and exact
    where nothing was thinned. With `traverser`, the mean size of that seat's external-sampling traversal.
    """
    rng = np.random.default_rng(0)
    width = min(batch_rows(game), 2048)
    states = game.initial_batch(1 if traverser is None else 64)
    nodes, weight, exact, depth = 0.0, 1 / len(states), traverser is None, -1
    while len(states):
        nodes, depth = nodes + weight * len(states), depth + 1
        if nodes > stop_above:
            return Size(nodes, exact, complete=False, depth=depth)
        rows, actions = children(game, states, None if traverser is None else rng, traverser or 0)
        if len(rows) > width:
            kept = rng.choice(len(rows), width, replace=False, shuffle=False)
            weight, exact = weight * len(rows) / width, False
            rows, actions = rows[kept], actions[kept]
        states = states.take(rows, axis=0)
        game.apply(states, actions)
    return Size(nodes, exact, depth=depth)


def count_nodes(game: Game, stop_above: float = math.inf) -> Size:
    """The number of nodes, by visiting them all."""
    step, nodes = batch_rows(game), 1
    root = game.initial_batch(1)
    stack = [(root, *children(game, root))]
    while stack and nodes <= stop_above:
        parents, rows, actions = stack.pop()
        if len(rows) > step:
            stack.append((parents, rows[step:], actions[step:]))
        if len(rows):
            states = parents.take(rows[:step], axis=0)
            game.apply(states, actions[:step])
            nodes += len(states)
            stack.append((states, *children(game, states)))
    return Size(nodes, exact=True, complete=nodes <= stop_above)


def check_tree_size(game: Game, max_nodes: int) -> None:
    """Refuse a tree past the limit before any memory is spent on it."""
    size = estimate_size(game, stop_above=1000 * max_nodes)
    if not size.exact and max_nodes / _MARGIN < size.nodes < max_nodes * _MARGIN:
        size = count_nodes(game, max_nodes)
    if size.nodes > max_nodes:
        raise too_large(game, size, max_nodes)


def too_large(game: Game, size: Size, max_nodes: int) -> TooLargeError:
    advice = (
        "Raise max_nodes (--max-nodes) if memory allows, or sample" if size.nodes < MOST_NODES else "Sample"
    )
    return TooLargeError(
        f"{game} has {size} nodes, and CFR and exact scores stop at {max_nodes:,}. {advice}: RETREAgent "
        "(--agent retre) and MCCFRAgent (--agent mccfr) with sampling='outcome' learn at any size, given no "
        "target or curve (--target, --plot), and approximate_exploitability (regret exploit) measures them."
    )
