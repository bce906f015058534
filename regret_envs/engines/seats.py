"""Agents in the seats of a playout. This is the one place that tells an adaptive agent what happened."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from regret_envs.engines.playout import sample
from regret_envs.game import Game
from regret_envs.policy import ask, ask_observed, is_adaptive
from regret_envs.util.jit import Array


class Seat:
    """One seat of a playout, with the agent that plays it.

    An adaptive agent's `observe` is called before each of its moves and when its episode ends, with the
    reward that it has had since the last call. The agents are used as they are given, so copy them first.

    Args:
        game: The rules.
        seat: Which seat this is.
        agents: One fixed policy, which plays every row, or one adaptive agent for each row of the playout.
        rng: The generator from which the seat's moves are drawn.
    """

    def __init__(self, game: Game, seat: int, agents: Sequence[Any], rng: np.random.Generator) -> None:
        self.game, self.seat, self.rng = game, seat, rng
        self.adaptive = is_adaptive(agents[0])
        self._agents = agents
        #: For each row, how much of its return the agent has been told about.
        self._reported = np.zeros(len(agents))

    def probs(self, states: Array, rows: Array, returns: Array) -> Array:
        """The checked action probabilities in `states`, which are the given rows of the playout."""
        if not self.adaptive:
            return ask(self.game, self._agents[0], states)
        masks = self.game.legal_mask(states)
        tensors, probs = self._report(states, masks, rows, returns, done=False), np.empty(masks.shape)
        for place, row in enumerate(rows.tolist()):
            one = slice(place, place + 1)
            probs[one] = ask_observed(self.game, self._agents[row], tensors[one], masks[one], states[one])
        return probs

    def finish(self, states: Array, returns: Array) -> None:
        """End the episode in every row, even one that was cut short. The seat can then play another."""
        if self.adaptive:
            masks = np.zeros((len(states), self.game.num_actions), np.int8)
            self._report(states, masks, np.arange(len(states)), returns, done=True)
            self._reported[:] = 0

    def _report(self, states: Array, masks: Array, rows: Array, returns: Array, *, done: bool) -> Array:
        """Call `observe`, and return the tensors. The agents get copies, which they may keep or change."""
        tensors = self.game.observe(states, np.full(len(rows), self.seat, np.int32))
        totals = returns[rows, self.seat]
        rewards = (totals - self._reported[rows]).tolist()
        self._reported[rows] = totals
        for row, tensor, mask, reward in zip(
            rows.tolist(), tensors.copy(), masks.copy(), rewards, strict=True
        ):
            self._agents[row].observe({"observation": tensor, "action_mask": mask}, reward, done)
        return tensors


class Table:
    """The seats of a playout. Pass `move` to `play`, and call `finish` when the episodes are over.

    A seat that the playout never moves, because of its `until`, may be left out.
    """

    def __init__(self, seats: Sequence[Seat]) -> None:
        self.seats = seats

    def move(self, states: Array, seats: Array, rows: Array, returns: Array) -> Array:
        """Draw an action for each state, as a `Mover` does."""
        actions = np.empty(len(rows), np.int32)
        for seat in self.seats:
            own = (seats == seat.seat).nonzero()[0]
            if len(own) == len(rows):
                return sample(seat.probs(states, rows, returns), seat.rng.random(len(own)))
            if len(own):
                probs = seat.probs(states.take(own, axis=0), rows[own], returns)
                actions[own] = sample(probs, seat.rng.random(len(own)))
        return actions

    def finish(self, states: Array, returns: Array) -> None:
        """Tell the adaptive agents that the episodes are over."""
        for seat in self.seats:
            seat.finish(states, returns)
