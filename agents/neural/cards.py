"""Inputs that suit a network to cards, so that what it learns of one card carries over to the like.

A one-hot card says nothing of which ranks are near each other, or which cards share a rank or a suit. Brown
et al. (2019) sum embeddings of rank, suit and card for that. A first layer over these counts is the same
thing, and here it also sees which ranks lie above others, and which pair with the board.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from regret_envs.game import Game
from regret_envs.util.jit import Array

_PRIVATE, _PUBLIC = ("card", "hole"), ("board", "flop", "turn", "river")

#: With more ranks than this, the counts would cost more than the rest of the network.
_MOST_RANKS = 128


class CardInputs(NamedTuple):
    """The further inputs are `tensor @ matrix`, and then the product of its first two runs of `ranks`."""

    matrix: Array
    ranks: int

    @property
    def size(self) -> int:
        return int(self.matrix.shape[1]) + self.ranks


def card_inputs(game: Game) -> CardInputs | None:
    """Those of a game whose `observation_layout` has a part called "card" or "hole"; otherwise None."""
    layout = game.observation_layout
    if (hole := next((layout[name] for name in _PRIVATE if name in layout), None)) is None:
        return None
    deck, suits = hole.stop - hole.start, getattr(getattr(game, "deck", None), "suits", 1)
    if deck // suits > _MOST_RANKS:
        return None
    ranks = np.zeros((2, game.observation_size, deck // suits), np.float32)
    by_suit = np.zeros((2, game.observation_size, suits if suits > 1 else 0), np.float32)
    for public, parts in enumerate(([hole], [layout[name] for name in _PUBLIC if name in layout])):
        for part in parts:
            cards = np.arange(part.stop - part.start) % deck
            ranks[public, part.start + np.arange(len(cards)), cards // suits] = 1
            by_suit[public, part] = (cards % suits)[:, None] == np.arange(by_suit.shape[2])
    at_least = ranks[:, :, ::-1].cumsum(axis=2)
    return CardInputs(np.hstack((*ranks, *at_least, *by_suit)), deck // suits)
