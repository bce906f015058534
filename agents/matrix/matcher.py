"""Regret matching (Hart and Mas-Colell 2000) as a bare learner, for other people's loops."""

from __future__ import annotations

from typing import Any

import numpy as np

from agents.core.rules import RULES, make_rule
from agents.matrix import kernel
from agents.matrix.kernel import AVERAGE, REGRETS, STRATEGY
from regret_envs.errors import InputError, InputTypeError, check_choice, check_int
from regret_envs.games.tables import MAX_PAYOFF
from regret_envs.util.jit import Array

#: The usual names of the rules, outside CFR.
FORMS = {"plain": "cfr", "plus": "cfr+", "discounted": "dcfr", "predictive": "pcfr+"}

MAX_ACTIONS = 10_000_000


class RegretMatcher:
    """Keeps what each action would have gained, and mixes in proportion to the sums that are positive.

    Args:
        num_actions: How many actions there are.
        variant: "plain", "plus", "discounted" or "predictive", or the name of any variant of CFR.
        alpha: Replaces the variant's discount of positive regret.
        beta: Replaces its discount of negative regret.
        gamma: Replaces its discount of the average strategy.

    Example:
        >>> import agents
        >>> matcher = agents.RegretMatcher(3)
        >>> matcher.update([0, 1, -1])
        >>> matcher.strategy.tolist()
        [0.0, 1.0, 0.0]
    """

    def __init__(
        self,
        num_actions: int,
        *,
        variant: str = "plain",
        alpha: float | None = None,
        beta: float | None = None,
        gamma: float | None = None,
    ) -> None:
        self.num_actions = check_int("num_actions", num_actions, 1, MAX_ACTIONS)
        self.variant = check_choice("variant", variant, [*FORMS, *RULES])
        self._rule = make_rule(FORMS.get(variant, variant), alpha, beta, gamma)
        self.reset()

    def reset(self) -> None:
        """Forget every update."""
        self.updates = 0
        self._state = np.zeros((3, self.num_actions))
        self._state[STRATEGY] = 1 / self.num_actions

    def update(self, utilities: Any, played: int | None = None) -> None:
        """Learn from what each action would have earned.

        Args:
            utilities: One number for each action.
            played: The action against which to measure regret. By default it is measured against what
                `strategy` earns on average.

        Raises:
            RegretError: If the utilities are not that many finite numbers.
        """
        try:
            values = np.asarray(utilities)
            if values.dtype.kind not in "biufO":
                raise TypeError
            values = np.array(values, np.float64)
        except (TypeError, ValueError, OverflowError):
            raise InputTypeError(
                f"Utilities must be {self.num_actions} numbers, not {utilities!r}."
            ) from None
        if values.shape != (self.num_actions,):
            raise InputError(
                f"Give one utility for each of the {self.num_actions} actions. These have shape "
                f"{values.shape}."
            )
        if not np.abs(values).max() <= MAX_PAYOFF:
            raise InputError(f"Utilities must be finite, and within ±{MAX_PAYOFF:g}. These are {values}.")
        action = -1 if played is None else check_int("played", played, 0, self.num_actions - 1)
        self.updates += 1
        kernel.update(self._rule, self.updates, self._state, values, action)

    @property
    def regrets(self) -> Array:
        """Each action's cumulative regret, after any floor and discounts of the variant."""
        return np.array(self._state[REGRETS])

    @property
    def strategy(self) -> Array:
        """The mix to play next."""
        return np.array(self._state[STRATEGY])

    @property
    def average_strategy(self) -> Array:
        """The mean of the mixes so far, which is what converges. Only the plain form weighs them equally."""
        sums: Array = self._state[AVERAGE if self.updates else STRATEGY]
        return sums / float(sums.sum())

    def __repr__(self) -> str:
        return (
            f"<RegretMatcher of {self.num_actions} actions, {self.variant}, after {self.updates:,} updates>"
        )
