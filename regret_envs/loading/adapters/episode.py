"""One episode of someone else's environment, as a state of a `ForeignGame`."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from regret_envs.errors import InputError, UnsupportedGameError
from regret_envs.game import CHANCE, TERMINAL

#: A `ForeignGame`, whose module imports this one.
ForeignGame: TypeAlias = Any

#: An episode opens with chance moves that draw the bytes of the environment's seed. So whoever seeds a
#: match or a learner seeds the environment too.
_SEED_BYTES = 4
_MOST_DEPARTURES = 100
MASK = "action_mask"


class Episode:
    """One episode. It borrows an environment once its seed is drawn, and gives it back when dropped."""

    def __init__(self, game: ForeignGame, history: tuple[int, ...] = ()) -> None:
        self._game = game
        self._environment: Any = None
        #: This step's observations, and the last ones of seats that have left.
        self._views: dict[int, Any] = {}
        self._final: dict[int, Any] = {}
        self.player, self.mask, self.history = CHANCE, np.zeros(0, bool), list[int]()
        for action in history:
            self.step(action)

    def __del__(self) -> None:
        # Making an environment costs far more than resetting one.
        if self._environment is not None:
            self._game._idle.append(self._environment)

    def __reduce__(self) -> tuple[Any, ...]:
        # Most environments forget the episode in hand when they are copied, so it is played again.
        return Episode, (self._game, tuple(self.history))

    def view(self, seat: int) -> Any:
        agent = self._game._seats[seat].agent
        if self._environment is None or agent not in self._environment.agents:
            return self._final.get(seat)
        if seat not in self._views:
            self._views[seat] = self._environment.observe(agent)
        return self._views[seat]

    def step(self, action: int) -> list[float]:
        seats, rewards = self._game._seats, [0.0] * self._game.num_players
        self.history.append(action)
        if len(self.history) < _SEED_BYTES:
            return rewards
        if self.player == CHANCE:
            self._environment = self._game._borrow()
            self._environment.reset(seed=int.from_bytes(bytes(self.history), "little") >> 1)
        else:
            self._environment.step(action + int(seats[self.player].actions.start))
            paid = self._environment.rewards
            rewards = [float(paid.get(seat.agent, 0)) for seat in seats]
            if not math.isfinite(sum(rewards)):
                raise InputError(f"{self._game} paid {dict(paid)}, and rewards must be finite.")
        self._find_next_mover()
        return rewards

    def _find_next_mover(self) -> None:
        """Let the agents that are done leave, and find the next to move."""
        game, environment = self._game, self._environment
        self._views, self.player, self.mask = {}, TERMINAL, np.zeros(0, bool)
        departures = 0
        # A wrapper may start another episode when the last agent has left, so they all take their last step.
        while environment.agents:
            agent = environment.agent_selection
            seat = game._seat_of[agent]
            if not (environment.terminations[agent] or environment.truncations[agent]):
                break
            if (departures := departures + 1) > _MOST_DEPARTURES * game.num_players:
                return  # this environment does not remove its agents
            self._final[seat] = copy.deepcopy(environment.observe(agent))
            try:
                environment.step(None)
            except LookupError:
                # Some environments look for the next agent even when the last has left.
                if environment.agents:
                    raise
        else:
            return
        seen, count = self.view(seat), int(game._seats[seat].actions.n)
        mask = (
            seen[MASK] if isinstance(seen, Mapping) and MASK in seen else environment.infos[agent].get(MASK)
        )
        self.player, self.mask = seat, np.ones(count, bool) if mask is None else np.asarray(mask) != 0
        if self.mask.shape != (count,) or not self.mask.any():
            raise UnsupportedGameError(
                f"In {game}, {agent} needs a mask of {count} with a legal action: {mask}."
            )
