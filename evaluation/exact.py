"""Exact values and exploitability of fixed policies, on the compiled tree."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from agents.policies.simple import RandomAgent
from agents.policies.tabular import BestResponse, SparseRows
from regret_envs.engines.sequence_form import get_tree
from regret_envs.errors import check_int
from regret_envs.loading.spec import GameLike, load_game
from regret_envs.policy import Policy, one_for_each_seat, seat_players
from regret_envs.util.jit import Array
from regret_envs.util.keys import KeyIndex

#: One agent for each seat, or one for all of them.
Players: TypeAlias = Policy | Sequence[Policy]


def expected_returns(game: GameLike, players: Players, *, max_nodes: int | None = None) -> Array:
    """Each seat's expected return."""
    game = load_game(game)
    seated = seat_players(game, players, fixed_for="An exact value")
    tree = get_tree(game, max_nodes)
    return tree.expected_returns(tree.profile(seated))


def nash_conv(game: GameLike, players: Players, *, max_nodes: int | None = None) -> float:
    """The sum, over the seats, of what each would gain by a best response. Zero at a Nash equilibrium."""
    game = load_game(game)
    seated = seat_players(game, players, fixed_for="Exploitability")
    tree = get_tree(game, max_nodes, recall_for="Exploitability")
    return tree.nash_conv(tree.profile(seated))


def exploitability(game: GameLike, players: Players, *, max_nodes: int | None = None) -> float:
    """`nash_conv` divided by the number of seats."""
    loaded = load_game(game)
    return nash_conv(loaded, players, max_nodes=max_nodes) / loaded.num_players


def best_response(
    game: GameLike, players: Players, seat: int, *, max_nodes: int | None = None
) -> BestResponse:
    """The agent that gets the most in one seat against the others, with that amount as its `value`.

    The entry of `players` for that seat is not used, and may be None.
    """
    game = load_game(game)
    seat = check_int("seat", seat, 0, game.num_players - 1)
    given = one_for_each_seat(game, players)
    others = [RandomAgent() if other == seat else agent for other, agent in enumerate(given)]
    others = seat_players(game, others, fixed_for="A best response")
    tree = get_tree(game, max_nodes, recall_for="A best response")
    value, actions = tree.best_response(
        tree.profile([None if s == seat else a for s, a in enumerate(others)]), seat
    )
    table = SparseRows(np.arange(len(actions) + 1, dtype=np.int64), actions, np.ones(len(actions)))
    response = BestResponse(game, KeyIndex(tree.keys[tree.infosets_of(seat)]), table, seat)
    response.value = value
    return response
