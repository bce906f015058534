"""The subgames of `leduc` and `poker`, which are read from the observation, however large the game is."""

from __future__ import annotations

from functools import cached_property, partial

import numpy as np

from agents.search.memory import groups_of
from agents.search.settings import Resolver
from agents.search.subgame import NODE_BYTES, CannotResolveError, Roots, Solution, Subgame, self_play_values
from regret_envs.abstraction.betting import Betting, betting_of
from regret_envs.game import CHANCE
from regret_envs.policy import ask
from regret_envs.util.jit import Array
from regret_envs.util.keys import mix_array, observation_keys


class PokerResolver(Resolver):
    """A subgame is a line of betting and the board so far. It has all the game's actions."""

    @cached_property
    def _betting(self) -> Betting:
        return betting_of(self.game)  # type: ignore[return-value]

    def fill(self, tensors: Array, masks: Array, probs: Array) -> None:
        lines, boards = self._betting.keys(tensors, masks), self._betting.cards_in(tensors)[:, 1:]
        keys, public = observation_keys(tensors, masks), lines
        for cards in boards.T:
            public = mix_array(public + cards.astype(np.uint64))
        for rows in groups_of(public):
            seat, starts = self.memory.get(int(lines[rows[0]]), partial(self._read_line, tensors[rows[0]]))
            for moves, round_, unknown in starts:
                key = (seat, moves, tuple(boards[rows[0], :round_].tolist()), unknown)
                if solution := self.memory.get(key, partial(self._solution, *key)):
                    probs[rows] = solution.rows.dense(solution.infosets.find(keys[rows]), masks.shape[1])
                    break

    def _read_line(self, tensor: Array) -> tuple[int, list[tuple[tuple[int, ...], int, bool]]]:
        """The seat to move, and each subgame's moves, its round, and whether it is off the tree."""
        moves = self._betting.moves_in(tensor)
        states = self._betting.states_along(moves)
        rounds = self._betting.rounds(states).tolist()
        seat = int(states[-1][0])
        # An unknown move that ends a round is a call or a fold, and has no size to compare with.
        return seat, [
            (
                tuple(moves[:count]),
                rounds[count],
                unknown and states[count - 1][0] != seat and rounds[count - 1] == rounds[count],
            )
            for count, unknown in self.starts(moves, rounds)
        ]

    def _solution(
        self, seat: int, moves: tuple[int, ...], board: tuple[int, ...], unknown: bool
    ) -> Solution | None:
        def solve() -> Solution | None:
            roots, settings = self._roots(moves, board), self.settings
            if not roots.reach[:, seat].any():
                return None  # The seat never comes here.
            subgame = Subgame(self.game, roots, settings.max_bytes)
            estimates = (
                self._best_known_action(seat, self._roots(moves[:-1], board))
                if unknown and settings.safe
                else None
            )
            return subgame.solve(
                seat, self.blueprint, settings.iterations, safe=settings.safe, estimates=estimates
            )

        return self.unless_refused(lambda: f"after the moves {list(moves)}", solve)

    def _roots(self, moves: tuple[int, ...], board: tuple[int, ...]) -> Roots:
        """Every pair of hands, after some moves and the public cards that came between them."""
        game, hands, cards, left = self.game, self.game.num_hands, list(board), list(moves)
        if hands**2 * NODE_BYTES > self.settings.max_bytes:
            raise CannotResolveError(f"is too large to re-solve within max_bytes={self.settings.max_bytes:,}")
        states = game.initial_batch(1)
        chances: Array = np.ones(1)
        for _ in range(2):
            deals = game.chance_probs(states)
            rows, dealt = deals.nonzero()
            states, chances = states[rows], chances[rows] * deals[rows, dealt]
            game.apply(states, dealt.astype(np.int32))
        views: Array
        reach: Array
        views, reach = np.column_stack((rows, dealt)), np.ones((len(states), 2))
        while left or states[0, 0] == CHANCE:
            if (mover := states[0, 0]) == CHANCE:
                move = cards.pop(0)
                chances = chances * game.chance_probs(states)[:, move]
                states, views, reach, chances = (
                    column[chances > 0] for column in (states, views, reach, chances)
                )
            else:
                move, (_, firsts, like) = (
                    left.pop(0),
                    np.unique(views[:, mover], return_index=True, return_inverse=True),
                )
                reach[:, mover] *= ask(game, self.blueprint, states[firsts])[like, move]
            game.apply(states, np.full(len(states), move, np.int32))
        return Roots(states, chances, views, reach)

    def _best_known_action(self, seat: int, before: Roots) -> Array:
        """For each of the other seat's hands, the most that an action of the blueprint would have won."""
        game, values = self.game, []
        for action in np.flatnonzero(ask(game, self.blueprint, before.states).any(axis=0)).tolist():
            states = before.states.copy()
            won = game.apply(states, np.full(len(states), action, np.int32))[:, 1 - seat]
            won += self_play_values(game, states, self.blueprint, 1 - seat)
            values.append(
                np.bincount(before.views[:, 1 - seat], won * before.chances * before.reach[:, seat])
            )
        best: Array = np.max(values, axis=0)
        return best
