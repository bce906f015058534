"""Gathers the leaves of a tree as they stream by, and packs them as `Payoffs`."""

from __future__ import annotations

import numpy as np

from regret_envs.engines.sequence_form.block_search import MOST_LEAVES, find_blocks
from regret_envs.engines.sequence_form.packing import families_of, pack_blocks
from regret_envs.engines.sequence_form.payoffs import Payoffs, Sparse, no_blocks, no_sparse
from regret_envs.engines.walk import Nodes
from regret_envs.game import Game
from regret_envs.state import TERMINAL
from regret_envs.util.arrays import DynamicArray
from regret_envs.util.jit import Array, kernel
from regret_envs.util.keys import KeyIndex


@kernel
def _place_entries(
    sequences: Array, values: Array, new: Array, cursors: Array, sparse: Sparse, fill: bool
) -> None:
    """Advance each row's cursor past these leaves, and with `fill`, write them."""
    seats = sequences.shape[1]
    for leaf in range(len(values)):
        for seat in range(seats):
            if values[leaf, seat] != 0:
                row = new[sequences[leaf, seat]]
                if fill:
                    sparse.values[cursors[row]] = values[leaf, seat]
                    for other in range(seats - 1):
                        sparse.others[cursors[row], other] = new[sequences[leaf, other + (other >= seat)]]
                cursors[row] += 1


class SparseLeaves:
    """Gathers the leaves of any game, as a sparse matrix over sequences.

    With `search`, they become dense blocks instead if they turn out to fill some.
    """

    def __init__(self, game: Game, *, search: bool) -> None:
        self._seats = game.num_players
        #: A hash of the seats' moves before each leaf, for as long as a search is planned.
        self._lines = DynamicArray(np.uint64) if search else None
        self._chunks: list[tuple[Array, Array]] = []

    def add(self, nodes: Nodes, sequences: Array, hands: Array, public: Array) -> None:
        rows, reach, returns = np.flatnonzero(nodes.players == TERMINAL), nodes.weights, nodes.returns
        if len(rows):
            self._chunks.append(
                (sequences.take(rows, axis=0), returns.take(rows, axis=0) * reach[rows, None])
            )
            if self._lines is not None:
                self._lines.extend(public[rows])
                self._lines = self._lines if len(self._lines) <= MOST_LEAVES else None

    def finish(self, new_sequence: Array, roots: Array, public_sequences: Array) -> Payoffs:
        if self._lines and (found := find_blocks(self._lines.array, self._chunks)):
            return Payoffs(no_sparse(), pack_blocks(*found, new_sequence))
        starts = np.zeros(len(new_sequence) + 1, np.uint64)
        for chunk in self._chunks:
            _place_entries(*chunk, new_sequence, starts[1:], no_sparse(), False)
        np.cumsum(starts, out=starts)
        size = int(starts[-1])
        sparse = Sparse(starts, np.empty((size, self._seats - 1), np.uint32), np.empty(size))
        cursors = starts.copy()
        self._chunks.reverse()
        while self._chunks:
            _place_entries(*self._chunks.pop(), new_sequence, cursors, sparse, True)
        return Payoffs(sparse, no_blocks())


@kernel
def _fill_blocks(
    rows: Array,
    blocks: Array,
    reach: Array,
    returns: Array,
    sequences: Array,
    hands: Array,
    ends: Array,
    values: Array,
) -> None:
    for i in range(len(rows)):
        row, block = rows[i], blocks[i]
        for seat in range(2):
            ends[block, seat, hands[row, seat]] = sequences[row, seat]
        for seat in range(values.shape[1]):
            values[block, seat, hands[row, 0], hands[row, 1]] = reach[row] * returns[row, seat]


class BlockLeaves:
    """Gathers the leaves of a game with `num_hands`, as a dense block for each public history."""

    def __init__(self, game: Game) -> None:
        hands = game.num_hands
        self._index = KeyIndex()
        self._ends = DynamicArray(np.int32, 2, hands)
        self._values = DynamicArray(np.float64, 1 if game.zero_sum else 2, hands, hands)

    def add(self, nodes: Nodes, sequences: Array, hands: Array, public: Array) -> None:
        rows, reach, returns = np.flatnonzero(nodes.players == TERMINAL), nodes.weights, nodes.returns
        blocks = self._index.add(public[rows])
        self._ends.grow_to(len(self._index))
        self._values.grow_to(len(self._index))
        _fill_blocks(rows, blocks, reach, returns, sequences, hands, self._ends.array, self._values.array)

    def finish(self, new_sequence: Array, roots: Array, public_sequences: Array) -> Payoffs:
        ends = self._ends.array
        families = families_of(ends, public_sequences)
        return Payoffs(no_sparse(), pack_blocks(ends, self._values.array, families, new_sequence))
