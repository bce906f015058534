"""Cards and hands: their numbers, and their names."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from regret_envs.errors import InputError, InputTypeError, check_int
from regret_envs.util.jit import Array

RANKS, SUITS = "23456789TJQKA", "cdhs"

_SYMBOLS = str.maketrans("♣♦♥♠♧♢♡♤", SUITS * 2, "\ufe0f\ufeff\u200b")
_CARDS = re.compile(r"(?:[2-9tjqka][cdhs])*")


def plain_notation(text: str) -> str:
    """Lower case, with letters for suit symbols."""
    return text.translate(_SYMBOLS).lower()


class Deck:
    """The lowest `ranks` ranks in the first `suits` suits. A card's number is `suits * rank + suit`.

    A *hand* is two cards. Hands are numbered in the order of `itertools.combinations(range(size), 2)`.
    """

    def __init__(self, ranks: int = 13, suits: int = 4) -> None:
        self.ranks, self.suits = check_int("ranks", ranks, 1, 13), check_int("suits", suits, 1, 4)
        self.size = self.ranks * self.suits
        self.names = [rank + suit for rank in RANKS[: self.ranks] for suit in SUITS[: self.suits]]

    @cached_property
    def bits(self) -> Array:
        """int64[size]: each card as the evaluator takes it, which is bit `16 * suit + rank`."""
        ranks, suits = np.divmod(np.arange(self.size, dtype=np.int64), self.suits)
        bits: Array = 1 << (16 * suits + ranks)
        return bits

    @cached_property
    def hands(self) -> Array:
        """int32[hands, 2]: the cards of each hand, the lower first."""
        return np.ascontiguousarray(np.transpose(np.triu_indices(self.size, 1)), np.int32)

    @cached_property
    def hand_bits(self) -> Array:
        """int64[hands]: each hand as the evaluator takes it."""
        bits: Array = self.bits[self.hands].sum(axis=1)
        return bits

    @cached_property
    def hand_numbers(self) -> Array:
        """int32[size, size]: the hand of two cards in either order, or -1 for one card twice."""
        numbers = np.full((self.size, self.size), -1, np.int32)
        low, high = self.hands.T
        numbers[low, high] = numbers[high, low] = np.arange(len(low))
        return numbers

    def sets(self, cards: Array) -> Array:
        """The cards along the last axis as one set of bits. Blanks are left out."""
        sets: Array = np.where(cards >= 0, self.bits[cards], 0).sum(axis=-1)
        return sets

    def free_of(self, cards: Iterable[int]) -> Array:
        """bool[hands]: whether a hand holds none of these cards."""
        free: Array = self.hand_bits & self.sets(np.fromiter(cards, np.intp)) == 0
        return free

    def unblocked(self, weights: Array) -> Array:
        """For each hand, the sum of the weights of the hands that share no card with it."""
        by_card = np.bincount(self.hands.ravel(), weights.repeat(2), self.size)
        total: Array = weights.sum() - by_card[self.hands].sum(axis=1) + weights
        return np.where(total > 1e-13 * weights.sum(), total, 0.0)

    def dealt_beside(self, held: Array) -> Array:
        """bool[hands]: whether a hand can be dealt beside at least one of those that are marked."""
        return self.unblocked(held.astype(np.float64)) > 0

    def parse(self, text: Any, what: str = "cards") -> list[int]:
        """The distinct cards in text such as "Ks8d5c" or "ks 10d, 5c", or in a list of names."""
        if isinstance(text, list | tuple) and all(isinstance(name, str) for name in text):
            text = " ".join(text)
        if not isinstance(text, str):
            raise InputTypeError(f"Write the {what} as text such as 'Ks8d5c', not {text!r}.")
        letters = re.sub(r"[\s,;\[\]-]", "", plain_notation(text)).replace("10", "t")
        if not _CARDS.fullmatch(letters):
            read = _CARDS.match(letters)
            rest = letters[read.end() if read else 0 :]
            raise InputError(
                f"Cannot read {rest[:2]!r} in the {what} {text[:80]!r}. A card is a rank of {RANKS} and a "
                f"suit of {SUITS}, as in 'Ks8d5c'."
            )
        names = [letters[i].upper() + letters[i + 1] for i in range(0, len(letters), 2)]
        for place, name in enumerate(names):
            if name not in self.names:
                span = f"{self.names[0]} to {self.names[-1]}"
                raise InputError(f"{name}, in the {what} {text[:80]!r}, is not in this deck ({span}).")
            if name in names[:place]:
                raise InputError(f"{name} appears twice in the {what} {text[:80]!r}.")
        return [self.names.index(name) for name in names]

    def text(self, cards: Iterable[int]) -> str:
        """The names of cards, run together. One that is not dealt, which is -1, is left out."""
        return "".join(self.names[card] for card in cards if card >= 0)

    def hand_name(self, hand: int) -> str:
        """Such as "AsKh", with the higher card first."""
        return self.text(self.hands[hand, ::-1].tolist())
