"""What abstraction and translation must know of a game in which seats bet chips.

In all of these games action 0 folds, 1 checks or calls, and the others raise by ever larger amounts. The
betting never depends on the cards, so a line can be played with blank cards, and have real ones put in later.
"""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from regret_envs.abstraction.wrapper import GameWrapper
from regret_envs.game import CHANCE, Game, is_built_in
from regret_envs.games import poker_rules as poker
from regret_envs.games.poker import Leduc, Poker
from regret_envs.holdem import layout as holdem
from regret_envs.holdem.game import HoldemGame
from regret_envs.holdem.observation import cards_in
from regret_envs.util.jit import Array
from regret_envs.util.keys import observation_keys

FOLD, CALL, RAISE = 0, 1, 2


class Betting(ABC):
    """The betting of one game, which may offer only some of the actions of the rules that it plays by."""

    #: The columns of a tensor that no card changes.
    columns: Array | slice
    #: The chance outcome that stands for a card that is not known.
    blank: int

    def __init__(self, game: Game, rules: Any) -> None:
        self.game, self._rules = game, rules

    @abstractmethod
    def moves_in(self, tensor: Array) -> list[int]:
        """The decisions that led to one observation of the seat to move."""

    @abstractmethod
    def cards_in(self, tensors: Array) -> Array:
        """int[n, cards]: the cards that each observation shows, with -1 for those that are not dealt."""

    @abstractmethod
    def put_cards(self, states: Array, cards: Array) -> None:
        """Give the seat to move its hand from `cards_in`, and each state as much of the board as is dealt."""

    @abstractmethod
    def pots(self, states: Array) -> Array:
        """What the pot would be if the seat to move called."""

    @abstractmethod
    def raises(self, states: Array, actions: Array) -> Array:
        """By how many chips each legal action of 2 or more tops the highest bet."""

    @abstractmethod
    def rounds(self, states: Array) -> Array:
        """Each state's round of betting, from 0."""

    @abstractmethod
    def line(self, state: Array) -> str:
        """The betting so far, as text."""

    @abstractmethod
    def span(self, state: Array) -> tuple[int, int]:
        """The least and the most chips by which the seat to move could raise, if raising were open."""

    def is_all_in(self, state: Array, chips: Array) -> Array:
        """Which of these raises would take the seat's last chip."""
        return np.zeros(len(chips), np.bool_)

    def offered(self, state: Array, mask: Array) -> tuple[Array, Array]:
        """The raises that a mask has, and the chips of each."""
        actions = (RAISE + np.flatnonzero(mask[RAISE:])).astype(np.int32)
        return actions, self.raises(state[None].repeat(len(actions), axis=0), actions)

    def keys(self, tensors: Array, masks: Array) -> Array:
        """uint64[n], equal for observations that differ only in their cards."""
        return observation_keys(np.ascontiguousarray(tensors[:, self.columns]), masks)

    def start(self) -> Array:
        """The first decision, with blank cards."""
        return self._dealt(self.game.initial_batch(1))

    def after(self, state: Array, action: int) -> Array:
        """The decision or the ending that follows an action, with blanks for any new cards."""
        batch = state[None].copy()
        self.game.apply(batch, np.array([action], np.int32))
        return self._dealt(batch)

    def states_along(self, moves: Sequence[int]) -> Array:
        """The state before each move of a line and after the last, with blank cards."""
        return np.array(list(itertools.accumulate(moves, self.after, initial=self.start())))

    def _dealt(self, batch: Array) -> Array:
        while batch[0, 0] == CHANCE:
            self.game.apply(batch, np.array([self.blank], np.int32))
        state: Array = batch[0]
        return state


