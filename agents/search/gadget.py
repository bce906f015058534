"""How often the opponent brings each of its hands into a subgame, while that subgame is being solved.

In the re-solving gadget (Burch et al. 2014) the opponent may decline to enter with a hand, and take a fixed
value instead. If that is its best response's value against the blueprint, then a solution concedes no hand
more than the blueprint did. But nothing asks it to concede less, so it gains little.

So each hand enters in two ways. The second has a lower value to take instead: an estimate of what the hand is
worth at an equilibrium (Brown and Sandholm 2017), which draws the solution towards one. Where the two
conflict, the solution may pass the first values by at most the second's weight times what it gains. That
weight falls with the square root of the iterations, as the bound on CFR's own error does.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from agents.core.rules import RULES
from regret_envs.util.jit import Array, inline

#: The regret rule of every subgame.
RULE = RULES["dcfr+"]

#: The second way's weight, times the square root of the iterations. From 1 to 100 it makes little difference.
_PULL = 4.0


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


def safe_gadget(best: Array | None, estimates: Array, iterations: int) -> Gadget:
    """For safe re-solving. `best`, if known, is what each hand wins by a best response to the blueprint."""
    offers = np.array([estimates] if best is None else [np.maximum(best, estimates), estimates], np.float64)
    weights = np.array([1.0] if best is None else [1.0, min(1.0, _PULL / math.sqrt(iterations))])
    return Gadget(
        offers,
        weights,
        np.zeros((len(offers), 2, len(estimates))),
        np.ones(offers.shape),
        np.ones(len(estimates)),
    )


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
