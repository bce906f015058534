"""A security game on a grid: a ranger patrols, and a poacher picks a route and a target."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from regret_envs.engines.playout import batch_rows, play, policy_mover, random_deals
from regret_envs.errors import check_int
from regret_envs.games import patrol_pictures, patrol_rules
from regret_envs.games.base import KernelGame, Kernels
from regret_envs.games.patrol_rules import (
    ATTACKER,
    BLOCK,
    CATCH,
    CELL,
    CELLS,
    DEFENDER,
    MAX_VALUE,
    OUTSIDE,
    RAID,
    RECORD,
    RECORDS,
    STEP,
)
from regret_envs.policy import Policy, seat_players
from regret_envs.util.jit import Array
from regret_envs.util.keys import mix_array

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Patrol(KernelGame):
    """Patrol: on a grid, a defender guards valued targets against an attacker that it sees only when near."""

    name = "patrol"
    num_players = 2
    action_names = ("stay", "north", "east", "south", "west", "raid")
    observation_range = (-1.0, 1.0)
    payoff_sum = 0.0
    simultaneous = True
    render_modes = ("ansi", "human", "rgb_array")
    kernels = Kernels(patrol_rules.legal, None, patrol_rules.apply, patrol_rules.observe)

    def __init__(
        self, size: int = 5, horizon: int = 5, sight: int = 1, targets: int | None = None, seed: int = 0
    ) -> None:
        size, horizon = check_int("size", size, 2, 100), check_int("horizon", horizon, 3, 1000)
        sight, seed = check_int("sight", sight, 0, 200), check_int("seed", seed, 0, 2**63 - 1)
        targets = size if targets is None else check_int("targets", targets, 1, size * size - 1)
        options = {"size": size, "horizon": horizon, "sight": sight, "targets": targets, "seed": seed}
        self.identify(options, targets=size)
        self.observation_size = self.check_size(4 + horizon + 2 * size * size + (horizon + 1) * BLOCK)
        # Hashed, since numpy's generators may change their streams and the map may not.
        centre = size // 2 * (size + 1)
        draws = mix_array(mix_array(np.array([seed], np.uint64)) + np.arange(size * size, dtype=np.uint64))
        chosen = [cell for cell in np.argsort(draws) if cell != centre][:targets]
        values = np.zeros(size * size, np.int64)
        values[chosen] = 1 + draws[chosen] % MAX_VALUE
        self._values = values.reshape(size, size)
        most = float(max(CATCH, values.max()))
        self.payoff_range = (-most, most)
        self.rules = (size, horizon, sight, values)
        self.start = np.zeros(RECORDS + 2 * horizon * RECORD, np.int32)
        self.start[CELLS + DEFENDER], self.start[CELLS + ATTACKER] = centre, OUTSIDE

    @property
    def values(self) -> Array:
        """What each cell is worth to the attacker, as [row, column]; zero where there is no target."""
        return self._values.copy()

    def coverage(self, players: Policy | Sequence[Policy], episodes: int = 20_000, *, seed: int = 0) -> Array:
        """Where the seats go.

        Args:
            players: One fixed agent for both seats, or one for each.
            episodes: How many to sample.
            seed: Fixes the sample.

        Returns:
            By seat, row and column, the share of episodes in which the seat stands on the cell after some
            step.
        """
        seated = seat_players(self, players, fixed_for="Coverage")
        episodes = check_int("episodes", episodes, 1)
        rng = np.random.default_rng(check_int("seed", seed, 0))
        counts = np.zeros((2, self._values.size))
        for start in range(0, episodes, batch_rows(self)):
            states = self.initial_batch(min(batch_rows(self), episodes - start))
            visited = np.zeros((len(states), *counts.shape), bool)
            play(self, states, policy_mover(self, seated, rng), random_deals(rng))
            cells = states[:, RECORDS:].reshape(len(states), -1, 2, RECORD)[..., CELL]
            episode, step = np.nonzero(np.arange(cells.shape[1]) < states[:, STEP, None])
            for seat in range(2):
                visited[episode, seat, cells[episode, step, seat]] = True
            counts += visited.sum(axis=0)
        return counts.reshape(2, *self._values.shape) / episodes

    def plot_coverage(
        self, players: Policy | Sequence[Policy], episodes: int = 20_000, *, seed: int = 0
    ) -> Figure:
        """Draw `coverage` as two heat maps.

        Args:
            players: One fixed agent for both seats, or one for each.
            episodes: How many to sample.
            seed: Fixes the sample.

        Returns:
            A matplotlib figure.
        """
        return patrol_pictures.heat_maps(self._values, self.coverage(players, episodes, seed=seed), str(self))

    def action_name(self, state: Any, action: int) -> str:
        entering = state[0] == ATTACKER and state[STEP] == 0 and action < RAID
        return f"enter {self.action_names[action]}" if entering else self.action_names[action]

    def _observation_parts(self) -> dict[str, int]:
        size, horizon = self.rules[:2]
        now = {"seat": 2, "step": horizon + 1, "cell": size * size, "last_seen": size * size, "cell_value": 1}
        return now | {"latest_step": BLOCK, "steps": horizon * BLOCK}

    def information_state(self, state: Any, seat: int) -> str:
        parts = []
        for step, (action, cell, sighting, tracks) in enumerate(self._records(state, seat).tolist()):
            if action:
                text = ("enter " if seat == ATTACKER and not step else "") + self.action_names[action - 1]
                text += f" to {self._cell_name(cell)}" if step < state[STEP] else ""
                text += f", saw the other at {self._cell_name(sighting - 1)}" if sighting else ""
                parts.append(text + (f", found tracks of age {tracks}" if tracks else ""))
        return f"{('defender', 'attacker')[seat]}: {'; '.join(parts) or 'no moves yet'}"

    def render(self, state: Any) -> str:
        marks = [str(value or ".") for value in self._values.flat]
        for seat, letter in enumerate("DA"):
            if (cell := state[CELLS + seat]) != OUTSIDE:
                marks[cell] = "X" if marks[cell] == "D" else letter
        grid = "\n".join(" ".join(row) for row in np.reshape(marks, self._values.shape))
        return f"step {state[STEP]} of {self.rules[1]}\n{grid}"

    def draw(self, state: Any) -> Array:
        trails = [self._records(state, seat)[: state[STEP], CELL].tolist() for seat in range(2)]
        trails[DEFENDER].insert(0, int(self.start[CELLS + DEFENDER]))
        return patrol_pictures.board(self._values, trails)

    def _records(self, state: Array, seat: int) -> Array:
        return state[RECORDS:].reshape(-1, 2, RECORD)[:, seat]

    def _cell_name(self, cell: int) -> str:
        return "({},{})".format(*divmod(cell, len(self._values)))
