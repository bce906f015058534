"""A fast path for matches between tables: walk down the listed histories, and make no observation.

It draws what the general playout draws, in the same order, so a match gives the same result either way.
`benchmarks/matches.py` measures what it gains.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from agents.cfr.agent import CFRAgent
from agents.policies.simple import RandomAgent
from agents.policies.tabular import BestResponse, TabularAgent
from evaluation.match.histories import MAX_HISTORIES, histories_of
from regret_envs.engines.playout import uniform_draw
from regret_envs.engines.sequence_form import Tree, get_tree
from regret_envs.errors import TooLargeError
from regret_envs.game import CHANCE, TERMINAL, Game
from regret_envs.policy import Policy, is_adaptive, is_exactly
from regret_envs.util.jit import Array, inline, kernel
from regret_envs.util.keys import mix

#: Agents whose answers are known to be fixed. A subclass may answer differently.
_TABLES = (CFRAgent, TabularAgent, BestResponse, RandomAgent)


def _is_table(agent: Policy) -> bool:
    return type(agent) in _TABLES and is_exactly(agent, type(agent)) and not is_adaptive(agent)


def tree_for_tables(game: Game, players: Sequence[Policy], episodes: int) -> Tree | None:
    """The game's tree, if these agents can walk it and these episodes repay listing it."""
    if not (game.branchable and all(map(_is_table, players))):
        return None
    try:
        return get_tree(game, min(MAX_HISTORIES, episodes))
    except TooLargeError:
        return None


class TablePlayout:
    """Plays one seating, which lists the player in each seat."""

    def __init__(self, tree: Tree, players: Sequence[Policy], seating: Sequence[int]) -> None:
        self._seating, self._histories = seating, histories_of(tree)
        parents = self._histories.parent[1:]
        self._first_child = 1 + np.searchsorted(parents, np.arange(len(parents) + 2))
        self._probs = self._histories.step_probs(tree.profile([players[player] for player in seating]))

    def __call__(self, deals: Array, rngs: Sequence[np.random.Generator]) -> tuple[Array, Array]:
        """Play one episode for each uint64 deal. Returns each episode's returns, and its leaf."""
        size, tree = len(deals), (self._histories.player, self._first_child, self._probs)
        deals, nodes, live = deals.copy(), np.zeros(size, np.intp), np.arange(size)
        draws = np.empty((len(self._seating), size))
        waiting = size * (np.arange(len(self._seating)) == self._histories.player[0])
        while len(live):
            for seat, player in enumerate(self._seating):
                rngs[player].random(out=draws[seat, : waiting[seat]])
            live = live[: _step(tree, live, nodes, deals, draws, np.zeros_like(waiting), waiting)]
        return self._histories.returns.take(nodes, axis=0), nodes


@inline
def _child(first_child: Array, probs: Array, node: int, draw: float) -> int:
    chosen = node
    for child in range(first_child[node], first_child[node + 1]):
        if probs[child] > 0:
            chosen, draw = child, draw - probs[child]
            if draw < 0:
                break
    return chosen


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
    """In each live episode, make a seat's move and the chance moves after it.

    Returns how many episodes go on. `waiting` becomes the number of those in which each seat is to move.
    """
    players, first_child, probs = tree
    going = 0
    for seat in range(len(waiting)):
        waiting[seat] = 0
    for place in range(len(live)):
        row = live[place]
        node, player = nodes[row], players[nodes[row]]
        if player >= 0:
            node = _child(first_child, probs, node, draws[player, used[player]])
            used[player] += 1
        while players[node] == CHANCE:
            deals[row] = mix(deals[row])
            node = _child(first_child, probs, node, uniform_draw(deals[row]))
        nodes[row] = node
        if players[node] != TERMINAL:
            live[going] = row
            going += 1
            waiting[players[node]] += 1
    return going
