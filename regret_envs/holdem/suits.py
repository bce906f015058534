"""Renaming the suits, which changes nothing in hold'em unless the ranges or a fixed board tell them apart.

A *renaming* is a number with two bits for each suit, which say what that suit becomes.
"""

from __future__ import annotations

import functools
import itertools

import numpy as np

from regret_envs.holdem.cards import Deck
from regret_envs.holdem.evaluator import suit_ranks
from regret_envs.util.jit import Array, inline, kernel

#: The renaming that changes nothing.
SAME_SUITS = 0b11_10_01_00


@inline
def _suit_key(first: int, second: int, third: int, fourth: int, suit: int) -> int:
    key = (suit_ranks(first, suit) << 39) | (suit_ranks(second, suit) << 26)
    return ((key | (suit_ranks(third, suit) << 13) | suit_ranks(fourth, suit)) << 2) | (3 - suit)


@inline
def canonical_renaming(first: int, second: int, third: int, fourth: int) -> int:
    """The renaming that sorts the suits by their ranks in a set of cards. Later sets only break ties."""
    c, d = _suit_key(first, second, third, fourth, 0), _suit_key(first, second, third, fourth, 1)
    h, s = _suit_key(first, second, third, fourth, 2), _suit_key(first, second, third, fourth, 3)
    renaming = 0
    for suit, key in enumerate((c, d, h, s)):
        renaming |= ((c > key) + (d > key) + (h > key) + (s > key)) << (2 * suit)
    return renaming


@inline
def renamed(cards: int, renaming: int) -> int:
    """A set of cards with its suits renamed."""
    result = 0
    for suit in range(4):
        result |= suit_ranks(cards, suit) << (16 * ((renaming >> (2 * suit)) & 3))
    return result


@kernel
def _canonise(flops: Array, turns: Array, rivers: Array, boards: Array, renamings: Array) -> None:
    for i in range(len(flops)):
        renamings[i] = canonical_renaming(flops[i], turns[i], rivers[i], 0)
        boards[i] = renamed(flops[i] | turns[i] | rivers[i], renamings[i])


def canonical_sets(boards: Array) -> tuple[Array, Array]:
    """Each int64 set of cards with canonical suits, and the renaming that gives it those."""
    canonical, renamings, nothing = np.empty_like(boards), np.empty_like(boards), np.zeros_like(boards)
    _canonise(boards, nothing, nothing, canonical, renamings)
    return canonical, renamings


def canonical_cards(deck: Deck, cards: Array) -> Array:
    """Rows of a board and a hand, with the suits that the board alone gives them, and the flop sorted."""
    flops, turns, rivers = (deck.sets(cards[:, part]) for part in (slice(3), slice(3, 4), slice(4, 5)))
    _canonise(flops, turns, rivers, np.empty_like(flops), renamings := np.empty_like(flops))
    result = np.where(cards >= 0, card_images(deck)[renamings[:, None], cards], cards)
    result[:, :3] = -np.sort(-result[:, :3], axis=1)
    return result


@functools.cache
def all_renamings(suits: int) -> Array:
    """Every renaming of so many suits. The first changes nothing."""
    orders = [(*order, *range(suits, 4)) for order in itertools.permutations(range(suits))]
    renamings: Array = np.array(orders) @ 4 ** np.arange(4)
    return renamings


def card_images(deck: Deck) -> Array:
    """int32[256, cards]: what each renaming of the deck's suits makes of each card."""
    ranks, suits = np.divmod(np.arange(deck.size), deck.suits)
    images: Array = (ranks * deck.suits + (np.arange(256)[:, None] >> 2 * suits & 3)).astype(np.int32)
    return images


def hand_images(deck: Deck, images: Array) -> Array:
    """For some rows of `card_images`, what each makes of each hand."""
    return deck.hand_numbers[images[:, deck.hands[:, 0]], images[:, deck.hands[:, 1]]]


def renamings_keeping(deck: Deck, fixed: list[list[int]], weights: Array) -> Array:
    """The renamings that keep each of some sets of cards, and each row of weights over the hands."""
    every = all_renamings(deck.suits)
    images = card_images(deck)[every]
    kept = (weights[:, hand_images(deck, images)] == weights[:, None]).all(axis=(0, 2))
    for cards in fixed:
        kept &= deck.sets(images[:, cards]) == deck.sets(images[0, cards])
    renamings: Array = every[kept]
    return renamings


def find_symmetries(deck: Deck, fixed: list[list[int]], weights: Array) -> Array:
    """The same renamings, as rows of `card_images`."""
    return card_images(deck)[renamings_keeping(deck, fixed, weights)]
