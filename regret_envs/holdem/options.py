"""Checks the options of a hold'em game, and works out what follows from them."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from regret_envs.abstraction.sizes import check_sizes, is_list
from regret_envs.errors import InputError, InputTypeError, check_choice, check_int
from regret_envs.games.base import MAX_OBSERVATION_SIZE
from regret_envs.holdem.cards import Deck
from regret_envs.holdem.layout import BOARD_SIZES, ROUND_NAMES
from regret_envs.holdem.range_files import read_range
from regret_envs.util.jit import Array

#: A seat's chips must fit in 32 bits. With `bets="any"` each chip is an action, so stacks are smaller.
MAX_CHIPS, MAX_CHIPS_FOR_ANY = 10**9, 100_000


class Spot(NamedTuple):
    """Where a heads-up game starts, if not before the flop."""

    board: list[int]
    pot: int
    ranges: Array  #: float64[2, hands], with 0 for the hands that the board blocks
    #: The chance that two hands, drawn each from its own range, share no card.
    unblocked: float


def check_chips(name: str, given: Any, least: int, most: int = MAX_CHIPS) -> int:
    """An amount of chips."""
    if isinstance(given, float | np.floating) and math.isfinite(given) and given > 0 and given % 1:
        scale = next((10**power for power in (1, 2) if round(float(given) * 10**power, 4) % 1 == 0), 1000)
        raise InputError(
            f"Chips are whole numbers, and {name} is {given:g}. Multiply the pot, the stacks, the blinds and "
            f"any antes by {scale}, so that it is {round(given * scale):,}, and divide results by {scale}."
        )
    if isinstance(given, numbers.Real) and most == MAX_CHIPS_FOR_ANY < float(given):
        raise InputError(
            f"With bets='any' each chip is an action, so {name} can be at most {most:,}, not {given}. Divide "
            f"all amounts by the smallest chip, or give bet sizes, which allow up to {MAX_CHIPS:,}."
        )
    return check_int(name, given, least, most)


def check_blinds(blinds: Any, most: int = MAX_CHIPS) -> tuple[int, int]:
    """The small and the big blind."""
    if not is_list(blinds) or len(blinds) != 2:
        raise InputTypeError(f"blinds must be the small and the big blind, as in (1, 2), not {blinds!r}.")
    big = check_chips("the big blind", blinds[1], 1, most)
    return check_chips("the small blind", blinds[0], 0, big), big


def check_by_seat(name: str, given: Any, players: int, least: int, most: int = MAX_CHIPS) -> Array:
    """int64[players]: an amount for each seat, from one for all or from a list."""
    if is_list(given) and len(given) != players:
        raise InputError(f"{name} must be one number, or one for each of the {players} seats, not {given!r}.")
    amounts = given if is_list(given) else [given] * players
    return np.array([check_chips(name, chips, least, most) for chips in amounts], np.int64)


def sizes_by_round(
    name: str, given: Any, played: range, default: Mapping[str, tuple[float, ...]] | None = None
) -> dict[str, tuple[float, ...]]:
    """The fractions of the pot, sorted, for each round that is played."""
    rounds, checked = [ROUND_NAMES[round_] for round_ in played], check_sizes(name, given)
    if not isinstance(checked, Mapping):
        return dict.fromkeys(rounds, checked)
    named = dict(default or {})
    for key, sizes in checked.items():
        named[check_choice(f"round in {name}", key.lower().replace("-", ""), ROUND_NAMES)] = sizes
    if missing := [round_ for round_ in rounds if round_ not in named]:
        raise InputError(f"{name} has no sizes for {missing[0]!r}. Give some, or () for only all-in.")
    return {round_: named[round_] for round_ in rounds}


def check_spot(board: Any, pot: Any, ranges: Any, deck: Deck, players: int, rounds: int) -> Spot | None:
    if board is None:
        if pot is not None or ranges is not None:
            raise InputError("pot and ranges describe a spot, which needs a board too, such as 'Ks8d5c'.")
        return None
    cards, sizes = deck.parse(board, "board"), BOARD_SIZES[1:rounds]
    if len(cards) not in sizes:
        allowed = f"a board has {' or '.join(map(str, sizes))}" if sizes else "there is no board"
        raise InputError(f"The board {board!r} has {len(cards)} cards, and with rounds={rounds} {allowed}.")
    if players != 2:
        raise InputError(f"A spot is heads-up, so it cannot have players={players}.")
    if pot is None:
        raise InputError("A spot needs the size of its pot. Give pot=, in chips.")
    ranges = (None, None) if ranges is None else ranges
    if isinstance(ranges, str | Mapping) or not hasattr(ranges, "__len__") or len(ranges) != 2:
        raise InputTypeError("ranges must be a pair, with seat 0's range first, as in ('QQ+,AKs', '22+').")
    weights = np.array([read_range(ranges[seat], deck, f"range of seat {seat}") for seat in range(2)])
    weights *= deck.free_of(cards)
    for seat in np.flatnonzero(~weights.any(axis=1)):
        shown = f" {ranges[seat][:80]!r}" if isinstance(ranges[seat], str) else ""
        raise InputError(f"The board {deck.text(cards)} blocks every hand in seat {seat}'s range{shown}.")
    first, second = weights / weights.max(axis=1, keepdims=True)
    unblocked = float(first @ deck.unblocked(second) / (first.sum() * second.sum()))
    cards[:3] = sorted(cards[:3], reverse=True)
    return Spot(cards, check_chips("pot", pot, 1), weights, unblocked)


def deal_weights(spot: Spot | None, deck: Deck) -> Array:
    """`Rules.deal`. A pair of hands that share no card comes in proportion to the product of its weights."""
    if spot is None:
        return np.zeros((2, 0, 0))
    first, second = spot.ranges / spot.ranges.max(axis=1, keepdims=True)
    first = first * np.where(deck.hand_bits[:, None] & deck.hand_bits, 0, second).sum(axis=1)
    if not first.any():
        raise InputError("The two ranges block each other wholly: every pair of their hands shares a card.")
    deal: Array = np.where(deck.hand_numbers >= 0, np.array([first, second])[:, deck.hand_numbers], 0)
    return np.ascontiguousarray(deal)


def most_raises(stacks: Sequence[int], big_blind: int, least_fraction: float | None, pot: int) -> int:
    """A bound on the raises in one round. `least_fraction` is 0 for any amount, and None for only all-in."""
    # Each all-in that raises goes higher than the last, so there is at most one for each size of stack.
    raises, highest, top = len(set(stacks)), 0, max(stacks)
    if least_fraction == 0:
        return raises + top // big_blind
    while least_fraction is not None and raises <= MAX_OBSERVATION_SIZE:
        highest += max(big_blind, math.floor(least_fraction * (pot + 2 * highest) + 0.5))
        if highest >= top:
            break
        raises += 1
    return raises
