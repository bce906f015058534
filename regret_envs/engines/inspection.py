"""What an exact engine shows of a strategy profile: its information sets, reaches, values and beliefs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from regret_envs.util.jit import Array

#: The most rows in a table. Each costs some microseconds for its text.
MAX_ROWS = 1_000_000


class Infosets(NamedTuple):
    """Some information sets, in the order in which they are shown."""

    #: The engine's own numbers for them.
    ids: Array
    seats: Array
    #: One of the states in each.
    states: Array

    def select(self, which: Array) -> Infosets:
        """Those that a mask or an array of places picks."""
        return Infosets(self.ids[which], self.seats[which], self.states[which])


class Reaches(NamedTuple):
    """One entry for each information set. Sums run over the histories in the set."""

    #: The product of the seat's own probabilities on the way there.
    own: Array
    #: The counterfactual reach: the sum of the products of chance's and the other seats' probabilities.
    others: Array
    #: The sum of the seat's rewards so far, with each history weighted as in `others`.
    past_rewards: Array


class Actions(NamedTuple):
    """One entry for each legal action, grouped by information set."""

    #: The place of the action's information set among those that were asked about.
    places: Array
    actions: Array
    probs: Array
    #: The seat's return for the whole episode after this action, with histories weighted as in `Reaches`.
    counterfactual_values: Array


class Inspection(Protocol):
    """A game with a fixed policy in every seat."""

    def infosets(self) -> Infosets:
        """The information sets that were asked for, seat by seat and in order of play."""

    def count_actions(self, infosets: Infosets) -> int:
        """How many legal actions these information sets have in all."""

    def reaches(self, infosets: Infosets) -> Reaches:
        """How likely play is to arrive at each of these information sets."""

    def actions(self, infosets: Infosets) -> Actions:
        """The probability and the worth of each action at these information sets."""

    def histories(self, infosets: Infosets) -> Iterator[tuple[Array, Array]]:
        """Batches of their states whose counterfactual reach is positive, with that reach."""
