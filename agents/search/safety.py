"""Solving a subgame, and deciding whether the solution is better than the blueprint.

If each hand of the opponent may take its best response's value against the blueprint in place of entering,
an exact solution concedes no hand more than the blueprint did. But nothing asks it to concede less. So each
hand enters in a second way too, whose offer is an estimate of its worth at an equilibrium (Brown and Sandholm
2017). That pulls the solution towards one.

CFR's solution is not exact, and the pull may overshoot. So a best response checks it. Its *excess* is all
that it concedes beyond the blueprint, if the opponent brings just the hands that profit. Its *gain* is what
it takes from the hands that the opponent's blueprint brings, or from those that profit by an unknown move.
A solution is played if its excess is a small share of its gain. It can then be more exploitable than the
blueprint, by no more than its excess.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from agents.cfr.gadget import new_gadget
from agents.search.subgames import Subgame
from regret_envs.util.jit import Array

#: The weights of the second way that are tried in turn. Above the first, more makes little difference.
_PULLS = (0.3, 0.02)

#: A solution's excess may be this share of its gain, and this share of the values, which is rounding.
_RISK, _ROUNDING = 0.2, 1e-7


def solve_trusting(subgame: Subgame, seat: int, reach: Array, entering: Array, iterations: int) -> Any:
    """Unsafe re-solving, which trusts that the opponent has kept to the blueprint."""
    entering = entering / entering.max() if entering.any() else np.ones(len(entering))
    return subgame.solve(reach, new_gadget(1 - seat, [], [], entering), iterations)


def solve_nested(subgame: Subgame, seat: int, reach: Array, known: Array | None, iterations: int) -> Any:
    """Re-solving after a move that the solution above lacks, so that there is no strategy to fall back on."""
    offers = subgame.values(1 - seat, subgame.blueprint, reach, best=False) if known is None else known
    return subgame.solve(reach, new_gadget(1 - seat, [offers], [1.0], np.ones(len(offers))), iterations)


def solve_safely(
    subgame: Subgame, seat: int, reach: Array, entering: Array, known: Array | None, iterations: int
) -> Any:
    """A strategy that is better than the blueprint, or None if none is found.

    Args:
        subgame: What to solve.
        seat: Whose strategy it is.
        reach: That seat's range.
        entering: The opponent's range, if it has kept to the blueprint.
        known: If the opponent has just made an unknown move, what each hand could have had by a known one.
        iterations: Of CFR.
    """
    other, shares = 1 - seat, subgame.shares(1 - seat)
    before = subgame.values(other, subgame.blueprint, reach, best=True)
    estimates = subgame.values(other, subgame.blueprint, reach, best=False) if known is None else known
    bounds = np.maximum(before, estimates)
    rounding = _ROUNDING * (shares @ np.abs(bounds))
    for pull in _PULLS:
        gadget = new_gadget(other, [bounds, estimates], [1.0, pull], np.ones(len(bounds)))
        after = subgame.values(other, strategy := subgame.solve(reach, gadget, iterations), reach, best=True)
        taken = before - after if known is None else bounds - np.maximum(after, known)
        if shares @ taken <= 0:
            return None
        gain = shares @ (taken * entering if known is None else taken)
        if shares @ np.maximum(after - bounds, 0) <= _RISK * max(gain, 0) + rounding:
            return strategy
    return None
