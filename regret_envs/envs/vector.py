"""Any game as a Gymnasium `VectorEnv`, whose games all step in one call of the rules."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from regret_envs.envs import spaces
from regret_envs.envs.batched_games import BatchedGames, LockstepEnv
from regret_envs.envs.opponent_pool import Opponent
from regret_envs.errors import InputError, InputTypeError, OrderError, as_index, check_choice
from regret_envs.loading.spec import GameLike, load_game
from regret_envs.util.jit import Array


def vector_env(
    game: GameLike,
    num_envs: int,
    *,
    opponent: Opponent = None,
    seat: int | None = None,
    illegal: str = "lowest",
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    render_mode: str | None = None,
    **options: Any,
) -> GameVectorEnv:
    """`num_envs` copies of `gym_env`, with the same keywords. The opponent must be a fixed policy."""
    if not isinstance(autoreset_mode, AutoresetMode):
        modes = [mode.value for mode in AutoresetMode]
        autoreset_mode = AutoresetMode(check_choice("autoreset_mode", autoreset_mode, modes))
    games = BatchedGames(load_game(game, **options), num_envs, opponent, seat, illegal)
    return GameVectorEnv(games, autoreset_mode, render_mode)


class GameVectorEnv(LockstepEnv, VectorEnv[Array, Array, Array]):
    def __init__(self, games: BatchedGames, autoreset_mode: AutoresetMode, render_mode: str | None) -> None:
        self._games, self._own_game = games, games.game
        self.num_envs, self.autoreset_mode = games.size, autoreset_mode
        self.render_mode = spaces.check_render_mode(self.game, render_mode)
        self.metadata = {
            "autoreset_mode": autoreset_mode,
            "render_modes": list(self.game.render_modes),
            "render_fps": 1,
        }
        self.single_observation_space = spaces.observation_space(self.game, flat=True)
        self.single_action_space = gymnasium.spaces.Discrete(self.game.num_actions)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._done = np.zeros(self.num_envs, bool)

    def reset(
        self, *, seed: int | list[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Start new episodes: all, or those where `options["reset_mask"]` is true.

        The environments share their random streams, so a list of seeds counts as one seed for them all.
        """
        chosen = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        if chosen.shape != (self.num_envs,) or chosen.dtype != bool:
            raise InputError(f"options['reset_mask'] must be a boolean array of shape ({self.num_envs},).")
        if seed is not None:
            given = seed if isinstance(seed, list | tuple) else [seed]
            seeds = [index for index in map(as_index, given) if index is not None and index >= 0]
            if not seeds or len(seeds) < len(given):
                raise InputTypeError(
                    f"seed must be a whole number of at least 0, or a list of them: {seed!r}."
                )
            super().reset(seed=seeds[0])
            self._games.seed(np.random.default_rng(seeds))
        self._games.deal(np.flatnonzero(chosen))
        self._done[chosen] = False
        return self._games.observe(), self._info(np.ones(self.num_envs, bool))

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        games, waiting = self._games, np.flatnonzero(self._done)
        if len(waiting) and self.autoreset_mode == AutoresetMode.DISABLED:
            raise OrderError(
                f"The episode of environment {waiting[0]} is over, and autoreset is disabled. "
                "Call reset(options={'reset_mask': terminated})."
            )
        rewards, done, illegal = games.step(np.flatnonzero(~self._done), games.checked(actions))
        final: dict[str, Any] = {}
        if self.autoreset_mode != AutoresetMode.SAME_STEP:
            self._done = done.copy()
        elif len(waiting := np.flatnonzero(done)):
            # As in Gymnasium's own vector environments, an array of objects with None for the others.
            last = np.full(self.num_envs, None)
            last[waiting] = np.fromiter(games.last_observations(waiting), object, len(waiting))
            final = _marked({"final_obs": last, "final_info": self._info(done, illegal)}, done)
        games.deal(waiting)
        info = self._info(np.ones(self.num_envs, bool), illegal) | final
        return games.observe(), rewards, done, np.zeros(self.num_envs, bool), info

    def render(self) -> tuple[Any, ...]:
        return tuple(spaces.render(self.game, state, self.render_mode) for state in self._games.states)

    def _info(self, present: Array, illegal: Array | None = None) -> dict[str, Any]:
        games = self._games
        info: dict[str, Array] = {"action_mask": games.masks, "seat": games.seats, "opponent": games.drawn}
        info |= {} if illegal is None else {"illegal": illegal}
        return _marked({name: values.copy() for name, values in info.items()}, present)


def _marked(info: dict[str, Any], present: Array) -> dict[str, Any]:
    """Gymnasium pairs each key with one that says which environments it holds for."""
    return info | {f"_{name}": present.copy() for name in info}
