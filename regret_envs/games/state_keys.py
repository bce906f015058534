"""The keys of information sets, straight from states.

A key is a sum over the tensor's entries that are not zero. So a game's `observe` kernel can be given, in
place of a tensor, an object that adds each entry to the sum as it is written. A long tensor that is nearly
all zeros is then never cleared, filled or read.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from regret_envs.game import Game, is_built_in
from regret_envs.games.base import KernelGame, kernel_rules
from regret_envs.util.jit import Array
from regret_envs.util.keys import KeySums, observation_keys

#: A shorter tensor costs too little to be worth compiling `observe` a second time.
_LONG_TENSOR = 64


def key_maker(game: Game) -> Callable[[Array, Array, Array], Array]:
    """A function from states, seats and the states' masks to the `observation_keys` of what the seats see."""
    trusted = isinstance(game, KernelGame) and game._writes_entries_once and is_built_in(game)
    return partial(_by_sums if trusted and game.observation_size >= _LONG_TENSOR else _by_tensors, game)


def _by_tensors(game: Game, states: Array, seats: Array, masks: Array) -> Array:
    return observation_keys(game.observe(states, seats), masks)


def _by_sums(game: Any, states: Array, seats: Array, masks: Array) -> Array:
    sums = KeySums.zeros(len(states), max(game.observation_size, game.num_actions))
    game.kernels.observe(states, seats, kernel_rules(game), sums)
    return sums.keys(masks)