class PokerBetting(Betting):
    """`leduc` and `poker`. Cards are the seat's own, and then the board's."""

    blank = 0

    def __init__(self, game: Game, rules: Leduc | Poker) -> None:
        super().__init__(game, rules)
        self._players, self._ranks, _, self._rounds, _, self._sizes, _, self._units = rules.rules
        self._layout = layout = rules.observation_layout
        self.columns = np.r_[layout["seat"], layout["pot_odds"].start : rules.observation_size]

    def moves_in(self, tensor: Array) -> list[int]:
        slots = tensor[self._layout["moves"]].reshape(-1, 3)
        made = slots[slots.any(axis=1)]
        actions: list[int] = (
            np.rint(made @ [FOLD, CALL, self._sizes] + (made[:, RAISE] > 0)).astype(int).tolist()
        )
        return actions

    def cards_in(self, tensors: Array) -> Array:
        marks = tensors[:, self._players :][:, : self._ranks * self._rounds]
        marks = marks.reshape(len(tensors), self._rounds, self._ranks)
        return np.where(marks.any(axis=2), marks.argmax(axis=2), -1)

    def put_cards(self, states: Array, cards: Array) -> None:
        first = poker.STAKES + self._players
        states[np.arange(len(states)), first + states[:, 0]] = cards[:, 0]
        dealt = np.arange(1, self._rounds) <= states[:, poker.ROUND, None]
        states[:, first + self._players :][:, : self._rounds - 1] = cards[:, 1:] * dealt

    def pots(self, states: Array) -> Array:
        stakes = states[:, poker.STAKES : poker.STAKES + self._players].astype(np.int64)
        pots: Array = (
            stakes.sum(axis=1) + states[:, poker.HIGHEST] - stakes[np.arange(len(states)), states[:, 0]]
        )
        return pots

    def raises(self, states: Array, actions: Array) -> Array:
        chips: Array = (actions - CALL) * self._units[states[:, poker.ROUND]]
        return chips

    def rounds(self, states: Array) -> Array:
        return states[:, poker.ROUND]

    def span(self, state: Array) -> tuple[int, int]:
        unit = int(self._units[state[poker.ROUND]])
        return unit, unit * self._sizes

    def line(self, state: Array) -> str:
        rounds = self._rules.information_state(state, 0).split("; ")
        return " / ".join(part.partition("after ")[2] for part in rounds).strip()


class HoldemBetting(Betting):
    """The hold'em games. Cards are the board's five, and then the seat's two."""

    blank = -1

    def __init__(self, game: Game, rules: HoldemGame) -> None:
        super().__init__(game, rules)
        self.columns = slice(rules.observation_layout["seat"].start, rules.observation_size)

    def moves_in(self, tensor: Array) -> list[int]:
        return [move.action for move in self._rules.history(self._rules.states_from(tensor[None])[0])]

    def cards_in(self, tensors: Array) -> Array:
        return cards_in(tensors, self._rules.rules)

    def put_cards(self, states: Array, cards: Array) -> None:
        self._rules.holes(states)[np.arange(len(states)), states[:, holdem.PLAYER]] = cards[:, 5:]
        self._rules.boards(states)[:] = np.where(
            np.arange(5) < states[:, holdem.BOARD_SIZE, None], cards[:, :5], -1
        )

    def pots(self, states: Array) -> Array:
        owed = np.minimum(self._behind(states), self._left(states))
        pots: Array = states[:, holdem.POT] + owed
        return pots

    def raises(self, states: Array, actions: Array) -> Array:
        chips: Array = self._rules.raise_amounts(states, actions) - states[:, holdem.HIGHEST]
        return chips

    def rounds(self, states: Array) -> Array:
        return states[:, holdem.ROUND]

    def line(self, state: Array) -> str:
        return str(self._rules.line(state))

    def span(self, state: Array) -> tuple[int, int]:
        if self._rules.rules.betting == holdem.LIMIT:
            return (int(self.raises(state[None], np.array([RAISE], np.int32))[0]),) * 2
        most = max(int((self._left(state[None]) - self._behind(state[None]))[0]), 0)
        return min(max(int(state[holdem.LARGEST_RAISE]), self._rules.big_blind), most), most

    def is_all_in(self, state: Array, chips: Array) -> Array:
        all_in: Array = chips == self._left(state[None]) - self._behind(state[None])
        return all_in

    def _behind(self, states: Array) -> Array:
        own = self._rules.bets(states)[np.arange(len(states)), states[:, holdem.PLAYER]]
        behind: Array = states[:, holdem.HIGHEST] - own
        return behind

    def _left(self, states: Array) -> Array:
        left: Array = self._rules.rules.stacks - self._rules.spent(states)
        return left[np.arange(len(states)), states[:, holdem.PLAYER]]


def rules_of(game: Game) -> Game:
    """The game under all wrappers."""
    return rules_of(game.inner) if isinstance(game, GameWrapper) else game


def betting_of(game: Game) -> Betting | None:
    """A game's betting, if it plays by the rules of `leduc`, `poker` or hold'em."""
    rules = rules_of(game)
    if is_built_in(rules) and isinstance(rules, HoldemGame):
        return HoldemBetting(game, rules)
    return PokerBetting(game, rules) if is_built_in(rules) and isinstance(rules, Leduc | Poker) else None
