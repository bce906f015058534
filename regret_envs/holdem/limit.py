"""Limit hold'em, and its short form that ends on the flop."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from regret_envs.errors import check_int
from regret_envs.game import built_in
from regret_envs.holdem import options
from regret_envs.holdem.cards import Deck
from regret_envs.holdem.game import HoldemGame, first_round, make_rules
from regret_envs.holdem.layout import LIMIT


@built_in
class LimitHoldem(HoldemGame):
    """Limit Texas hold'em.

    A bet is one big blind in the first two rounds, and two later. There are at most three raises before the
    flop, and four bets and raises in each later round.

    Args:
        players: From 2 to 9. Seat 0 posts the small blind, and seat 1 the big blind.
        blinds: The small and the big blind.
        rounds: How many of preflop, flop, turn and river are played.
        ranks: The deck has this many of the lowest ranks.
        suits: And this many suits.
        board: Start a heads-up spot at this board, such as "Ks8d5c". Seat 0 then acts first.
        pot: The spot's pot.
        ranges: The two seats' ranges in the spot, such as "QQ+, AKs", or their files. By default, every hand.
    """

    name = "limit_holdem"
    action_names = ("fold", "call", "raise")

    def __init__(
        self,
        players: int = 2,
        blinds: Sequence[int] = (50, 100),
        rounds: int = 4,
        ranks: int = 13,
        suits: int = 4,
        board: str | None = None,
        pot: int | None = None,
        ranges: Sequence[Any] | None = None,
    ) -> None:
        players, rounds = check_int("players", players, 2, 9), check_int("rounds", rounds, 1, 4)
        deck, checked_blinds = Deck(ranks, suits), options.check_blinds(blinds, options.MAX_CHIPS // 25)
        spot = options.check_spot(board, pot, ranges, deck, players, rounds)
        written = {"players": players, "blinds": checked_blinds, "rounds": rounds}
        self._set_up_limit(written, deck, spot, players, checked_blinds, rounds)

    def _set_up_limit(
        self,
        written: dict[str, Any],
        deck: Deck,
        spot: options.Spot | None,
        players: int,
        blinds: tuple[int, int],
        rounds: int,
    ) -> None:
        scale = blinds[1] * sum((4, 4, 8, 8)[first_round(spot) : rounds])
        # No one is ever all-in, since each seat has a chip more than it can put in.
        rules = make_rules(
            deck,
            rounds,
            spot,
            blinds[1],
            np.full(players, scale + 1, np.int64),
            betting=LIMIT,
            slots=4,
            scale=scale,
            most_raises=np.array([3, 4, 4, 4], np.int64),
        )
        self._set_up(written | {"ranks": deck.ranks, "suits": deck.suits}, deck, spot, blinds, 0, rules)


@built_in
class FlopHoldem(LimitHoldem):
    """Flop hold'em (Brown et al. 2019): heads-up limit hold'em that ends after the flop.

    Args:
        ranks: The deck has this many of the lowest ranks.
        suits: And this many suits.
    """

    name = "flop_holdem"

    def __init__(self, ranks: int = 13, suits: int = 4) -> None:
        self._set_up_limit({}, Deck(ranks, suits), None, 2, (50, 100), 2)
