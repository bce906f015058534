"""Gathers the leaves of a tree as they stream by, and packs them as `Payoffs`."""

from __future__ import annotations

import numpy as np

from regret_envs.engines.sequence_form.payoffs import Blocks, Payoffs, Sparse, no_blocks, no_sparse
from regret_envs.game import Game
from regret_envs.util.arrays import DynamicArray
from regret_envs.util.jit import Array, kernel
from regret_envs.util.keys import KeyIndex
from regret_envs.util.simd import LANES

#: Blocks that differ by no more than rounding, once scaled to a largest entry of 1, share a pattern.
_ROUNDING = 1e-15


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
    """Gathers the leaves of any game, as a sparse matrix over sequences."""

    def __init__(self, game: Game) -> None:
        self._seats = game.num_players
        self._chunks: list[tuple[Array, Array]] = []

    def add(
        self, rows: Array, reach: Array, returns: Array, sequences: Array, hands: Array, public: Array
    ) -> None:
        if len(rows):
            self._chunks.append(
                (sequences.take(rows, axis=0), returns.take(rows, axis=0) * reach[rows, None])
            )

    def finish(self, new_sequence: Array, roots: Array, public_sequences: Array) -> Payoffs:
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


@kernel
def _find_patterns(values: Array, scale: Array, sketch: Array) -> None:
    """Scale each flat block in place to a largest entry of 1, and sum it with irregular weights."""
    for block in range(len(values)):
        largest, first = 0.0, 0.0
        for value in values[block]:
            largest = max(largest, abs(value))
            first = first if first else value
        scale[block] = largest if first > 0 else -largest
        if largest:
            for i in range(values.shape[1]):
                values[block, i] /= scale[block]
                sketch[block] += values[block, i] * ((i * i * 7919 + i * 104729) % 1000003)


@kernel
def _split_unlike(values: Array, model: Array) -> None:
    for block in range(len(values)):
        for i in range(values.shape[1]):
            if abs(values[block, i] - values[model[block], i]) > _ROUNDING:
                model[block] = block


class BlockLeaves:
    """Gathers the leaves of a game with `num_hands`, as a dense block for each public history."""

    def __init__(self, game: Game) -> None:
        self._hands = hands = game.num_hands
        self._index = KeyIndex()
        self._ends = DynamicArray(np.int32, 2, hands)
        self._values = DynamicArray(np.float64, 1 if game.zero_sum else 2, hands, hands)

    def add(
        self, rows: Array, reach: Array, returns: Array, sequences: Array, hands: Array, public: Array
    ) -> None:
        blocks = self._index.add(public[rows])
        self._ends.grow_to(len(self._index))
        self._values.grow_to(len(self._index))
        _fill_blocks(rows, blocks, reach, returns, sequences, hands, self._ends.array, self._values.array)

    def finish(self, new_sequence: Array, roots: Array, public_sequences: Array) -> Payoffs:
        count, hands = len(self._index), self._hands
        values = self._values.array.reshape(-1, hands * hands)
        scale: Array = np.zeros(len(values))
        sketch = np.zeros(len(values))
        _find_patterns(values, scale, sketch)
        _, first, like = np.unique(sketch.astype(np.float32), return_index=True, return_inverse=True)
        model = first[like]
        _split_unlike(values, model)
        kept, pattern = np.unique(model, return_inverse=True)
        scale, pattern = scale.reshape(count, -1).T, pattern.reshape(count, -1).T
        if len(scale) == 1:
            scale, pattern = np.concatenate((scale, -scale)), pattern.repeat(2, axis=0)

        panels = -(-hands // LANES)
        patterns = np.zeros((2, len(kept), panels, hands, LANES))
        dense = values[kept].reshape(-1, hands, hands)
        for seat, by_column in enumerate((dense.transpose(0, 2, 1), dense)):
            for panel in range(panels):
                part = by_column[:, :, panel * LANES : (panel + 1) * LANES]
                patterns[seat, :, panel, :, : part.shape[2]] = part

        # A hand that cannot reach a block has zeros there, and points at the seat's empty sequence.
        ends = np.maximum(self._ends.array, np.arange(2)[:, None]).transpose(1, 0, 2)
        places = new_sequence[ends]
        sides = []
        for seat in range(2):
            _, first, like = np.unique(
                public_sequences[ends[seat].max(axis=1)], return_index=True, return_inverse=True
            )
            order = np.argsort(first[like], kind="stable")
            runs = first[like][order]
            run = np.append(np.searchsorted(runs, runs), count).astype(np.uint32)
            numbers = pattern[seat, order].astype(np.uint32)
            sides.append((places[seat, order], places[1 - seat, order], numbers, scale[seat, order], run))
        rows, columns, pattern, scale, run = (np.stack(column) for column in zip(*sides, strict=True))
        return Payoffs(no_sparse(), Blocks(rows, columns, pattern, scale, run, patterns))
