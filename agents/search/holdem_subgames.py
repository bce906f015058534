"""The subgames of heads-up hold'em, which are read from the observation.

Where any amount may be bet, a subgame has only a few sizes, and each bet outside them starts a new subgame
within it. That is nested re-solving (Brown and Sandholm 2017).
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from agents.holdem.subgame import TABLES, HoldemSubgame
from agents.search.gadget import fixed_range, solve_safely
from agents.search.lifting import LiftedAgent
from agents.search.memory import groups_of
from agents.search.settings import Resolver, Settings
from agents.search.subgame import CannotResolveError
from regret_envs.abstraction.betting import HoldemBetting, rules_of
from regret_envs.holdem import kernels
from regret_envs.holdem.cards import find_symmetries
from regret_envs.holdem.game import HoldemGame
from regret_envs.holdem.layout import ANY, BOARD_SIZES, FRACTIONS, PLAYER, ROUND
from regret_envs.holdem.public_tree.boards import Boards, list_boards
from regret_envs.holdem.public_tree.lookup import as_strategy
from regret_envs.holdem.public_tree.passes import EXPECT, RESPOND
from regret_envs.holdem.public_tree.size import MemoryEstimate, size_text
from regret_envs.holdem.public_tree.tree import PublicTree, Root
from regret_envs.policy import Policy, ask
from regret_envs.util.jit import Array
from regret_envs.util.keys import mix_array

Moves = tuple[int, ...]

#: The fractions of the pot in a subgame, if neither the game nor the blueprint has any.
_USUAL_SIZES = np.tile([0.5, 1.0], (4, 2, 1))


class _Start(NamedTuple):
    """A place in a line where a subgame may begin."""

    moves: Moves
    round: int
    unknown: bool  #: whether the last move was one that the blueprint, or the subgame above, lacks
    #: Whether it is for use within a subgame, where the others are for use outside any.
    nested: bool


class _Listed(NamedTuple):
    boards: Boards
    nbytes: int


class HoldemResolver(Resolver):
    """Without a fixed board, a subgame is solved once for all the ways to name its board's suits."""

    game: HoldemGame

    def __init__(self, game: HoldemGame, blueprint: Policy, settings: Settings) -> None:
        super().__init__(game, blueprint, settings)
        self._betting = HoldemBetting(game, game)
        self._ranges = np.ones((2, len(game.deck.hands))) if game.spot is None else game.spot.ranges
        known: Any = rules_of(blueprint.small if isinstance(blueprint, LiftedAgent) else game)
        self._fractions = known.rules.sizes if known.rules.betting == FRACTIONS else _USUAL_SIZES

    def fill(self, tensors: Array, masks: Array, probs: Array) -> None:
        lines, cards = self._betting.keys(tensors, masks), self._rename_suits(self._betting.cards_in(tensors))
        public = mix_array(lines + (cards[:, :5] @ 64 ** np.arange(5)).astype(np.uint64))
        for rows in groups_of(public):
            state, starts = self.memory.get(int(lines[rows[0]]), partial(self._read_line, tensors[rows[0]]))
            seat, subgame = int(state[PLAYER]), None
            for start in starts:
                if start.nested == (subgame is not None):
                    board = tuple(cards[rows[0], : BOARD_SIZES[start.round]].tolist())
                    if (subgame := self._solved(seat, start, board, subgame)) is None and start.nested:
                        break
            if subgame is not None:
                offered = self._offered(state[None]).repeat(len(rows), axis=0)
                strategy = subgame.solved[seat][0]  # type: ignore[index]
                numbers = subgame.lookup.read(strategy, tensors[rows], offered, cards=cards[rows])
                # A hand that the seat never brings here has no strategy, and is left to the blueprint.
                probs[rows] = as_strategy(numbers, offered, regrets=False) * numbers.any(
                    axis=1, keepdims=True
                )

    def _rename_suits(self, cards: Array) -> Array:
        """The same cards, with suits in an order that follows from the board alone, and the flop sorted."""
        deck = self.game.deck
        if self.game.spot is not None:
            return cards
        (ranks, suits), rows = np.divmod(cards, deck.suits), np.arange(len(cards))
        keys = np.zeros((len(cards), deck.suits), np.int64)
        for place, shift in enumerate((26, 26, 26, 13, 0)):
            keys[rows, suits[:, place]] |= (cards[:, place] >= 0).astype(np.int64) << (
                shift + ranks[:, place].clip(0)
            )
        names = np.argsort(np.argsort(-keys, axis=1, kind="stable"), axis=1)
        renamed = np.where(cards >= 0, ranks * deck.suits + names[rows[:, None], suits], -1).astype(np.int32)
        renamed[:, :3] = -np.sort(-renamed[:, :3], axis=1)
        return renamed

    def _offered(self, states: Array) -> Array:
        """The actions that a subgame has."""
        masks = self.game.legal_mask(states)
        if self.game.rules.betting == ANY:
            kernels.keep_fractions(states, self.game.rules, self._fractions, masks)
        return masks

    def _read_line(self, tensor: Array) -> tuple[Array, list[_Start]]:
        moves = tuple(self._betting.moves_in(tensor))
        states = self._betting.states_along(moves)
        rounds, offered = states[:, ROUND].tolist(), self._offered(states)
        # Earlier rounds are far too large to solve in play, so unknown bets in them are translated.
        earliest = (self.settings.from_round or self.game.rules.last_round + 1) - 1
        starts = [
            _Start(moves[:count], rounds[count], unknown, False)
            for count, unknown in self.starts(list(moves), rounds)
            if rounds[count] >= earliest or count == self.settings.after_moves
        ]
        starts += [
            _Start(moves[: i + 1], rounds[i + 1], True, True)
            for i, move in enumerate(moves)
            if not offered[i, move]
        ]
        # At one place, a subgame that begins there must not be followed by one that is nested in it.
        return states[-1], sorted(starts, key=lambda start: (len(start.moves), not start.nested))

    def _subgame(self, moves: Moves, board: Moves) -> HoldemSubgame | None:
        def make() -> HoldemSubgame:
            game, state = self.game, self._betting.states_along(moves)[-1]
            estimate = self.memory.get(
                ("betting", moves), lambda: MemoryEstimate(game, state, self._ranges, self._offered)
            )
            if estimate.betting is None or estimate.size(1, TABLES) > self.settings.max_bytes:
                raise CannotResolveError(
                    f"is too large to re-solve: it needs {estimate.text(1, TABLES)}, and max_bytes is "
                    f"{size_text(self.settings.max_bytes)}"
                )
            boards = self.memory.get(("boards", board), partial(self._list_boards, board)).boards
            game.boards(state)[: len(board)] = board
            return HoldemSubgame(
                PublicTree(game, Root(state, self._ranges), estimate.betting, boards), self.blueprint
            )

        def where() -> str:
            return f"after {self.game.line(self._betting.states_along(moves)[-1])!r}"

        return self.memory.get((moves, board), lambda: self.unless_refused(where, make))

    def _list_boards(self, board: Moves) -> _Listed:
        deck, dealt = self.game.deck, [list(board[:3]), list(board[3:4]), list(board[4:])]
        symmetries = find_symmetries(deck, dealt, self._ranges[:0])[: None if self.game.spot is None else 1]
        boards = list_boards(deck, list(board), self.game.rules.last_round, self._ranges, symmetries)
        return _Listed(boards, boards.class_of.nbytes + sum(table.nbytes for table in boards.tables))

    def _solved(
        self, seat: int, start: _Start, board: Moves, above: HoldemSubgame | None
    ) -> HoldemSubgame | None:
        """The subgame at a start with the seat's strategy in it, unless it is too large or never reached."""
        subgame = self._subgame(start.moves, board)
        if subgame is not None and seat not in subgame.solved:
            subgame.solved[seat] = self._solve(subgame, seat, start, board, above)
        return subgame if subgame is not None and subgame.solved[seat] else None

    def _solve(
        self, subgame: HoldemSubgame, seat: int, start: _Start, board: Moves, above: HoldemSubgame | None
    ) -> tuple[tuple[Array, Array], Array] | None:
        tree, other, settings = subgame.tree, 1 - seat, self.settings
        reach = tree.by_class(self._ranges[seat] * self._reach(seat, start.moves, board, self), seat)
        if not reach.any():
            return None
        scaled = reach / reach.sum()
        solve = partial(subgame.solve, seat, scaled, iterations=settings.iterations)
        if not settings.safe:
            return solve(
                fixed_range(tree.by_class(self._reach(other, start.moves, board, self.blueprint), other))
            ), reach
        respond = partial(subgame.values, other, RESPOND, reach=scaled)
        known = self._best_known_action(seat, start, board, above, tree) if start.unknown else None
        estimates = (
            subgame.values(other, EXPECT, subgame.blueprint, scaled) if known is None else known / reach.sum()
        )
        best = None if above else respond(subgame.blueprint)
        return solve_safely(
            solve, respond, best, estimates, tree.class_weights(other), settings.iterations
        ), reach

    def _best_known_action(
        self, seat: int, start: _Start, board: Moves, above: HoldemSubgame | None, tree: PublicTree
    ) -> Array | None:
        """For each of the other seat's classes, what it could have had in place of its unknown move."""
        game, state, other = self.game, self._betting.states_along(start.moves[:-1])[-1], 1 - seat
        if state[PLAYER] == seat or state[ROUND] != start.round:
            return None
        if above is not None:
            strategy, reach = above.solved[seat]  # type: ignore[misc]
        elif above := self._subgame(start.moves[:-1], board):
            strategy = above.blueprint
            reach = above.tree.by_class(
                self._ranges[seat] * self._reach(seat, start.moves[:-1], board, self), seat
            )
        else:
            return None
        above.values(other, EXPECT, strategy, reach / reach.sum(), out := above.tree.new_table(other))
        cards = self._cards(board, tree.hands_of(0, other))
        tensors = game.observe(state[None], state[:1]).repeat(len(cards), axis=0)
        offered = self._offered(state[None]).repeat(len(cards), axis=0)
        played = above.lookup.read(strategy, tensors, offered, cards=cards.copy()).any(axis=0)
        values = above.lookup.read((out, out), tensors, offered, cards=cards)
        best: Array = values[:, played if played.any() else offered[0] > 0].max(axis=1) * reach.sum()
        return best

    @staticmethod
    def _cards(board: Moves, hands: Array) -> Array:
        cards = np.full((len(hands), 7), -1, np.int32)
        cards[:, : len(board)], cards[:, 5:] = board, hands
        return cards

    def _reach(self, seat: int, moves: Moves, board: Moves, policy: Any) -> Array:
        """For each hand, the chance that a policy makes a seat's moves of a line."""
        game, reach = self.game, np.ones(len(self.game.deck.hands))

        def chances(state: Array, move: int, seen: Moves) -> Array:
            free = (game.deck.hand_bits & game.deck.bits[list(seen)].sum() == 0) & (self._ranges[seat] > 0)
            states, found = state[None].repeat(free.sum(), axis=0), np.zeros(len(free))
            self._betting.put_cards(states, self._cards(seen, game.deck.hands[free]))
            found[free] = ask(game, policy, states)[:, move]
            return found

        for count, state in enumerate(
            self.memory.get(("states", moves), partial(self._betting.states_along, moves))[:-1]
        ):
            if state[PLAYER] == seat:
                seen = board[: BOARD_SIZES[state[ROUND]]]
                key = ("chances", moves[: count + 1], seen, policy is self)
                reach = reach * self.memory.get(key, partial(chances, state, moves[count], seen))
        return reach
