"""How often the opponent brings each of its hands into a subgame, while that subgame is being solved.

In the re-solving gadget (Burch et al. 2014) the opponent may decline to enter with a hand, and take a fixed
value instead. If that is its best response's value against the blueprint, then a solution concedes no hand
more than the blueprint did. But nothing asks it to concede less, so it gains little.

So each hand enters in two ways. The second has a lower value to take instead: an estimate of what the hand is
worth at an equilibrium (Brown and Sandholm 2017), which draws the solution towards one. Where the two
conflict, it could draw the solution past the first values. So each solution is checked by a best response,
and one that concedes too much is solved again with less weight on the second way, and at last with none.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from agents.core.rules import RULES
from regret_envs.util.jit import Array, inline

#: The regret rule of every subgame.
RULE = RULES["dcfr+"]

#: The weights of the second way that are tried in turn. Above the first, more makes little difference.
_PULLS = (0.3, 0.02, 0.0)

T = TypeVar("T")


class Gadget(NamedTuple):
    """Every array has a column for each hand of the opponent, or whatever else it knows at the root."""

    offers: Array  #: [ways, hands]: what it may take in place of entering
    weights: Array  #: [ways]
    regrets: Array  #: [ways, 2, hands]: for declining, and for entering
    entering: Array  #: [ways, hands]
    #: How often each hand enters, which the solver reads. With no ways, it never changes.
    reach: Array


def fixed_range(reach: Array) -> Gadget:
    """For unsafe re-solving, which trusts that the opponent has kept to the blueprint."""
    size = len(reach)
    reach = reach / reach.max() if reach.any() else np.ones(size)
    return Gadget(np.zeros((0, size)), np.zeros(0), np.zeros((0, 2, size)), np.zeros((0, size)), reach)


def _gadget(offers: list[Array], weights: list[float]) -> Gadget:
    ways, hands = len(offers), len(offers[0])
    return Gadget(
        np.array(offers),
        np.array(weights),
        np.zeros((ways, 2, hands)),
        np.ones((ways, hands)),
        np.ones(hands),
    )


def solve_safely(
    solve: Callable[[Gadget], T],
    respond: Callable[[T], Array],
    best: Array | None,
    estimates: Array,
    shares: Array,
    iterations: int,
) -> T:
    """A solution that concedes no more than the blueprint, up to the solving error.

    Args:
        solve: Runs CFR with a gadget.
        respond: What each hand wins by a best response to a solution.
        best: What each wins by a best response to the blueprint. Without it there is no guarantee.
        estimates: What each is thought to be worth at an equilibrium.
        shares: What each hand's value counts for.
        iterations: Those of `solve`. An excess within that fraction of the values counts as solving error.
    """
    if best is None:
        return solve(_gadget([estimates], [1.0]))
    bounds, tried = np.maximum(best, estimates), []
    for pull in _PULLS:
        solution = solve(_gadget([bounds, estimates], [1.0, pull]))
        tried.append((shares @ np.maximum(respond(solution) - bounds, 0), solution))
        if tried[-1][0] <= shares @ np.abs(bounds) / iterations:
            return solution
    return min(tried, key=lambda pair: pair[0])[1]


@inline
def update_gadget(gadget: Gadget, values: Array) -> None:
    """One step of regret matching plus, given what each hand gets by entering."""
    offers, weights, regrets, entering, reach = gadget
    for hand in range(len(reach) if len(weights) else 0):
        reach[hand] = 0.0
        for way in range(len(weights)):
            gain, chance = values[hand] - offers[way, hand], entering[way, hand]
            decline = regrets[way, 0, hand] = max(regrets[way, 0, hand] - chance * gain, 0.0)
            enter = regrets[way, 1, hand] = max(regrets[way, 1, hand] + (1 - chance) * gain, 0.0)
            entering[way, hand] = enter / (decline + enter) if decline + enter > 0 else chance
            reach[hand] += weights[way] * entering[way, hand]
