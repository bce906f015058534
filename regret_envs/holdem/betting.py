"""What abstraction, translation and search ask about hold'em's betting."""

from __future__ import annotations

from typing import Any

import numpy as np

from regret_envs.abstraction.actions import with_sizes
from regret_envs.abstraction.betting import Betting, betting_by
from regret_envs.abstraction.sizes import as_written
from regret_envs.game import Game
from regret_envs.holdem.game import HoldemGame
from regret_envs.holdem.layout import (
    BLANK,
    BOARD_SIZE,
    BOARD_SIZES,
    HIGHEST,
    LARGEST_RAISE,
    LIMIT,
    PLAYER,
    RAISE,
    ROUND,
    ROUND_NAMES,
)
from regret_envs.holdem.no_limit import SIZE_OPTIONS, Holdem
from regret_envs.holdem.observation import cards_in
from regret_envs.util.jit import Array


@betting_by.of(HoldemGame)
class HoldemBetting(Betting):
    """The hold'em games."""

    rules: HoldemGame
    blank, board_sizes, round_names = BLANK, BOARD_SIZES, ROUND_NAMES

    def __init__(self, rules: HoldemGame, game: Game) -> None:
        super().__init__(rules, game)
        kept = {name: value for name, value in rules.definition.items() if name not in SIZE_OPTIONS}
        self.apart_from_sizes = rules.name, kept
        self.columns = slice(rules.observation_layout["seat"].start, rules.observation_size)

    def moves_in(self, tensor: Array) -> tuple[int, ...]:
        return self.rules.hand(self.rules.states_from(tensor[None])[0]).actions

    def cards_in(self, tensors: Array) -> Array:
        return cards_in(tensors, self.rules.rules)

    def put_cards(self, states: Array, cards: Array) -> None:
        self.rules.holes(states)[np.arange(len(states)), states[:, PLAYER]] = cards[:, 5:]
        self.rules.boards(states)[:] = np.where(np.arange(5) < states[:, BOARD_SIZE, None], cards[:, :5], -1)

    def pots(self, states: Array) -> Array:
        owed = np.minimum(self._behind(states), self._left(states))
        return self.rules.pots(states) + owed

    def raises(self, states: Array, actions: Array) -> Array:
        return self.rules.raise_amounts(states, actions) - states[:, HIGHEST]

    def rounds(self, states: Array) -> Array:
        return states[:, ROUND]

    def line(self, state: Array) -> str:
        return self.rules.hand(state).line

    def span(self, state: Array) -> tuple[int, int]:
        if self.rules.rules.betting == LIMIT:
            return (int(self.raises(state[None], np.array([RAISE], np.int32))[0]),) * 2
        most = max(int((self._left(state[None]) - self._behind(state[None]))[0]), 0)
        return min(max(int(state[LARGEST_RAISE]), self.rules.big_blind), most), most

    def is_all_in(self, state: Array, chips: Array) -> Array:
        all_in: Array = chips == self._left(state[None]) - self._behind(state[None])
        return all_in

    def _behind(self, states: Array) -> Array:
        own = self.rules.bets(states)[np.arange(len(states)), states[:, PLAYER]]
        return states[:, HIGHEST] - own

    def _left(self, states: Array) -> Array:
        left: Array = self.rules.rules.stacks - self.rules.spent(states)
        return left[np.arange(len(states)), states[:, PLAYER]]


@with_sizes.of(Holdem)
def _(game: Holdem, sizes: Any, raise_sizes: Any) -> Game:
    """Going all-in stays as it is."""
    small = Holdem(**game.definition | {"bets": as_written(sizes), "raise_sizes": as_written(raise_sizes)})
    small.max_bytes, small.max_nodes = game.max_bytes, game.max_nodes
    return small
