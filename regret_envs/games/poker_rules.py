"""The kernels of limit poker with one private card and public cards, shared by `leduc` and `poker`.

A deal is a rank, so deals that differ only by suit are one chance outcome. The best hand matches the most
public cards, and then has the highest rank.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from regret_envs.game import CHANCE, TERMINAL
from regret_envs.util.jit import Array, inline, kernel

FOLD, CALL, RAISE = 0, 1, 2

# A row: the player; the cards dealt; the round; its bets and its moves so far; how many seats have yet to
# act; the highest stake; one bit for each seat that has folded. Then each seat's stake, the private and the
# public cards, and for each round `slots` places, which hold action + 1.
DEALT, ROUND, BETS, MOVES, WAITING, HIGHEST, FOLDED, STAKES = range(1, 9)

#: players, ranks, suits, rounds, most bets in a round, bet sizes, slots, and each round's unit of chips
Rules = tuple[int, int, int, int, int, int, int, Array]

# The tensor: the seat; the private and each public card, one-hot; then these numbers, which follow from the
# rest but let a network generalise; each seat's stake; and for each slot a fold, a call and a raise's size.
STRENGTH, MATCHES, POT_ODDS, SUMMARY = range(4)


@kernel
def legal(rows: Array, rules: Rules, out: Array) -> None:
    most_bets, sizes = rules[4], rules[5]
    for i in range(len(rows)):
        if rows[i, 0] >= 0:
            out[i, FOLD] = rows[i, STAKES + rows[i, 0]] < rows[i, HIGHEST]
            out[i, CALL] = 1
            if rows[i, BETS] < most_bets:
                for size in range(sizes):
                    out[i, RAISE + size] = 1


@kernel
def chance(rows: Array, rules: Rules, out: Array) -> None:
    players, ranks, suits = rules[0], rules[1], rules[2]
    for i in range(len(rows)):
        for rank in range(ranks):
            out[i, rank] = suits
        for card in range(rows[i, DEALT]):
            out[i, rows[i, STAKES + players + card]] -= 1
        for rank in range(ranks):
            out[i, rank] /= ranks * suits - rows[i, DEALT]


@inline
def _next_seat(folded: int, seat: Any, players: int) -> int:
    seat = seat + 1 if seat + 1 < players else 0
    while folded >> seat & 1:
        seat = seat + 1 if seat + 1 < players else 0
    return int(seat)


@inline
def _matches(rows: Array, i: int, seat: int, players: int) -> int:
    cards, matches = STAKES + players, 0
    for card in range(players, rows[i, DEALT]):
        matches += rows[i, cards + card] == rows[i, cards + seat]
    return matches


@inline
def _showdown(rows: Array, i: int, players: int, ranks: int, out: Array) -> None:
    best, winners, count, pot = -1, 0, 0, 0.0
    for seat in range(players):
        pot += rows[i, STAKES + seat]
        if not rows[i, FOLDED] >> seat & 1:
            hand = _matches(rows, i, seat, players) * ranks + rows[i, STAKES + players + seat]
            if hand > best:
                best, winners, count = hand, 0, 0
            if hand == best:
                winners, count = winners | 1 << seat, count + 1
    for seat in range(players):
        out[i, seat] = (pot / count if winners >> seat & 1 else 0.0) - rows[i, STAKES + seat]


@kernel
def apply(rows: Array, actions: Array, rules: Rules, out: Array) -> None:
    players, ranks, _, rounds, _, _, slots, units = rules
    history = STAKES + 2 * players + rounds - 1
    for i in range(len(rows)):
        seat, action = np.int64(rows[i, 0]), actions[i]
        live = players
        for other in range(players):
            live -= rows[i, FOLDED] >> other & 1
        if seat == CHANCE:
            rows[i, STAKES + players + rows[i, DEALT]] = action
            rows[i, DEALT] += 1
            rows[i, WAITING] = live
            if rows[i, DEALT] >= players:
                rows[i, 0] = _next_seat(rows[i, FOLDED], players - 1, players)
            continue
        rows[i, history + rows[i, ROUND] * slots + rows[i, MOVES]] = action + 1
        rows[i, MOVES] += 1
        rows[i, WAITING] -= 1
        if action >= RAISE:
            rows[i, HIGHEST] += (action - CALL) * units[rows[i, ROUND]]
            rows[i, BETS] += 1
            rows[i, WAITING] = live - 1
        if action == FOLD:
            rows[i, FOLDED] |= 1 << seat
            live -= 1
        else:
            rows[i, STAKES + seat] = rows[i, HIGHEST]
        if live > 1 and rows[i, WAITING] > 0:
            rows[i, 0] = _next_seat(rows[i, FOLDED], seat, players)
        elif live > 1 and rows[i, ROUND] + 1 < rounds:
            rows[i, 0] = CHANCE
            rows[i, ROUND] += 1
            rows[i, BETS] = rows[i, MOVES] = 0
        else:
            rows[i, 0] = TERMINAL
            _showdown(rows, i, players, ranks, out)


@kernel
def observe(rows: Array, seats: Array, rules: Rules, out: Array) -> None:
    """It sets no entry twice, and reads none, as `state_keys` needs."""
    players, ranks, _, rounds, most_bets, sizes, slots, units = rules
    cards = STAKES + players
    history = cards + players + rounds - 1
    summary = players + ranks * rounds
    moves = summary + SUMMARY + players
    largest_stake = 1
    for unit in units:
        largest_stake += most_bets * sizes * unit
    for i in range(len(rows)):
        seat = seats[i]
        out[i, seat] = 1
        if seat < rows[i, DEALT]:
            out[i, players + rows[i, cards + seat]] = 1
            out[i, summary + STRENGTH] = (rows[i, cards + seat] + 1) / ranks
        for card in range(players, rows[i, DEALT]):
            out[i, players + (card - players + 1) * ranks + rows[i, cards + card]] = 1
        if rounds > 1:
            out[i, summary + MATCHES] = _matches(rows, i, seat, players) / (rounds - 1)
        owed = pot = np.int64(rows[i, HIGHEST] - rows[i, STAKES + seat])
        for other in range(players):
            pot += rows[i, STAKES + other]
            out[i, summary + SUMMARY + other] = rows[i, STAKES + other] / largest_stake
        out[i, summary + POT_ODDS] = owed / pot
        for slot in range((rows[i, ROUND] + 1) * slots):
            action = rows[i, history + slot] - 1
            if action >= RAISE:
                out[i, moves + 3 * slot + RAISE] = (action - CALL) / sizes
            elif action >= 0:
                out[i, moves + 3 * slot + action] = 1
