"""PSRO's meta-solver: an equilibrium of the game in which each seat picks a member of the population."""

from __future__ import annotations

import numpy as np
from scipy import optimize

from regret_envs.util.jit import Array

#: Regret matching runs for this many rounds, or fewer if they would read more payoffs than `_MOST_READS`.
_ROUNDS, _MOST_READS = 3000, 200_000_000


def nash_mixture(table: Array, *, constant_sum: bool) -> Array:
    """[seats, members], from payoffs of shape (members, ..., members, seats).

    For two seats with a constant sum it is a Nash equilibrium. Otherwise it is the average of regret matching
    plus, which need not be one.
    """
    # The solvers' tolerances are absolute, so a seat's payoffs that are all on one side of 0 are moved to it.
    entries = table.reshape(-1, table.shape[-1])
    table = table - np.clip(0, entries.min(axis=0), entries.max(axis=0))
    table = table / (np.abs(table).max() or 1.0)
    if constant_sum and table.shape[-1] == 2:
        return _minimax(table[..., 0])
    return _regret_matching(table)


def _minimax(payoffs: Array) -> Array:
    """One linear program for the rows' mixture. Its dual values are the columns'."""
    size = len(payoffs)
    value = np.eye(1, size + 1, size)
    guarantees = np.column_stack((-payoffs.T, np.ones(size)))
    problem = (-value[0], guarantees, np.zeros(size), 1 - value, [1], [(0, None)] * size + [(None, None)])
    found = optimize.linprog(*problem, options={"presolve": False})
    if not found.success:
        found = optimize.linprog(*problem, method="highs-ipm")
    weights = np.array([found.x[:size], -found.ineqlin.marginals]).clip(0)
    mixture: Array = weights / weights.sum(axis=1, keepdims=True)
    return mixture


def _regret_matching(table: Array) -> Array:
    seats, size = table.shape[-1], len(table)
    own_first = [np.ascontiguousarray(np.moveaxis(table[..., seat], seat, 0)) for seat in range(seats)]
    current = np.full((seats, size), 1 / size)
    regrets, total = np.zeros((2, seats, size))
    for step in range(1, 1 + max(50, min(_ROUNDS // seats, _MOST_READS // table.size))):
        for seat, values in enumerate(own_first):
            for other in reversed(range(seats)):
                values = values if other == seat else values @ current[other]
            regrets[seat] = (regrets[seat] + values - values @ current[seat]).clip(0)
            if regrets[seat].any():
                current[seat] = regrets[seat] / regrets[seat].sum()
        total += step * current
    mixture: Array = total / total.sum(axis=1, keepdims=True)
    return mixture
