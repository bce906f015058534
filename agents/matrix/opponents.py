"""Opponents worth beating in a matrix game. Each learns from the rounds that it is told of."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from agents.core.agent import Agent, Saveable
from agents.core.storage import checked_array
from agents.matrix.rounds import MixAgent, best_moves, by_seat, matrix_of, padded, payoffs_against, read_round
from regret_envs.errors import InputError, InputTypeError, check_choice, check_int
from regret_envs.games.matrix import MatrixGame
from regret_envs.loading.spec import GameLike
from regret_envs.policy import plays_like
from regret_envs.util.jit import Array


class _Replier(Saveable, ABC):
    """Answers the last round: the one in its observation, or else the one that ended the last episode."""

    adaptive = True
    game: MatrixGame

    def __init__(self, game: GameLike) -> None:
        self.game = matrix_of(game, self)
        self._last: list[tuple[int, ...] | None] = [None] * self.game.num_players

    @abstractmethod
    def _reply(self, seat: int, moves: tuple[int, ...] | None) -> Array:
        """The mix that follows a round, or that opens play."""

    def batch_probs(self, tensors: Array, masks: Array) -> Array:
        seen = zip(self.game.seats_in(tensors).tolist(), map(self.game.last_round, tensors), strict=True)
        return padded(self.game, [self._reply(seat, moves or self._last[seat]) for seat, moves in seen])

    def observe(self, observation: Any, reward: float, done: bool) -> None:
        seat, moves = read_round(self.game, observation)
        if self.adaptive and moves is not None:
            self._last[seat] = moves

    def reset(self) -> None:
        if self.adaptive:
            self._last = [None] * self.game.num_players

    def state_dict(self) -> dict[str, Any]:
        return {"adaptive": self.adaptive, "last": list(self._last)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.adaptive, self._last = bool(state["adaptive"]), [None] * self.game.num_players
        for seat, moves in enumerate(state["last"]):
            if moves is not None:
                counts = zip(moves, self.game.payoffs.shape[1:], strict=True)
                self._last[seat] = tuple(check_int("move", move, 0, count - 1) for move, count in counts)


class CycleAgent(_Replier):
    """Plays some moves in turn, and then starts again.

    Args:
        game: A matrix game, or its spec.
        moves: Their names or numbers, each at most once. By default, all of a seat's moves.
    """

    def __init__(self, game: GameLike, moves: Sequence[int | str] | None = None) -> None:
        super().__init__(game)
        if not (moves is None or isinstance(moves, list | tuple | range | np.ndarray)):
            raise InputTypeError(f"moves must be a list of names or numbers, not {moves!r}.")
        self._moves = (
            None if moves is None else [m if isinstance(m, str) else check_int("A move", m, 0) for m in moves]
        )
        self._orders = [self._order(names) for names in self.game.move_names]

    def _order(self, names: tuple[str, ...]) -> list[int]:
        order = [
            names.index(check_choice("move", move, names))
            if isinstance(move, str)
            else check_int("A move", move, 0, len(names) - 1)
            for move in (range(len(names)) if self._moves is None else self._moves)
        ]
        if not order or len(set(order)) < len(order):
            raise InputError(f"A cycle needs at least one move, and none twice. This is {self._moves}.")
        return order

    def _reply(self, seat: int, moves: tuple[int, ...] | None) -> Array:
        order, mix = self._orders[seat], np.zeros(self.game.num_actions)
        place = order.index(moves[seat]) + 1 if moves and moves[seat] in order else 0
        mix[order[place % len(order)]] = 1
        return mix

    def saved_options(self) -> dict[str, Any]:
        return {"moves": self._moves}


class BeatLastAgent(_Replier):
    """Plays what would have been best in the last round, and opens at random.

    Args:
        game: A matrix game, or its spec.
    """

    def _reply(self, seat: int, moves: tuple[int, ...] | None) -> Array:
        count = len(self.game.move_names[seat])
        return best_moves(np.zeros(count) if moves is None else payoffs_against(self.game, seat, moves))


class FictitiousPlayAgent(Saveable):
    """Plays what would have been best over all rounds so far (Brown 1951). It draws among equals.

    Args:
        game: A matrix game, or its spec.
    """

    adaptive = True
    game: MatrixGame

    def __init__(self, game: GameLike) -> None:
        self.game = matrix_of(game, self)
        self._clear()

    def reset(self) -> None:
        if self.adaptive:
            self._clear()

    def _clear(self) -> None:
        #: For each seat and move: what it would have earned, and how often it was played.
        self._earned, self._played = np.zeros((2, self.game.num_players, self.game.num_actions))

    def batch_probs(self, tensors: Array, masks: Array) -> Array:
        return by_seat(self.game, tensors, self._reply)

    def observe(self, observation: Any, reward: float, done: bool) -> None:
        seat, moves = read_round(self.game, observation)
        if self.adaptive and moves is not None:
            payoffs = payoffs_against(self.game, seat, moves)
            self._earned[seat, : len(payoffs)] += payoffs
            self._played[seat, moves[seat]] += 1

    def freeze(self) -> Agent:
        """How often each seat has played each move, as a fixed policy.

        Returns:
            An agent whose `mixes` are those shares. A subclass that plays otherwise gets a copy of itself.
        """
        if not plays_like(self, FictitiousPlayAgent):
            return super().freeze()
        mixes = [row / row.sum() if row.any() else self._reply(seat) for seat, row in enumerate(self._played)]
        return MixAgent(self.game, mixes)

    def _reply(self, seat: int) -> Array:
        return best_moves(self._earned[seat, : len(self.game.move_names[seat])])

    def state_dict(self) -> dict[str, Any]:
        return {"earned": self._earned, "played": self._played}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._earned = checked_array(state, "earned", np.float64, *self._earned.shape)
        self._played = checked_array(state, "played", np.float64, *self._played.shape)
