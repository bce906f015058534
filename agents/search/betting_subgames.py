"""The subgames of a betting game, whose public state is its line and its board, however large it is."""

from __future__ import annotations

import itertools
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from agents.search.memory import groups_of
from agents.search.sizes import SizeTranslator
from agents.search.subgames import Located, Place, Settings, Solution, Standing, Subgames
from regret_envs.abstraction.betting import Betting, betting_of
from regret_envs.game import Game
from regret_envs.policy import Policy, as_strategy, ask
from regret_envs.util.jit import Array
from regret_envs.util.keys import mix_array

Cards = tuple[int, ...]


class Turn(NamedTuple):
    """A line of betting, and its last move. The states have blank cards."""

    moves: tuple[int, ...]
    before: Array
    after: Array
    #: How many cards the board has before the move, and after it.
    dealt: tuple[int, int]
    #: Whether the blueprint lacks the move, or the subgames do.
    unknown: bool


class BettingSubgames(Subgames):
    """A place's key is its moves and its board, and its data is its `Turn`."""

    #: int32[hands, cards]: every private hand.
    hands: Array

    def __init__(self, game: Game, blueprint: Policy, settings: Settings) -> None:
        super().__init__(game, blueprint, settings)
        self.betting: Betting = betting_of(game)  # type: ignore[assignment]
        self.board_width, rounds = self.betting.board_sizes[-1], self.rounds(game) or ()
        translator = self.lifted.translator if self.lifted and settings.off_tree else None
        self._sizes = translator if isinstance(translator, SizeTranslator) else None
        if settings.from_round or settings.after_moves:
            return
        if len(rounds) > 1:
            self.settings = settings._replace(from_round=rounds[-1])
        elif not self._sizes:
            self.settings = settings._replace(after_moves=1)

    def cards_in(self, tensors: Array) -> Array:
        """The cards of some observations, named as the subgames name them."""
        return self.betting.cards_in(tensors)

    def offered(self, states: Array) -> Array:
        """The actions that a subgame has."""
        return self.game.legal_mask(states)

    def may_begin(self, round_: int) -> bool:
        """Whether an unknown move in a round, counted from 0, begins a subgame."""
        return True

    @abstractmethod
    def possible(self, seat: int, board: Cards) -> Array:
        """bool[hands]: whether a seat can hold each hand beside a board."""

    @abstractmethod
    def known_values(
        self, turn: Turn, board: Cards, seat: int, reach: Array, above: Solution | None
    ) -> Array | None:
        """`alternatives` to the opponent's move in a turn."""

    def blueprint_probs(self, state: Array, cards: Array) -> Array:
        """The blueprint's probabilities at one decision, for some rows of a board and a hand."""
        return ask(self.game, self.blueprint, self.dealt(state, cards), fixed=True)

    def dealt(self, state: Array, cards: Array) -> Array:
        """A copy of a decision for each of some rows of a board and a hand."""
        self.betting.put_cards(states := state[None].repeat(len(cards), axis=0), cards)
        return states

    def with_board(self, board: Cards, hands: Array) -> Array:
        """A row of cards for each hand."""
        cards = np.full((len(hands), self.board_width + hands.shape[1]), -1, np.int32)
        cards[:, : len(board)], cards[:, self.board_width :] = board, hands
        return cards

    def locate(self, tensors: Array, masks: Array) -> Iterator[Located]:
        lines, boards = self.betting.keys(tensors, masks), self.cards_in(tensors)[:, : self.board_width]
        public = lines
        for cards in boards.T:
            public = mix_array(public + cards.astype(np.uint64))
        for rows in groups_of(public):
            seat, places, mask = self.memory.get(
                int(lines[rows[0]]), partial(self._read_line, tensors[rows[0]])
            )
            board = tuple(boards[rows[0]].tolist())
            places = [one._replace(key=(one.data.moves, board[: one.data.dealt[1]])) for one in places]
            yield Located(rows, seat, places, mask[None].repeat(len(rows), axis=0))

    def _read_line(self, tensor: Array) -> tuple[int, list[Place], Array]:
        """The seat to move, the places of its line, which have no board yet, and its offered actions."""
        betting, settings, places = self.betting, self.settings, []
        moves = betting.moves_in(tensor)
        states = np.array(list(itertools.accumulate(moves, betting.after, initial=betting.start())))
        rounds, offered = betting.rounds(states).tolist(), self.offered(states)
        first_unknown = self._sizes.first_unknown(moves) if self._sizes else None
        for made, move in enumerate(moves):
            before, after = rounds[made : made + 2]
            nests, unknown = not offered[made, move], made == first_unknown
            new_round = settings.from_round is not None and before < after >= settings.from_round - 1
            begins = new_round or made + 1 == settings.after_moves or (unknown and self.may_begin(after))
            dealt = betting.board_sizes[before], betting.board_sizes[after]
            turn = Turn(moves[: made + 1], states[made], states[made + 1], dealt, unknown or nests)
            places.append(Place(None, begins, nests, turn))
        last = max((i for i, place in enumerate(places) if place.begins or place.nests), default=-1)
        places = places[: last + 1] if any(place.begins for place in places) else []
        return int(states[-1, 0]), places, offered[-1].copy()

    def ranges_at(self, place: Place, seat: int, before: Standing) -> Sequence[Array]:
        turn, board = self.turn_at(place)
        ranges, mover, seen = list(before.ranges), int(turn.before[0]), board[: turn.dealt[0]]
        if mover == seat and before.solution:
            chances = self._chances(turn, seen, before.solution)
        else:
            chances = self.memory.get(("chances", turn.moves, seen), partial(self._chances, turn, seen, None))
        ranges[mover] = ranges[mover] * chances
        return ranges

    def _chances(self, turn: Turn, board: Cards, solution: Solution | None) -> Array:
        """For each hand, the chance of a turn's move by a solution, or else by the blueprint."""
        possible, game = self.possible(int(turn.before[0]), board), self.game
        cards, chances = self.with_board(board, self.hands[possible]), np.zeros(len(possible))
        if solution is None:
            probs = self.blueprint_probs(turn.before, cards)
        else:
            states = self.dealt(turn.before, cards)
            tensors, masks = game.observe(states, game.player(states)), self.offered(states)
            probs = as_strategy(solution.subgame.weights(solution.strategy, tensors, masks), masks)
        chances[possible] = probs[:, turn.moves[-1]]
        return chances

    def alternatives(self, place: Place, seat: int, reach: Array, above: Solution | None) -> Array | None:
        turn, board = self.turn_at(place)
        # An unknown move that ends a round is a call or a fold, and has no size to compare with.
        if not turn.unknown or turn.before[0] == seat or turn.dealt[0] != turn.dealt[1]:
            return None
        return self.known_values(turn, board, seat, reach, above)

    def describe(self, place: Place, seat: int) -> str:
        return f"after {self.betting.line(place.data.after)!r}"

    @staticmethod
    def turn_at(place: Place) -> tuple[Turn, Cards]:
        """A place's turn, and its board."""
        return place.data, place.key[1]  # type: ignore[index]
