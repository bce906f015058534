"""One seat's pass of CFR by bucket, on an exact engine."""

from __future__ import annotations

from collections.abc import Iterable
from functools import singledispatch
from typing import Any, Protocol

import numpy as np

from agents.policies.tabular import SparseRows
from regret_envs.abstraction.buckets import BucketedGame
from regret_envs.engines.playout import batch_rows
from regret_envs.engines.sequence_form import Tree
from regret_envs.game import Game
from regret_envs.util.jit import Array
from regret_envs.util.keys import KeyIndex, first_of_new, observation_keys


def list_rows(game: Game, batches: Iterable[Array]) -> tuple[KeyIndex, SparseRows, Array]:
    """The distinct observations of some states, their legal actions, and the row of each state."""
    index, counts, actions, found = KeyIndex(), [np.zeros(1, np.int64)], [], []
    for states in batches:
        masks, known = game.legal_mask(states), len(index)
        found.append(index.add(observation_keys(game.observe(states, game.player(states)), masks)))
        masks = masks[first_of_new(found[-1], known, len(index))]
        counts.append(np.count_nonzero(masks, axis=1))
        actions.append(masks.nonzero()[1].astype(np.int32))
    rows = SparseRows(np.concatenate(counts).cumsum(), np.concatenate(actions), np.zeros(0))
    return index, rows, np.concatenate(found)


class Passes(Protocol):
    """An exact engine, seen through the buckets. A *cell* is one action of one bucket."""

    num_nodes: int
    #: The key of each bucket's observation, and its legal actions.
    index: KeyIndex
    rows: SparseRows

    def cells_of(self, seat: int) -> slice:
        """A seat's cells."""

    def run(self, seat: int, strategy: Array, regrets: Array, reach: Array) -> None:
        """Add a seat's counterfactual regrets to its cells, and the next seat's reach to that one's."""


class SequencePasses:
    """On the sequence form, where each real sequence belongs to one cell."""

    def __init__(self, tree: Tree, game: BucketedGame) -> None:
        self._tree, self.num_nodes, step = tree, tree.num_nodes, batch_rows(game)
        batches = (tree.states[start : start + step] for start in range(0, len(tree.states), step))
        self.index, self.rows, row_of = list_rows(game, batches)
        starts, sequences = tree.sequences_at(np.arange(len(row_of)))
        self._cells = np.zeros(tree.num_sequences, np.int64)
        self._cells[sequences] = np.arange(len(sequences)) + (self.rows.starts[row_of] - starts[:-1]).repeat(
            np.diff(starts)
        )
        # The seats have no bucket in common, and their rows are in the order of the seats.
        self._seat_cells = self.rows.starts[np.append(row_of, len(self.index))[tree.seat_infosets]]

    def cells_of(self, seat: int) -> slice:
        return slice(self._seat_cells[seat], self._seat_cells[seat + 1])

    def run(self, seat: int, strategy: Array, regrets: Array, reach: Array) -> None:
        tree, real = self._tree, strategy[self._cells]
        values = tree.sequence_values(seat, real_reach := tree.reach(real), real)
        own = slice(tree.treeplex.roots[seat] + 1, tree.treeplex.roots[seat + 1])
        values[own] -= np.bincount(tree.owner[own], real[own] * values[own])[tree.owner[own]]
        for whose, numbers, totals in (
            (seat, values, regrets),
            ((seat + 1) % tree.game.num_players, real_reach, reach),
        ):
            moves = slice(tree.treeplex.roots[whose] + 1, tree.treeplex.roots[whose + 1])
            totals += np.bincount(self._cells[moves], numbers[moves], len(totals))


@singledispatch
def passes_on(engine: Any, game: BucketedGame) -> Passes:
    """The passes of a game, on the engine of its real cards. A game's own engine registers its here."""
    return SequencePasses(engine, game)
