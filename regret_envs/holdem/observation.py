"""From a state to a seat's tensor, and back.

Unless the board is fixed, suits are renamed. They are sorted by the seat's hole cards, then by the flop, the
turn and the river, so a later round only breaks ties, and never changes how an earlier round looks.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from regret_envs.holdem.evaluator import CLASS_SHIFT, RANK_BITS, straights_in, strength, suit_ranks
from regret_envs.holdem.layout import (
    BET,
    BOARD,
    BOARD_SIZE,
    BOARD_SIZES,
    DEALT,
    FOLDED_AT,
    HOLE,
    PLAYER,
    RAISES,
    ROUND,
    ROUND_NAMES,
    Rules,
    column,
    raise_column,
)
from regret_envs.holdem.rules import card_set, chips_left, pot_size, replay, to_call
from regret_envs.holdem.suits import SAME_SUITS, canonical_renaming
from regret_envs.util.jit import Array, embedded, inline, kernel
from regret_envs.util.simd import bit_length, count_bits

_CLASSES, _STRENGTH, _DRAWS, _HOLE_FEATURES, _POT = 9, 3, 2, 4, 4

#: A float32 tells apart all amounts up to this, as shares of the stack. With deeper stacks, the tensor also
#: has each amount's remainder by `_ODD_CHIPS`.
_EXACT_CHIPS, _ODD_CHIPS = 1_000_000, 4096


def parts(rules: Rules) -> dict[str, int]:
    """The size of each part of the tensor, in order. The cards come first, and then the betting."""
    deck, seats, rounds = len(rules.card_bits), rules.players, rules.last_round - rules.first_round + 1
    return {
        "hole": deck,
        **dict.fromkeys(ROUND_NAMES[1 : rules.last_round + 1], deck),
        "hand_class": _CLASSES,
        "board_class": _CLASSES,
        "strength": _STRENGTH,
        "draws": _DRAWS,
        "hole_features": _HOLE_FEATURES,
        "seat": seats,
        "to_move": seats,
        "round": rules.last_round + 1,
        "pot": _POT,
        "stacks": seats,
        "bets": seats,
        "folded": seats,
        "folded_at": seats,
        "raises": rounds * rules.slots * (seats + 1),
        "odd_chips": rounds * rules.slots * (rules.scale > _EXACT_CHIPS),
    }


@inline
def _betting_start(rules: Rules) -> int:
    cards = len(rules.card_bits) * (rules.last_round + 1)
    return cards + 2 * _CLASSES + _STRENGTH + _DRAWS + _HOLE_FEATURES


@inline
def _slots(rules: Rules) -> int:
    return (rules.last_round - rules.first_round + 1) * rules.slots


@inline
def _mark_cards(rounds: tuple[int, int, int, int], rules: Rules, out: Array) -> None:
    hole, flop, turn, river = rounds
    deck = len(rules.card_bits)
    renaming = SAME_SUITS if rules.first_round else canonical_renaming(hole, flop, turn, river)
    for part, cards in enumerate(rounds):
        while cards:
            bit = bit_length(cards) - 1
            out[part * deck + rules.suits * (bit & 15) + ((renaming >> (2 * (bit >> 4))) & 3)] = 1
            cards ^= 1 << bit


@inline
def _ranks_of(cards: int) -> int:
    return suit_ranks(cards, 0) | suit_ranks(cards, 1) | suit_ranks(cards, 2) | suit_ranks(cards, 3)


@embedded
def _describe_hand(hole: int, board: int, more_to_come: bool, at: int, out: Array) -> None:
    """What a network would struggle to work out from the cards."""
    made, own, common = strength(hole | board), _ranks_of(hole), _ranks_of(board)
    kind, ranks = made >> CLASS_SHIFT, (made >> 13) & RANK_BITS
    out[at + kind] = 1
    if board:
        out[at + _CLASSES + (strength(board) >> CLASS_SHIFT)] = 1
    at += 2 * _CLASSES
    # One number that rises with the hand, its top rank, and how many board ranks lie above the seat's pair.
    out[at] = (kind + (bit_length(ranks) - 1 + ranks / (1 << bit_length(ranks))) / 13) / _CLASSES
    out[at + 1] = bit_length(ranks) / 13
    paired = own if count_bits(own) == 1 else own & common
    out[at + 2] = (5 - count_bits(common >> bit_length(paired))) / 5 if paired else 0
    at += _STRENGTH
    suited = flush_draw = False
    for suit in range(4):
        suited |= count_bits(suit_ranks(hole, suit)) == 2
        flush_draw |= (suit_ranks(hole, suit) > 0) & (count_bits(suit_ranks(hole | board, suit)) == 4)
    out[at] = more_to_come & flush_draw
    if more_to_come and count_bits(own | common) >= 4 and not straights_in(own | common):
        outs = 0
        for rank in range(13):
            outs += straights_in(own | common | (1 << rank)) > straights_in(common | (1 << rank))
        out[at + 1] = min(outs, 2) / 2
    at += _DRAWS
    out[at], out[at + 1] = bit_length(own) / 13, bit_length(own & -own) / 13
    out[at + 2], out[at + 3] = count_bits(own) == 1, suited


@embedded
def _describe_betting(row: Array, seat: int, rules: Rules, log_most: float, out: Array) -> None:
    seats, scale, at = rules.players, rules.scale, _betting_start(rules)
    out[at + seat] = 1
    if row[PLAYER] >= 0:
        out[at + seats + row[PLAYER]] = 1
    at += 2 * seats
    out[at + row[ROUND]] = 1
    at += rules.last_round + 1
    most, owed = seats * scale + rules.dead_pot, to_call(row, rules, seat)
    pot = pot_size(row, rules)
    out[at], out[at + 1] = pot / most, math.log1p(pot) / log_most
    out[at + 2], out[at + 3] = owed / scale, owed / (pot + owed)
    at += _POT
    for other in range(seats):
        folded_at = row[column(other, FOLDED_AT)]
        out[at + other] = min(chips_left(row, rules, other) / scale, 1)
        out[at + seats + other] = row[column(other, BET)] / scale
        out[at + 2 * seats + other] = folded_at > 0
        out[at + 3 * seats + other] = folded_at / (4 * (rules.slots + 1))
    at += 4 * seats
    last, slot = -1, 0
    for nth in range(row[RAISES]):
        record = raise_column(rules, nth)
        round_, raiser = row[record] >> 4, row[record] & 15
        slot, last = slot + 1 if round_ == last else (round_ - rules.first_round) * rules.slots, round_
        out[at + slot * (seats + 1) + raiser] = 1
        out[at + slot * (seats + 1) + seats] = row[record + 1] / scale
        if scale > _EXACT_CHIPS:
            out[at + _slots(rules) * (seats + 1) + slot] = row[record + 1] % _ODD_CHIPS / _ODD_CHIPS


@kernel
def observe(rows: Array, seats: Array, plain: Any, out: Array) -> None:
    rules = Rules(*plain)
    log_most = math.log1p(rules.players * rules.scale + rules.dead_pot)
    features = len(rules.card_bits) * (rules.last_round + 1)
    for i in range(len(rows)):
        row = rows[i]
        hole = card_set(row, rules, column(seats[i], HOLE), 2)
        flop, turn = card_set(row, rules, BOARD, 3), card_set(row, rules, BOARD + 3, 1)
        river = card_set(row, rules, BOARD + 4, 1)
        _mark_cards((hole, flop, turn, river), rules, out[i])
        if count_bits(hole) == 2:
            more_to_come = row[BOARD_SIZE] < BOARD_SIZES[rules.last_round]
            _describe_hand(hole, flop | turn | river, more_to_come, features, out[i])
        _describe_betting(row, seats[i], rules, log_most, out[i])


@inline
def _read_cards(tensor: Array, start: int, deck: int, row: Array, first: int, most: int) -> int:
    count = 0
    for card in range(deck - 1, -1, -1):
        if tensor[start + card] and count < most:
            row[first + count], count = card, count + 1
    return count


@kernel
def _find_cards(tensors: Array, deck: int, last_round: int, cards: Array) -> None:
    for i in range(len(tensors)):
        _read_cards(tensors[i], 0, deck, cards[i], 5, 2)
        for round_ in range(1, last_round + 1):
            first = BOARD_SIZES[round_ - 1]
            _read_cards(tensors[i], round_ * deck, deck, cards[i], first, BOARD_SIZES[round_] - first)


def cards_in(tensors: Array, rules: Rules) -> Array:
    """int32[n, 7]: the five cards of the board and then the two of the hand, with -1 for none."""
    cards = np.full((len(tensors), 7), -1, np.int32)
    _find_cards(tensors, len(rules.card_bits), rules.last_round, cards)
    return cards


@kernel
def restore(tensors: Array, start: Array, rules: Rules, source: Array, log: Array, rows: Array) -> None:
    """The state in which each tensor's seat is to move, with -1 for the others' cards.

    `source` is working space for one state, and `log` has no lines. Any tensor is safe to give, and one that
    the game never shows gives a state that does not look like it.
    """
    seats, deck, base = rules.players, len(rules.card_bits), _betting_start(rules)
    folds = base + 5 * seats + rules.last_round + 1 + _POT
    most_raises = (len(start) - raise_column(rules, 0)) // 2
    for i in range(len(tensors)):
        tensor, seat = tensors[i], 0
        for place in range(len(start)):
            rows[i, place] = source[place] = start[place]
        for other in range(seats):
            seat = other if tensor[base + other] else seat
            source[column(other, FOLDED_AT)] = round(tensor[folds + other] * 4 * (rules.slots + 1))
        source[PLAYER], source[DEALT] = seat, 2 * seats
        _read_cards(tensor, 0, deck, source, column(seat, HOLE), 2)
        for round_ in range(rules.first_round + 1, rules.last_round + 1):
            first = BOARD_SIZES[round_ - 1]
            if _read_cards(tensor, round_ * deck, deck, source, BOARD + first, BOARD_SIZES[round_] - first):
                source[ROUND], source[BOARD_SIZE] = round_, BOARD_SIZES[round_]
        for round_ in range(rules.first_round, source[ROUND] + 1):
            first = (round_ - rules.first_round) * rules.slots
            for slot in range(first, first + rules.slots):
                at = folds + seats + slot * (seats + 1)
                if not tensor[at + seats] or source[RAISES] == most_raises:
                    break
                record = raise_column(rules, source[RAISES])
                amount = round(np.float64(tensor[at + seats]) * rules.scale)
                if rules.scale > _EXACT_CHIPS:
                    odd = round(tensor[folds + seats + _slots(rules) * (seats + 1) + slot] * _ODD_CHIPS)
                    amount = odd + round((amount - odd) / _ODD_CHIPS) * _ODD_CHIPS
                source[record], source[record + 1] = 16 * round_, amount
                for raiser in range(seats):
                    source[record] = 16 * round_ + raiser if tensor[at + raiser] else source[record]
                source[RAISES] += 1
        replay(source, rules, rows[i], log)
