"""The strength of the best five cards among up to seven, by bit arithmetic and with no table.

A set of cards is an int64 with bit `16 * suit + rank` for each. A *strength* is an int32 that is greater for
the better hand and equal for a tie: its class times 2^26, the ranks that make the class as 13 bits times
2^13, and the kickers as 13 more.
"""

from __future__ import annotations

from regret_envs.util.jit import Array, inline, kernel
from regret_envs.util.simd import bit_length, count_bits

HIGH_CARD, PAIR, TWO_PAIR, TRIPS, STRAIGHT, FLUSH, FULL_HOUSE, QUADS, STRAIGHT_FLUSH = range(9)

CLASS_SHIFT, RANK_BITS = 26, 0x1FFF


@inline
def suit_ranks(cards: int, suit: int) -> int:
    """The ranks that a set of cards has in one suit, as 13 bits."""
    return (cards >> (16 * suit)) & RANK_BITS


@inline
def straights_in(ranks: int) -> int:
    """Bit i is set if the ranks hold a straight whose top card has rank i + 3. The ace is low too."""
    line = (ranks << 1) | (ranks >> 12)
    return line & (line >> 1) & (line >> 2) & (line >> 3) & (line >> 4)


@inline
def _highest(ranks: int, count: int) -> int:
    for _ in range(count_bits(ranks) - count):
        ranks &= ranks - 1
    return ranks


@inline
def _packed(kind: int, ranks: int, kickers: int) -> int:
    return (kind << CLASS_SHIFT) | (ranks << 13) | kickers


@inline
def _straight(kind: int, straights: int) -> int:
    return _packed(kind, 4 << bit_length(straights), 0)


@inline
def strength(cards: int) -> int:
    """The strength of a set of at most seven cards. With fewer than five, it is what they make."""
    c, d, h, s = suit_ranks(cards, 0), suit_ranks(cards, 1), suit_ranks(cards, 2), suit_ranks(cards, 3)
    ranks = c | d | h | s
    # Seven cards that hold a flush cannot hold a full house or four of a kind too.
    for suited in (c, d, h, s):
        if count_bits(suited) >= 5:
            straights = straights_in(suited)
            if straights:
                return _straight(STRAIGHT_FLUSH, straights)
            return _packed(FLUSH, _highest(suited, 5), 0)
    paired = (c & d) | (h & s) | ((c | d) & (h | s))
    trips = (c & d & (h | s)) | (h & s & (c | d))
    if trips:
        quads = c & d & h & s
        if quads:
            return _packed(QUADS, quads, _highest(ranks ^ quads, 1))
        trips = _highest(trips, 1)
        if paired != trips:
            return _packed(FULL_HOUSE, trips, _highest(paired ^ trips, 1))
    straights = straights_in(ranks)
    if straights:
        return _straight(STRAIGHT, straights)
    if trips:
        return _packed(TRIPS, trips, _highest(ranks ^ trips, 2))
    if paired & (paired - 1):
        paired = _highest(paired, 2)
        return _packed(TWO_PAIR, paired, _highest(ranks ^ paired, 1))
    if paired:
        return _packed(PAIR, paired, _highest(ranks ^ paired, 3))
    return _packed(HIGH_CARD, _highest(ranks, 5), 0)


@kernel
def strengths(card_sets: Array, out: Array) -> None:
    """The strength of each of an array of sets of cards."""
    for i in range(len(card_sets)):
        out[i] = strength(card_sets[i])
