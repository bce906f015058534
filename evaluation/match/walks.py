"""Episodes between our own tables as walks down the listed histories, with no observation made or hashed.

The draws are those of `play_deals`, in the same order, so a match gives the same result either way.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from agents.cfr.agent import CFRAgent
from agents.policies.simple import RandomAgent
from agents.policies.tabular import BestResponse, TabularAgent
from evaluation.match.histories import MAX_HISTORIES, histories_of
from regret_envs.engines.sequence_form import Tree, get_tree
from regret_envs.errors import TooLargeError
from regret_envs.game import CHANCE, TERMINAL, Game
from regret_envs.policy import Policy
from regret_envs.util.jit import Array, kernel
from regret_envs.util.keys import mix

#: Agents whose answers are known to be fixed. A subclass may answer differently.
_TABLES = (CFRAgent, TabularAgent, BestResponse, RandomAgent)


def walkable_tree(game: Game, players: Sequence[Policy], episodes: int) -> Tree | None:
    """The game's tree, if these agents can walk it and these episodes repay listing it."""
    if not (game.branchable and all(type(agent) in _TABLES for agent in players)):
        return None
    try:
        return get_tree(game, min(MAX_HISTORIES, episodes))
    except TooLargeError:
        return None


class Walk:
    """One seating, which has the player in each seat."""

    def __init__(self, tree: Tree, players: Sequence[Policy], seating: Sequence[int]) -> None:
        self._seating, self._histories = seating, histories_of(tree)
        parents = self._histories.parent[1:]
        self._first_child = 1 + np.searchsorted(parents, np.arange(len(parents) + 2))
        self._probs = self._histories.step_probs(tree.profile([players[player] for player in seating]))

    def __call__(self, deals: Array, rngs: Sequence[np.random.Generator]) -> tuple[Array, Array]:
        """Each episode's returns, and its leaf."""
        players, size = self._histories.player, len(deals)
        deals, nodes, live = deals.copy(), np.zeros(size, np.intp), np.arange(size)
        draws = np.empty((len(self._seating), size))
        waiting = size * (np.arange(len(self._seating)) == players[0])
        while len(live) and players[0] != TERMINAL:
            for seat, player in enumerate(self._seating):
                rngs[player].random(out=draws[seat, : waiting[seat]])
            tree, used = (players, self._first_child, self._probs), np.zeros_like(waiting)
            live = live[: _step(tree, live, nodes, deals, draws, used, waiting)]
        return self._histories.returns.take(nodes, axis=0), nodes


@kernel
def _step(
    tree: tuple[Array, Array, Array],
    live: Array,
    nodes: Array,
    deals: Array,
    draws: Array,
    used: Array,
    waiting: Array,
) -> int:
    """Make one move in each live episode. Returns how many go on, and counts who waits to move in them."""
    players, first_child, probs = tree
    going = 0
    for seat in range(len(waiting)):
        waiting[seat] = 0
    for place in range(len(live)):
        row = live[place]
        node, player = nodes[row], players[nodes[row]]
        if player == CHANCE:
            deals[row] = mix(deals[row])
            draw = float(deals[row] >> np.uint64(11)) * 2.0**-53
        else:
            draw = draws[player, used[player]]
            used[player] += 1
        for child in range(first_child[node], first_child[node + 1]):
            if probs[child] > 0:
                nodes[row], draw = child, draw - probs[child]
                if draw < 0:
                    break
        mover = players[nodes[row]]
        if mover != TERMINAL:
            live[going] = row
            going += 1
        if mover >= 0:
            waiting[mover] += 1
    return going
