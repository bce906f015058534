"""Proving that two small games are the same, by all that their rules answer in every state."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from regret_envs.state import CHANCE, TERMINAL
from regret_envs.util.digest import digest
from regret_envs.util.jit import Array

#: A `Game`, whose module imports this one.
Game: TypeAlias = Any

MAX_STATES = 10_000

_DECLARATIONS = (
    *("num_players", "action_names", "payoff_range", "payoff_sum", "observation_range"),
    *("perfect_recall", "simultaneous", "has_features", "num_hands"),
)


def declarations(game: Game) -> list[Any]:
    """What a game says of itself."""
    return [getattr(game, name) for name in _DECLARATIONS]


def digest_of_states(game: Game) -> str | None:
    """A digest of a game's declarations and of all its states, or None if it has over `MAX_STATES`."""
    found, stack, count = [digest(declarations(game), repr)], [game.initial_batch(1)], 1
    step = max(1, 2**20 // max(game.num_actions, game.num_chance_outcomes, game.observation_size))
    while stack:
        players = game.player(states := stack.pop())
        for player in np.unique(players).tolist():
            own = states[players == player]
            seats = range(game.num_players) if player == TERMINAL else [player] * (player != CHANCE)
            # Equal games share a tree, which holds states, so rows of numbers must be written alike too.
            rows_of_numbers = None if own.dtype == object else own
            found.append(digest([players, rows_of_numbers, [_view(game, own, seat) for seat in seats]]))
            if player != TERMINAL:
                options = game.chance_probs(own) if player == CHANCE else game.legal_mask(own)
                rows, moves = np.nonzero(options > 0)
                if (count := count + len(rows)) > MAX_STATES:
                    return None
                found.append(digest([options, game.apply(children := own[rows], moves.astype(np.int32))]))
                stack += [children[start : start + step] for start in range(0, len(rows), step)]
    return digest(found)


def _view(game: Game, states: Array, seat: int) -> tuple[Array, list[str]]:
    texts = [game.information_state(state, seat) for state in states]
    return game.observe(states, np.full(len(states), seat, np.int32)), texts
