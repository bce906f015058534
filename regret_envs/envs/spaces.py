"""The spaces and the rendering that all environments share."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from regret_envs.errors import check_choice
from regret_envs.game import Game
from regret_envs.util.jit import Array


def observation_space(game: Game, *, flat: bool) -> spaces.Space[Any]:
    """The space of a game's observations, as a dict or flat."""
    low, high = game.observation_range
    if flat:
        return spaces.Box(min(low, 0), max(high, 1), (game.observation_size + game.num_actions,), np.float32)
    # A list keeps this order: PettingZoo's tutorials unpack `observation.values()`.
    return spaces.Dict(
        [
            ("observation", spaces.Box(low, high, (game.observation_size,), np.float32)),
            ("action_mask", spaces.Box(0, 1, (game.num_actions,), np.int8)),
        ]
    )


def flatten(tensors: Array, masks: Array) -> Array:
    """The flat form of one observation or a batch: the tensor, then the mask."""
    return np.concatenate((tensors, masks), axis=-1, dtype=np.float32)


def check_render_mode(game: Game, mode: str | None) -> str | None:
    """A render mode that the game has, or None."""
    return None if mode is None else check_choice("render_mode", mode, game.render_modes)


def render(game: Game, state: Any, mode: str | None) -> str | Array | None:
    """One element of a batch as text or a picture. In "human" mode it is printed instead."""
    if mode == "rgb_array":
        return game.draw(state)
    if mode == "ansi":
        return game.render(state)
    if mode == "human":
        print(game.render(state), end="\n\n")
    else:
        gymnasium.logger.warn("Nothing to render: make the environment with a render_mode.")
    return None
