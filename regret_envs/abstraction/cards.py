"""What a card game must say for its hands to be bucketed, and the answer for Kuhn, Leduc and `poker`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from regret_envs.abstraction.clustering import cluster, features_of, nearest
from regret_envs.capability import capability
from regret_envs.errors import TooLargeError, UnsupportedGameError
from regret_envs.game import Game
from regret_envs.games.kuhn import Kuhn
from regret_envs.games.poker import Leduc, Poker
from regret_envs.util.jit import Array

#: The most deals of two hands and a full board that are listed to build buckets.
_MOST_DEALS = 20_000_000


class CardBuckets(ABC):
    """Each hand's bucket in each round of a card game.

    `tables` has an array for each round, whose meaning is the subclass's, or None where cards stay real.
    """

    #: The columns of a tensor that depend on the cards. They are neighbours.
    columns: slice
    #: The rounds in which seats move, counted from 0.
    rounds: range

    def __init__(self) -> None:
        self.tables: list[Array | None] = [None] * self.rounds.stop

    @abstractmethod
    def build(self, round_: int, count: int, features: int, rng: np.random.Generator) -> Array | None:
        """A round's table, with at most `count` buckets. None if that is enough for every hand."""

    @abstractmethod
    def count(self, round_: int) -> int:
        """The number of buckets in a round that has a table."""

    @abstractmethod
    def read(self, tensors: Array) -> tuple[Array, Array]:
        """Each tensor's round, or -1 while cards are being dealt, and its bucket, or -1 if it has none."""

    @abstractmethod
    def fits(self, round_: int, table: Array) -> bool:
        """Whether a table from a file has the shape and the range of this round's."""

    def load(self, tables: Sequence[Any]) -> None:
        """Take the tables that a file holds."""
        self.tables = [None if table is None else np.array(table, np.int64) for table in tables]
        stored = [(round_, table) for round_, table in enumerate(self.tables) if table is not None]
        if len(tables) != self.rounds.stop or not all(self.fits(*pair) for pair in stored):
            raise ValueError("its buckets do not fit its game")


@capability
def card_buckets_for(game: Game) -> CardBuckets:
    """Buckets for a card game, with no tables yet."""
    raise UnsupportedGameError(
        f"A number of buckets is for the built-in card games, and not for {game}. Give buckets= a function "
        "from an observation to its bucket."
    )


@card_buckets_for.of(Kuhn, Leduc, Poker)
class RankBuckets(CardBuckets):
    """For games with one private card, and one public card in each later round.

    A round's table has the bucket of each private card and board, with an axis for each card.
    """

    def __init__(self, game: Kuhn | Leduc | Poker) -> None:
        layout, self._game = game.observation_layout, game
        if isinstance(game, Kuhn):
            self._ranks, self._suits, self.rounds, self.columns = game.num_hands, 1, range(1), layout["card"]
        else:
            self._ranks, self._suits, self.rounds = game.rules[1], game.rules[2], range(game.rules[3])
            self.columns = slice(layout["card"].start, layout["matches"].stop)
        super().__init__()

    def build(self, round_: int, count: int, features: int, rng: np.random.Generator) -> Array | None:
        equities, weights = (column.reshape(self._ranks ** (round_ + 1), -1) for column in self._showdowns())
        possible = weights.any(axis=1)
        if count >= possible.sum():
            return None
        order = np.argsort(equities, axis=1, kind="stable")
        described = features_of(np.sort(equities), np.take_along_axis(weights, order, 1), features)
        centres = cluster(described[possible], weights.sum(axis=1)[possible], count, rng)
        return nearest(described, centres).reshape([self._ranks] * (round_ + 1))

    def _showdowns(self) -> tuple[Array, Array]:
        """For each private card and full board, its equity against a random hand, and how often it comes."""
        ranks, cards = self._ranks, self.rounds.stop
        if ranks ** (cards + 1) > _MOST_DEALS:
            raise TooLargeError(
                f"{self._game} has {ranks ** (cards + 1):,} deals of two hands and a board, and buckets are "
                f"built for at most {_MOST_DEALS:,}. Use fewer ranks or rounds, or give buckets= a function."
            )
        deals = np.indices([ranks] * cards).reshape(cards, -1).T
        rows, weights = np.arange(len(deals)), np.ones(len(deals))
        left = np.full((len(deals), ranks), self._suits, np.int16)
        for card in deals.T:
            weights *= np.maximum(left[rows, card], 0)
            left[rows, card] -= 1
        # The best hand matches the most public cards, and then has the highest rank.
        matches = self._suits - left - (np.arange(ranks) == deals[:, :1])
        strengths = matches.astype(np.int32) * ranks + np.arange(ranks, dtype=np.int32)
        wins, left = np.sign(strengths[rows, deals[:, 0], None] - strengths) + 1, np.maximum(left, 0)
        return (wins * left).sum(axis=1) / (2 * np.maximum(left.sum(axis=1), 1)), weights

    def count(self, round_: int) -> int:
        return int(np.max(self.tables[round_])) + 1  # type: ignore[arg-type]

    def fits(self, round_: int, table: Array) -> bool:
        return table.shape == (self._ranks,) * (round_ + 1) and 0 <= table.min() <= table.max() < table.size

    def read(self, tensors: Array) -> tuple[Array, Array]:
        marks = tensors[:, self.columns][:, : self._ranks * self.rounds.stop]
        marks = marks.reshape(len(tensors), self.rounds.stop, self._ranks)
        cards, rounds = marks.argmax(axis=2), np.count_nonzero(marks, axis=(1, 2)) - 1
        buckets = np.full(len(tensors), -1)
        for round_, table in enumerate(self.tables):
            if table is not None:
                buckets[rounds == round_] = table[tuple(cards[rounds == round_, : round_ + 1].T)]
        return rounds, buckets
