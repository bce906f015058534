"""Locks on the public tree."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agents.cfr.locks import Lock, holds_nowhere, lock_probabilities
from regret_envs.holdem.game import HoldemGame
from regret_envs.holdem.hand import Hand
from regret_envs.holdem.layout import BLANK, PLAYER
from regret_envs.holdem.lines import boards_like, in_any_suits, read_line, with_hands
from regret_envs.holdem.public_tree.engine import Layout
from regret_envs.holdem.ranges import parse_range
from regret_envs.util.jit import Array
from regret_envs.util.vectors import WIDTH


class HoldemLock(NamedTuple):
    """A lock, read for a hold'em game."""

    given: Lock
    line: Hand
    hands: Array  #: bool[hands]
    probs: Array

    @classmethod
    def of(cls, game: HoldemGame, lock: Lock) -> HoldemLock:
        line = read_line(game, lock.line)
        hands = parse_range(lock.hands, game.deck, "lock's range") > 0
        return cls(lock, line, hands, lock_probabilities(game, line.state[None], lock))


def locked_entries(layout: Layout, locks: Sequence[HoldemLock]) -> list[tuple[Array, Array]]:
    """For each seat, the locked places of its public-tree table, and their probabilities. Later locks win."""
    (tree, lookup), game = layout, layout.tree.game
    found: list[list[tuple[Array, Array]]] = [
        [(np.zeros(0, np.int64), np.zeros(0, np.float32))] for _ in range(2)
    ]
    for lock in locks:
        seat, decision = int(lock.line.state[PLAYER]), lookup.decision_at(lock.line.state)
        if max(lock.line.board, default=BLANK) == BLANK:
            # Where suits are renamed and no card is named, the kept boards stand for all of them.
            kept = tree.boards.cards[tree.boards.tables.depth == lookup.decisions[decision, 1]]
            batches = with_hands(game, kept, in_any_suits(game, lock.hands))
        else:
            batches = with_hands(game, boards_like(game, lock.line.board), lock.hands)
        places = np.unique(np.concatenate([lookup.places(np.full(len(c), decision), c) for c in batches]))
        if not len(places := places[places >= 0]):
            raise holds_nowhere(lock.given)
        entries = places[:, None] + WIDTH * np.arange(len(lock.probs))
        found[seat].append((entries.ravel(), np.tile(lock.probs.astype(np.float32), len(places))))
    result = []
    for parts in found:
        entries, probs = (np.concatenate(column)[::-1] for column in zip(*parts, strict=True))
        entries, last = np.unique(entries, return_index=True)
        result.append((entries, probs[last]))
    return result
