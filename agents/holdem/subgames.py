"""The subgames of heads-up hold'em.

Where any amount may be bet and the blueprint knows only a few sizes, a subgame has those sizes, and each bet
outside them starts a new subgame within it. That is nested re-solving (Brown and Sandholm 2017).
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from agents.holdem.by_hand import BucketAnswers, plays_by_bucket
from agents.holdem.subgame import PublicSubgame
from agents.search.betting_subgames import BettingSubgames, Cards, Turn
from agents.search.listed_subgames import ListedSubgames
from agents.search.resolving import subgames_of
from agents.search.sizes import SizeTranslator
from agents.search.subgames import CannotResolveError, Place, Settings, Solution, Subgames
from regret_envs.abstraction.betting import rules_of
from regret_envs.holdem import kernels
from regret_envs.holdem.game import HoldemGame
from regret_envs.holdem.layout import ANY, FRACTIONS
from regret_envs.holdem.public_tree.boards import Boards, list_boards
from regret_envs.holdem.public_tree.engine import has_public_tree
from regret_envs.holdem.public_tree.size import MemoryEstimate
from regret_envs.holdem.public_tree.tree import PublicTree, Root
from regret_envs.holdem.suits import canonical_cards, find_symmetries
from regret_envs.policy import Policy
from regret_envs.util.jit import Array
from regret_envs.util.machine import size_text

#: The fractions of the pot in a subgame of a few sizes, if the blueprint has none.
_USUAL_SIZES = np.tile([0.5, 1.0], (4, 2, 1))

#: While a seat's strategy is found there are this many tables: the blueprint, regrets, and two averages.
_TABLES = 4


class _Listed(NamedTuple):
    boards: Boards
    nbytes: int


class HoldemSubgames(BettingSubgames):
    """Without a fixed board, a subgame is solved once for all the ways to name its board's suits."""

    game: HoldemGame

    def __init__(self, game: HoldemGame, blueprint: Policy, settings: Settings) -> None:
        super().__init__(game, blueprint, settings)
        self.hands, self.first_ranges = game.deck.hands, list((game.ranges > 0).astype(np.float64))
        # A solution is safe only if it is checked against all that the blueprint can do.
        translates = self.lifted is not None and isinstance(self.lifted.translator, SizeTranslator)
        self.uses_estimates = game.rules.betting == ANY and (translates or not settings.safe)
        known: Any = rules_of(self.lifted.small if self.lifted else game)
        self._fractions = known.rules.sizes if known.rules.betting == FRACTIONS else _USUAL_SIZES

    @classmethod
    def rounds(cls, game: Any) -> range:
        return range(game.rules.first_round + 1, game.rules.last_round + 2)

    def cards_in(self, tensors: Array) -> Array:
        cards = self.betting.cards_in(tensors)
        return cards if self.game.spot else canonical_cards(self.game.deck, cards)

    def offered(self, states: Array) -> Array:
        masks = self.game.legal_mask(states)
        if self.uses_estimates:
            kernels.keep_fractions(states, self.game.rules, self._fractions, masks)
        return masks

    def may_begin(self, round_: int) -> bool:
        # Earlier rounds are far too large to solve in play, so unknown bets in them are translated.
        return round_ + 1 >= (self.settings.from_round or self.game.rules.last_round + 1)

    def possible(self, seat: int, board: Cards) -> Array:
        return self.game.deck.free_of(board) & (self.first_ranges[seat] > 0)

    def blueprint_probs(self, state: Array, cards: Array) -> Array:
        if plays_by_bucket(self.blueprint):
            return BucketAnswers(self.blueprint, cards)(state, self.game.legal_mask(state[None])[0])
        return super().blueprint_probs(state, cards)

    def subgame(self, place: Place) -> PublicSubgame:
        turn, board = self.turn_at(place)
        return self._subgame(turn.moves, turn.after, board)

    def _subgame(self, moves: tuple[int, ...], state: Array, board: Cards) -> PublicSubgame:
        game, most = self.game, self.settings.max_bytes
        listing = partial(MemoryEstimate, game, state, game.ranges, self.offered, stop_above=most)
        estimate = self.memory.get(("betting", moves), listing)
        if estimate.betting is None or estimate.size(1, _TABLES) > most:
            every = game.rules.betting == ANY and not self.uses_estimates
            advice = ". It has every amount, as the blueprint does: lift one that has a few sizes" * every
            raise CannotResolveError(
                f"is too large to re-solve: it needs {estimate.text(1, _TABLES)}, and max_bytes is "
                f"{size_text(most)}{advice}"
            )
        boards = self.memory.get(("boards", board), partial(self._list_boards, board)).boards
        tree = PublicTree(game, Root(state, game.ranges), estimate.betting, boards)
        return PublicSubgame(tree, self.blueprint, self.cards_in)

    def _list_boards(self, board: Cards) -> _Listed:
        game, dealt = self.game, [list(board[:3]), list(board[3:4]), list(board[4:])]
        symmetries = find_symmetries(game.deck, dealt, game.ranges[:0])[: 1 if game.spot else None]
        boards = list_boards(game.deck, list(board), game.rules.last_round, game.ranges, symmetries)
        return _Listed(boards, boards.class_of.nbytes + sum(table.nbytes for table in boards.tables))

    def known_values(
        self, turn: Turn, board: Cards, seat: int, reach: Array, above: Solution | None
    ) -> Array | None:
        game, other, moves = self.game, 1 - seat, turn.moves[:-1]
        make = partial(self._subgame, moves, turn.before, board)
        try:
            subgame: Any = above.subgame if above else self.memory.get(("subgame before", moves, board), make)
        except CannotResolveError:
            return None
        strategy, out = above.strategy if above else subgame.blueprint, subgame.tree.new_table(other)
        subgame.values(other, strategy, subgame.by_view(seat, reach), best=False, out=out)
        possible, batch, best = self.possible(other, board), turn.before[None], np.zeros(len(reach))
        cards = self.with_board(board, self.hands[possible])
        tensors = game.observe(batch, game.player(batch)).repeat(len(cards), axis=0)
        masks = self.offered(batch).repeat(len(cards), axis=0)
        played = subgame.lookup.read(strategy, tensors, masks, cards=cards.copy()).any(axis=0)
        values = subgame.lookup.read((out, out), tensors, masks, cards=cards)
        best[possible] = values[:, played if played.any() else masks[0] > 0].max(axis=1)
        return best


@subgames_of.of(HoldemGame)
def _(game: HoldemGame) -> type[Subgames]:
    return HoldemSubgames if has_public_tree(game) else ListedSubgames
