"""A fast path for matches between fixed policies on a small game: walk down the listed histories.

It draws what the general playout draws, in the same order, so a match gives the same result either way.
`benchmarks/matches.py` measures what it gains.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from agents.cfr.agent import CFRAgent
from agents.policies.simple import RandomAgent
from agents.policies.tabular import BestResponse, TabularAgent, tabulate
from evaluation.match.histories import MAX_HISTORIES, histories_of
from regret_envs.engines.playout import batch_rows, play, random_deals, sample, uniform_draw
from regret_envs.engines.sequence_form import Tree, get_tree
from regret_envs.errors import TooLargeError
from regret_envs.game import CHANCE, TERMINAL, Game
from regret_envs.policy import Policy, ask_observed, is_adaptive, is_exactly
from regret_envs.util.jit import Array, inline, kernel
from regret_envs.util.keys import mix

#: Agents whose answers are known to be fixed. A subclass may answer differently.
_TABLES = (CFRAgent, TabularAgent, BestResponse, RandomAgent)

#: Other agents are tabulated and checked in a match of at least this many batches.
_CHECKS_REPAID = 6

#: A network's answer may differ by this much with the batch that it is in.
_ROUNDING = 1e-5


def _is_table(agent: Policy) -> bool:
    return type(agent) in _TABLES and is_exactly(agent, type(agent)) and not is_adaptive(agent)


def as_tables(game: Game, players: Sequence[Policy], episodes: int) -> tuple[Tree, list[Policy]] | None:
    """The game's tree and the players as tables, if they can be, and these episodes repay listing them."""
    if not game.branchable or any(map(is_adaptive, players)):
        return None
    try:
        tree = get_tree(game, min(MAX_HISTORIES, episodes))
    except TooLargeError:
        return None
    if all(map(_is_table, players)):
        return tree, list(players)
    if episodes < _CHECKS_REPAID * batch_rows(game) or tree.imperfect_recall_at is not None:
        return None
    try:
        tables = [
            agent if _is_table(agent) else tabulate(game, agent, engine="sequence_form") for agent in players
        ]
        return (tree, tables) if _answer_alike(game, players, tables) else None
    except Exception:
        # The agent may fail only where it never goes. If not, the general playout reports it.
        return None


def _answer_alike(game: Game, players: Sequence[Policy], tables: Sequence[Policy]) -> bool:
    """Whether the agents answer as their tables do throughout a batch of episodes.

    One that draws its answers at random, such as an epsilon-greedy function, does not, and has no table.
    """
    rng, gaps = np.random.default_rng(0), [0.0]
    for turn in range(len(players)):

        def move(states: Array, seats: Array, rows: Array, returns: Array, turn: int = turn) -> Array:
            probs = np.empty((len(states), game.num_actions))
            for seat in np.unique(seats).tolist():
                player, moving = (seat + turn) % len(players), np.flatnonzero(seats == seat)
                seen = game.observe(states[moving], seats[moving]), game.legal_mask(states[moving])
                probs[moving] = listed = ask_observed(game, tables[player], *seen, None)
                if tables[player] is not players[player]:
                    gaps.append(
                        float(np.abs(ask_observed(game, players[player], *seen, None) - listed).max())
                    )
            return sample(probs, rng.random(len(probs)))

        play(game, game.initial_batch(batch_rows(game) // 2), move, random_deals(rng))
    return max(gaps) <= _ROUNDING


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
