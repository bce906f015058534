"""What the agents of matrix games share: reading a round from an observation, and fixed mixes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from agents.core import observations
from agents.core.agent import Agent
from agents.core.storage import checked_array
from agents.policies.tabular import mix_text
from regret_envs.errors import InputError, UnsupportedGameError
from regret_envs.games.matrix import MatrixGame
from regret_envs.loading.spec import GameLike, load_game
from regret_envs.util.jit import Array
from regret_envs.util.text import printable


def matrix_of(game: GameLike, agent: object) -> MatrixGame:
    loaded = load_game(game)
    if not isinstance(loaded, MatrixGame):
        raise UnsupportedGameError(
            f"{type(agent).__name__} needs a payoff table, such as rps or a matrix_game, and {loaded} is not "
            "one. For regret matching in a game tree, use CFRAgent or MCCFRAgent."
        )
    return loaded


def read_round(game: MatrixGame, observation: Any) -> tuple[int, tuple[int, ...] | None]:
    """Whose observation it is, and every seat's move in the round that has just ended, if one has."""
    tensor = observation.get("observation") if isinstance(observation, dict) else None
    # This runs in every round, so what an environment gives is taken as it is.
    if not (isinstance(tensor, np.ndarray) and tensor.shape == (game.observation_size,)):
        tensors, _, single = observations.split(observation, game)
        if not single:
            raise InputError(
                "An agent that adapts follows one game, so observe takes one observation, not a batch."
            )
        tensor = tensors[0]
    # A seat that has moved and waits for the others was told of the last round before its move.
    waiting = np.count_nonzero(tensor[-game.num_actions :])
    return int(tensor[: game.num_players].argmax()), None if waiting else game.last_round(tensor)


def payoffs_against(game: MatrixGame, seat: int, moves: Sequence[int]) -> Array:
    """What each of a seat's moves gets while the others keep theirs."""
    line: tuple[int | slice, ...] = (seat, *moves[:seat], slice(None), *moves[seat + 1 :])
    return np.array(game.payoffs[line])


def padded(game: MatrixGame, mixes: Sequence[Array]) -> Array:
    """One row for each mix, as wide as the game's masks."""
    rows = np.zeros((len(mixes), game.num_actions))
    for row, mix in enumerate(mixes):
        rows[row, : len(mix)] = mix
    return rows


def by_seat(game: MatrixGame, tensors: Array, mix_of: Callable[[int], Array]) -> Array:
    """For each tensor, the mix of its seat."""
    seats = game.seats_in(tensors)
    if len(seats) == 1:
        return padded(game, [mix_of(seats.item())])
    return padded(game, [mix_of(seat) for seat in range(game.num_players)]).take(seats, axis=0)


def best_moves(values: Array) -> Array:
    """An even mix of the moves that are best, but for rounding."""
    low, high = values.item(values.argmin()), values.item(values.argmax())
    best = values >= high - 1e-12 * max(high, -low)
    mix: Array = best * (1 / np.count_nonzero(best))
    return mix


class MixAgent(Agent):
    """Plays one fixed mix in each seat of a matrix game, in every round. Learners freeze into it."""

    game: MatrixGame

    def __init__(self, game: MatrixGame, mixes: Sequence[Array] = ()) -> None:
        self.game = game
        self._table = padded(game, mixes)

    @property
    def mixes(self) -> list[Array]:
        """Each seat's probabilities for its own moves."""
        return [
            row[:moves].copy() for row, moves in zip(self._table, self.game.payoffs.shape[1:], strict=True)
        ]

    def batch_probs(self, tensors: Array, masks: Array) -> Array:
        return self._table.take(self.game.seats_in(tensors), axis=0)

    def __str__(self) -> str:
        lines = []
        for seat, (names, mix) in enumerate(zip(self.game.move_names, self.mixes, strict=True)):
            lines.append(printable(f"player_{seat}: {mix_text(zip(names, mix, strict=True))}"))
        return "\n".join(lines)

    def saved_options(self) -> dict[str, Any]:
        return {}

    def state_dict(self) -> dict[str, Any]:
        return {"mixes": self._table}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._table = checked_array(state, "mixes", np.float64, self.game.num_players, self.game.num_actions)
