"""The constants of a hold'em game, and the columns of its states."""

from __future__ import annotations

from typing import NamedTuple

from regret_envs.util.jit import Array, inline

FOLD, CALL, RAISE = 0, 1, 2

#: How raises are sized.
LIMIT, FRACTIONS, ANY = 0, 1, 2

ROUND_NAMES = ("preflop", "flop", "turn", "river")

#: The size of the board in each round.
BOARD_SIZES = (0, 3, 4, 5)


class Rules(NamedTuple):
    """All that the kernels know of a game. Rounds are numbered from 0, which is before the flop."""

    players: int
    suits: int
    first_round: int
    last_round: int
    betting: int  #: LIMIT, FRACTIONS or ANY
    big_blind: int
    dead_pot: int  #: what a spot starts with; 0 in a game with blinds
    all_in: int  #: whether going all-in is always among the sizes
    slots: int  #: the most raises that one round can have
    scale: int  #: the most that a seat can put in
    stacks: Array  #: int64[players]
    most_raises: Array  #: int64[4]
    sizes: Array  #: float64[4, 2, ids]: by round, a bet or a raise, and id less 2; 0 where it is not offered
    card_bits: Array  #: int64[deck]
    deal: Array  #: float64[2, deck, deck] in a spot: seat 0's chance of each hand, and seat 1's weights


PLAYER = 0
ROUND = 1
DEALT = 2  #: hole cards so far
BOARD_SIZE = 3
POT = 4  #: with this round's bets
HIGHEST = 5  #: the highest bet of the round
LARGEST_RAISE = 6  #: the most by which anyone has raised in the round
ROUND_RAISES = 7
RAISES = 8  #: in all rounds
PENDING = 9  #: a bit for each seat that is still to act in the round
ACTED = 10  #: a bit for each seat that has acted since the last full raise
SHORT_ALL_INS = 11  #: the sum of the all-ins in a row that do not yet add up to a full raise
FOLDED = 12  #: a bit for each seat
BOARD = 13  #: five cards, or -1

#: Then come these columns for each seat in turn.
SEATS, SEAT_COLUMNS = 18, 5
HOLE = 0  #: two cards, or -1
BET = 2  #: in this round
SPENT = 3  #: in the whole hand
FOLDED_AT = 4  #: `moment` when it folded, or 0

# The rest is two numbers for each raise: 16 * round + seat, and the amount raised to. Those and the folds
# imply every check and call, so that a state stays small even where a hand can have thousands of moves.


@inline
def column(seat: int, which: int) -> int:
    """Where one of a seat's numbers is."""
    return SEATS + SEAT_COLUMNS * seat + which


@inline
def raise_column(rules: Rules, nth: int) -> int:
    """Where the record of a raise begins."""
    return SEATS + SEAT_COLUMNS * rules.players + 2 * nth


@inline
def moment(row: Array, rules: Rules) -> int:
    """A number above 0 that grows with each round and each raise. A seat acts at most once in each."""
    return int(1 + row[ROUND] * (rules.slots + 1) + row[ROUND_RAISES])
