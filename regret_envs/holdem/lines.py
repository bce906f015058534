"""Lines of play as people write them, such as "check, bet 33, call / 2h, check"."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regret_envs.engines.lines import choose_move, split_line
from regret_envs.errors import InputError
from regret_envs.holdem.game import HoldemGame
from regret_envs.holdem.layout import BOARD_SIZES, PLAYER, ROUND
from regret_envs.holdem.public_tree.slots import deal_unseen
from regret_envs.state import CHANCE, TERMINAL
from regret_envs.util.jit import Array

_CARDS = re.compile(r"(?:(?:[2-9tjqka]|10)[cdhs♣♦♥♠] ?)+", re.IGNORECASE)


class Line(NamedTuple):
    """The decision at the end of a line."""

    state: Array  #: with made-up cards
    #: The board's cards by round, from the flop on, as far as the line goes. None stands for any.
    deals: list[list[int] | None]

    @property
    def board(self) -> list[int] | None:
        """The whole board, if the line names all of it."""
        return None if None in self.deals else [card for deal in self.deals for card in deal or ()]


def follow_line(game: HoldemGame, line: str | Sequence[str]) -> Line:
    """The decision that a line leads to. Cards may stand where they are dealt, and are otherwise any."""
    states, words = game.initial_batch(1), split_line(line)
    fixed = [] if game.spot is None else game.spot.board
    deals: list[list[int] | None] = [
        fixed[a:b] for a, b in itertools.pairwise(BOARD_SIZES) if b <= len(fixed)
    ]
    deal_unseen(game, states, len(fixed))
    done: list[str] = []
    while words or states[0, PLAYER] < 0:
        if states[0, PLAYER] == TERMINAL:
            raise InputError(f"The hand is over after {', '.join(done)!r}, so no one is to move there.")
        if states[0, PLAYER] == CHANCE:
            size = BOARD_SIZES[states[0, ROUND]]
            count, named = size - BOARD_SIZES[states[0, ROUND] - 1], ""
            while words and _CARDS.fullmatch(words[0]) and len(game.deck.parse(named)) < count:
                named += words.pop(0)
            known = game.deck.text(card for deal in deals for card in deal or ())
            cards = game.deck.parse(known + named, "board")[len(known) // 2 :]
            if named and len(cards) != count:
                raise InputError(
                    f"After {', '.join(done)!r} the board gets {count} cards, and not {named!r}."
                )
            deals.append(sorted(cards, reverse=True) or None)
            done += [named] * bool(named)
            deal_unseen(game, states, size)
        else:
            game.apply(states, np.array([choose_move(game, states, words[0], done)], np.int32))
            done.append(words.pop(0))
    return Line(states[0], deals)


def boards_of(game: HoldemGame, line: Line) -> Array:
    """int32[n, 5]: every board that fits a line, with -1 for cards to come."""
    named = {card for deal in line.deals for card in deal or ()}
    boards: list[tuple[int, ...]] = [()]
    for round_, deal in enumerate(line.deals, 1):
        count = BOARD_SIZES[round_] - BOARD_SIZES[round_ - 1]
        free = sorted(set(range(game.deck.size)) - named, reverse=True)
        options = [tuple(deal)] if deal else list(itertools.combinations(free, count))
        boards = [board + cards for board in boards for cards in options if not set(board) & set(cards)]
    return np.array([[*board, *[-1] * (5 - len(board))] for board in boards], np.int32)
