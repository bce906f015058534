"""How a match's players move round the seats."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from regret_envs.engines.sequence_form import Tree
from regret_envs.game import Game
from regret_envs.util.jit import Array


def seatings_of(game: Game, rotate: bool = True) -> list[Array]:
    """For each seating, the player in each seat."""
    return [np.roll(np.arange(game.num_players), turn) for turn in range(game.num_players if rotate else 1)]


def seated_profile(tree: Tree, strategies: Sequence[Array]) -> Array:
    """The strategy profile in which each seat follows its own entry of `strategies`."""
    return np.concatenate([strategy[tree.sequences_of(seat)] for seat, strategy in enumerate(strategies)])
