"""The rules applied to a batch of one state, where the cost of a call outweighs that of its work."""

from __future__ import annotations

from typing import Any

import numpy as np

from regret_envs.engines.playout import dealer_of
from regret_envs.game import Game, is_built_in
from regret_envs.games.base import KernelGame, kernel_rules
from regret_envs.util.jit import Array, specialised

#: Up to this many outcomes, a loop in Python draws one sooner than a kernel can be called.
_FEW_OUTCOMES = 20

_RULES = ("initial_batch", "player", "legal_mask", "chance_probs", "apply", "observe")


def stepper_of(game: Game) -> Stepper:
    """The fastest stepper that is sure to follow a game's rules."""
    only_kernels = all(getattr(type(game), name) is getattr(KernelGame, name) for name in _RULES)
    if isinstance(game, KernelGame) and only_kernels and is_built_in(game):
        return KernelStepper(game)
    return Stepper(game)


class Stepper:
    """Steps one state of any game through the methods of `Game`. Rewards are lists, with a number a seat."""

    def __init__(self, game: Game) -> None:
        self._game, self._deal = game, dealer_of(game)
        self._action = np.zeros(1, np.int32)
        self._seats = [np.array([seat], np.int32) for seat in range(game.num_players)]

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is made afresh, since a stepper holds only working space and compiled code."""
        return stepper_of, (self._game,)

    def start(self) -> Array:
        """A new batch that holds the first state."""
        return self._game.initial_batch(1)

    def player(self, batch: Array) -> int:
        """The seat to move, or `CHANCE` or `TERMINAL`."""
        player: int = self._game.player(batch).item()
        return player

    def mask(self, batch: Array) -> Array:
        """The legal actions. The next call may overwrite the array."""
        mask: Array = self._game.legal_mask(batch)[0]
        return mask

    def observe(self, batch: Array, seat: int) -> Array:
        """A seat's tensor, as a new array."""
        tensor: Array = self._game.observe(batch, self._seats[seat])[0]
        return tensor

    def apply(self, batch: Array, action: int) -> list[float]:
        """Make a legal move in place, and return what it pays."""
        self._action[0] = action
        paid: list[float] = self._game.apply(batch, self._action).tolist()[0]
        return paid

    def deal(self, batch: Array, rng: np.random.Generator) -> list[float]:
        """Move chance in place, from one draw, and return what that pays."""
        paid: list[float] = self._deal(self._game, batch, rng.random(1)).tolist()[0]
        return paid


class KernelStepper(Stepper):
    """Calls a built-in game's kernels directly, on arrays that it keeps. The results are `Stepper`'s."""

    def __init__(self, game: KernelGame) -> None:
        super().__init__(game)
        kernels, rules, start = game.kernels, kernel_rules(game), game.initial_batch(1)
        self._rules, self._start, self._tensor_shape = rules, start, (1, game.observation_size)
        self._masks, self._rewards = np.zeros((1, game.num_actions), np.int8), np.zeros((1, game.num_players))
        self._probs = np.zeros((1, game.num_chance_outcomes))
        self._mask: Array = self._masks[0]
        tensors = np.zeros(self._tensor_shape, np.float32)
        self._legal = specialised(kernels.legal, start, rules, self._masks)
        self._apply = specialised(kernels.apply, start, self._action, rules, self._rewards)
        self._observe = specialised(kernels.observe, start, self._seats[0], rules, tensors)
        self._chance = None
        if kernels.chance and game.num_chance_outcomes <= _FEW_OUTCOMES and not hasattr(game, "deal_rounds"):
            self._chance = specialised(kernels.chance, start, rules, self._probs)

    def start(self) -> Array:
        return self._start.copy()

    def player(self, batch: Array) -> int:
        player: int = batch.item(0)
        return player

    def mask(self, batch: Array) -> Array:
        self._mask.fill(0)
        self._legal(batch, self._rules, self._masks)
        return self._mask

    def observe(self, batch: Array, seat: int) -> Array:
        tensors = np.zeros(self._tensor_shape, np.float32)
        self._observe(batch, self._seats[seat], self._rules, tensors)
        tensor: Array = tensors[0]
        return tensor

    def apply(self, batch: Array, action: int) -> list[float]:
        self._action[0] = action
        self._rewards.fill(0)
        self._apply(batch, self._action, self._rules, self._rewards)
        paid: list[float] = self._rewards.tolist()[0]
        return paid

    def deal(self, batch: Array, rng: np.random.Generator) -> list[float]:
        if self._chance is None:
            return super().deal(batch, rng)
        self._probs.fill(0)
        self._chance(batch, self._rules, self._probs)
        # This is the arithmetic of `pick`, so a seed deals what it deals in a batch.
        chosen, draw = 0, rng.random()
        for outcome, probability in enumerate(self._probs.tolist()[0]):
            if probability > 0:
                chosen, draw = outcome, draw - probability
                if draw < 0:
                    break
        return self.apply(batch, chosen)
