"""The re-solving gadget (Burch et al. 2014), by which the opponent chooses its range in a subgame.

The opponent may decline to enter with a hand, and take a fixed value instead. A hand may enter in several
*ways*, each with its own offer and weight. `agents.search.safety` chooses those.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regret_envs.util.jit import Array, inline


class Gadget(NamedTuple):
    """Every array has a column for each hand of the opponent, or whatever else it knows at the root."""

    opponent: int
    offers: Array  #: [ways, hands]: what it may take in place of entering
    weights: Array  #: [ways]
    regrets: Array  #: [ways, 2, hands]: for declining, and for entering
    entering: Array  #: [ways, hands]
    #: How often each hand enters, which the solver reads. With no ways, it never changes.
    reach: Array


def new_gadget(opponent: int, offers: Sequence[Array], weights: Sequence[float], reach: Array) -> Gadget:
    """A gadget whose hands first enter with this reach."""
    shape, regrets = (len(offers), len(reach)), np.zeros((len(offers), 2, len(reach)))
    ways = np.reshape(offers, shape), np.array(weights, np.float64)
    return Gadget(opponent, *ways, regrets, np.ones(shape), reach.copy())


@inline
def update_gadget(gadget: Gadget, values: Array) -> None:
    """One step of regret matching plus, given what each hand gets by entering."""
    _, offers, weights, regrets, entering, reach = gadget
    for hand in range(len(reach) if len(weights) else 0):
        reach[hand] = 0.0
        for way in range(len(weights)):
            gain, chance = values[hand] - offers[way, hand], entering[way, hand]
            decline = regrets[way, 0, hand] = max(regrets[way, 0, hand] - chance * gain, 0.0)
            enter = regrets[way, 1, hand] = max(regrets[way, 1, hand] + (1 - chance) * gain, 0.0)
            entering[way, hand] = enter / (decline + enter) if decline + enter > 0 else chance
            reach[hand] += weights[way] * entering[way, hand]
