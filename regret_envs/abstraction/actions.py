"""Games that offer only some of another game's actions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from regret_envs.abstraction.answers import Answers, Function, ask_where_moving, read_actions
from regret_envs.abstraction.betting import CALL, RAISE, PokerBetting, betting_of
from regret_envs.abstraction.wrapper import GameWrapper
from regret_envs.capability import capability
from regret_envs.errors import InputError, UnsupportedGameError
from regret_envs.game import Game
from regret_envs.games.poker import Poker
from regret_envs.games.poker_rules import BETS
from regret_envs.util.jit import Array
from regret_envs.util.keys import KeyIndex, observation_keys


@capability
def with_sizes(game: Game, sizes: Any, raise_sizes: Any) -> Game:
    """A betting game whose bets are these checked fractions of the pot."""
    raise UnsupportedGameError(
        f"sizes= is for the games with many bet sizes, holdem and poker, and not for {game}. Use actions=."
    )


@with_sizes.of(Poker)
def _(game: Poker, sizes: Any, raise_sizes: Any) -> Game:
    if isinstance(sizes, Mapping) or isinstance(raise_sizes, Mapping):
        raise InputError(f"The sizes of {game} are the same in every round, as in (0.5, 1), and not a dict.")
    return PotSizes(game, sizes, sizes if raise_sizes is None else raise_sizes)


class PotSizes(GameWrapper):
    """`poker`, with only the raises that are nearest to some fractions of the pot."""

    def __init__(self, inner: Poker, opening: Sequence[float], raising: Sequence[float]) -> None:
        super().__init__(inner)
        self._betting, self._fractions = PokerBetting(inner, inner), (opening, raising)

    def legal_mask(self, states: Array) -> Array:
        masks = self.inner.legal_mask(states)
        rows = np.flatnonzero(masks[:, RAISE])
        masks[:, RAISE:] = 0
        for facing, fractions in enumerate(self._fractions):
            some = rows[(states[rows, BETS] > 0) == facing]
            chips = np.floor(self._betting.pots(states[some])[:, None] * np.array(fractions) + 0.5)
            masks[some[:, None], CALL + np.clip(chips, 1, self.num_actions - RAISE).astype(np.intp)] = 1
        return masks


class ChosenActions(GameWrapper):
    """Any game, with the actions that a user's function keeps."""

    def __init__(self, inner: Game, function: Function | None) -> None:
        super().__init__(inner)
        self.answers, self._betting = Answers(function, np.int8, inner.num_actions), betting_of(inner)
        #: Whether this is a betting game in which the choice is known not to depend on the cards.
        self.is_public, self.num_hands, self.is_data = False, 0, False
        self._line_keys: list[int] = []

    def legal_mask(self, states: Array) -> Array:
        masks, moving = np.zeros((len(states), self.num_actions), np.int8), self.player(states) >= 0
        if moving.any():
            masks[moving] = ask_where_moving(self.inner, states, moving, self.narrow)
        return masks

    def narrow(self, tensors: Array, masks: Array) -> Array:
        """The masks that this game has for observations of the real one."""
        betting = self._betting

        def read(answer: Any, row: int) -> Array:
            mask = read_actions(self.inner, answer, masks[row])
            if betting is not None:
                self._line_keys.append(int(betting.keys(tensors[row : row + 1], masks[row : row + 1])[0]))
            return mask

        keys = (
            betting.keys(tensors, masks) if betting and self.is_public else observation_keys(tensors, masks)
        )
        rows = self.answers.find(keys, tensors, masks, read)
        narrowed = masks.copy()
        narrowed[rows >= 0] = self.answers.values.array[rows[rows >= 0]]
        return narrowed

    def finish(self) -> None:
        """Drop the function, now that it has answered for the whole game."""
        state, lines = self.answers.state_dict(), KeyIndex()
        if self._line_keys:
            line = lines.add(np.array(self._line_keys, np.uint64))
            by_line = state["values"][np.unique(line, return_index=True)[1]]
            if np.array_equal(by_line[line], state["values"]):
                self.load_state_dict({"keys": lines.keys, "values": by_line, "public": True})
                return
        self.load_state_dict(state | {"public": False})

    def state_dict(self) -> dict[str, Any]:
        return self.answers.state_dict() | {"public": self.is_public}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.answers.load_state_dict(state)
        self.is_public, self.is_data, self._line_keys = bool(state["public"]), True, []
        self.num_hands = self.inner.num_hands if self.is_public else 0
