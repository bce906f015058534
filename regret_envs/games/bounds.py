"""A trial run of a user's kernels, which check no bounds, against the sizes that their game declares."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.typing as npt

from regret_envs.errors import BrokenRuleError
from regret_envs.game import CHANCE, TERMINAL
from regret_envs.util.jit import Array

_EPISODES, _MOVES, _MARGIN = 32, 2000, 1024


def trial_run(game: Any) -> None:
    """Play some episodes of a `KernelGame` in arrays with margins, and refuse it if it writes on one."""
    kernels, rules, rng, moves = game.kernels, game.rules, np.random.default_rng(0), 0

    def run(kernel: Any, declared: str, dtype: npt.DTypeLike, *arguments: Array) -> Array:
        memory, out = _with_margins(getattr(game, declared), dtype)
        kernel(row, *arguments, rules, out)
        for name, whole, used in ((declared, memory, out), ("the length of start", row_memory, row)):
            if np.count_nonzero(whole) > np.count_nonzero(used):
                raise BrokenRuleError(
                    f"A kernel of {game} writes past {name}, which is {used.size}. Raise it."
                )
        return out.ravel()

    for _ in range(_EPISODES):
        row_memory, row = _with_margins(len(game.start), game.start.dtype)
        row[0] = game.start
        while (player := int(row[0, 0])) != TERMINAL and moves < _MOVES:
            if not CHANCE <= player < game.num_players:
                raise BrokenRuleError(
                    f"{game} declares num_players = {game.num_players}, but player {player} moves."
                )
            if player != CHANCE:
                options = run(kernels.legal, "num_actions", np.int8)
            else:
                options = (
                    run(kernels.chance, "num_chance_outcomes", np.float64) if kernels.chance else np.empty(0)
                )
            if not len(actions := np.flatnonzero(options > 0)):
                break  # other checks name this fault, with its history
            run(kernels.apply, "num_players", np.float64, rng.choice(actions, 1).astype(np.int32))
            for seat in range(game.num_players):
                run(kernels.observe, "observation_size", np.float32, np.array([seat], np.int32))
            moves += 1


def _with_margins(size: int, dtype: npt.DTypeLike) -> tuple[Array, Array]:
    """A block of zeros, and a batch of one row in its middle."""
    memory = np.zeros(3 * size + 2 * _MARGIN, dtype)
    return memory, memory[size + _MARGIN :][:size].reshape(1, size)
