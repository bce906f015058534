"""Buckets for hold'em's hands, which are far too many to list."""

from __future__ import annotations

from functools import cached_property, partial
from typing import Any

import numpy as np

from regret_envs.abstraction.cards import CardBuckets, card_buckets_for
from regret_envs.abstraction.clustering import FEATURES, SCALE, cluster, nearest
from regret_envs.holdem.bucket_equities import BoardRows, Equities
from regret_envs.holdem.game import HoldemGame
from regret_envs.holdem.layout import BOARD_SIZES
from regret_envs.holdem.observation import cards_in
from regret_envs.util.jit import Array

#: Centres are fitted to this many hands, from this many boards.
_SAMPLED_HANDS, _SAMPLED_BOARDS = 40_000, 120

#: The round of a board of each size, or -1 while the flop is being dealt.
_ROUNDS = np.array([0, -1, -1, 1, 2, 3])


@card_buckets_for.of(HoldemGame)
class HoldemBuckets(CardBuckets):
    """Before the flop, the table has each hand's bucket. Later it has the centres of the buckets.

    The hands of a board are given to their nearest centres when that board is first met.
    """

    def __init__(self, game: HoldemGame) -> None:
        self._deck, self._rules = game.deck, game.rules
        self.columns = slice(0, game.observation_layout["seat"].start)
        self.rounds = range(game.rules.first_round, game.rules.last_round + 1)
        self._board = [] if game.spot is None else game.spot.board
        super().__init__()

    @cached_property
    def _equities(self) -> Equities:
        return Equities.shared(self._deck, BOARD_SIZES[self.rounds[-1]])

    @cached_property
    def _found(self) -> list[BoardRows]:
        return [BoardRows(len(self._deck.hands)) for _ in self.tables]

    @cached_property
    def _by_equity(self) -> Array:
        """In the last round, the bucket of each equity."""
        return nearest(np.arange(1 << 16).clip(0, SCALE)[:, None], self.tables[-1])  # type: ignore[arg-type]

    def build(self, round_: int, count: int, features: int, rng: np.random.Generator) -> Array:
        deck, features = self._deck, 1 if round_ == self.rounds[-1] else features
        if round_ == 0:
            classes = np.unique(self._equities.leaders, return_inverse=True)[1]
            if count > classes.max():
                return classes
            described = self._equities.features(0, features)
            return nearest(described, cluster(described, np.ones(len(described)), count, rng))
        fixed, parts = deck.bits[self._board].sum(), []
        free = deck.bits[deck.bits & fixed == 0]
        for _ in range(_SAMPLED_BOARDS):
            board = int(fixed + rng.choice(free, BOARD_SIZES[round_] - len(self._board), replace=False).sum())
            parts.append(self._equities.features(board, features)[deck.hand_bits & board == 0])
        sample = rng.permutation(np.concatenate(parts))[: None if features == 1 else _SAMPLED_HANDS]
        return cluster(sample, np.ones(len(sample)), count, rng)

    def count(self, round_: int) -> int:
        table: Any = self.tables[round_]
        return len(table) if round_ else int(table.max()) + 1

    def fits(self, round_: int, table: Array) -> bool:
        if round_ == 0:
            return table.shape == (len(self._deck.hands),) and 0 <= table.min() <= table.max() < len(table)
        widths = [1] if round_ == self.rounds[-1] else FEATURES.values()
        return (
            table.ndim == 2
            and table.shape[1] in widths
            and 0 < len(table) <= 0xFFFF
            and 0 <= table.min() <= table.max() <= SCALE
        )

    def read(self, tensors: Array) -> tuple[Array, Array]:
        return self.of_cards(cards_in(tensors, self._rules))

    def of_cards(self, cards: Array) -> tuple[Array, Array]:
        """What `read` gives, for int32[n, 7] cards: the board's five with -1 for none, and then the hand."""
        deck, dealt = self._deck, cards[:, :5] >= 0
        rounds = np.where(cards[:, 6] >= 0, _ROUNDS[dealt.sum(axis=1)], -1)
        boards, hands = deck.sets(cards[:, :5]), deck.hand_numbers[cards[:, 5], cards[:, 6]]
        buckets = np.full(len(cards), -1)
        for round_, table in enumerate(self.tables):
            if table is None or not len(here := np.flatnonzero(rounds == round_)):
                continue
            if round_ == 0:
                buckets[here] = table[hands[here]]
                continue
            if last := round_ == self.rounds[-1]:
                found, rows, renamings = self._equities.on_full_boards(boards[here])
            else:
                found, rows, renamings = self._found[round_].find(boards[here], partial(self._assign, table))
            entries = found[rows, self._equities.images[renamings, hands[here]]]
            buckets[here] = self._by_equity[entries] if last else entries
        return rounds, buckets

    def _assign(self, centres: Array, boards: Array) -> Array:
        features = (self._equities.features(board, centres.shape[1]) for board in boards.tolist())
        return np.array([nearest(described, centres) for described in features], np.uint16)

    def __getstate__(self) -> dict[str, Any]:
        cached = ("_equities", "_found", "_by_equity")
        return {name: value for name, value in vars(self).items() if name not in cached}
