"""The payoffs of a tree, weighted by chance, and their product with the other seats' reach."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from regret_envs.util.jit import Array, inline
from regret_envs.util.simd import LANES, panel_product

_LONG_ROW = np.uint64(8)


class Sparse(NamedTuple):
    """One row for each sequence, with an entry for each leaf that it ends in and that pays its seat."""

    starts: Array  #: each row's first entry
    others: Array  #: [entries, seats - 1]: the other seats' sequences
    values: Array


class Blocks(NamedTuple):
    """For two seats with private hands: one dense block, over pairs of hands, for each public leaf.

    Most blocks are multiples of a few patterns (a fold, or a showdown on some board), which are stored once.
    Every array is indexed by seat first. A seat's blocks are sorted so that those with the same rows are
    neighbours.
    """

    rows: Array  #: [2, n, hands]: the seat's sequence for each hand
    columns: Array  #: [2, n, hands]: the other seat's
    pattern: Array  #: [2, n]
    scale: Array  #: [2, n]
    run: Array  #: [2, n + 1]: the first block with the same rows
    place: Array  #: [2, n]: the last sequence that the block's run writes to, by which runs are sorted
    patterns: Array  #: [2, patterns, panels, hands, LANES]: LANES rows at a time, column by column


class Payoffs(NamedTuple):
    """One of the two is empty, and both are if the game is factored."""

    sparse: Sparse
    blocks: Blocks


def no_sparse() -> Sparse:
    return Sparse(np.zeros(0, np.uint64), np.zeros((0, 1), np.uint32), np.zeros(0))


def no_blocks() -> Blocks:
    sequences, numbers = np.zeros((2, 0, 1), np.uint32), np.zeros((2, 0), np.uint32)
    patterns = np.zeros((2, 0, 1, 1, LANES))
    return Blocks(sequences, sequences, numbers, np.zeros((2, 0)), numbers, numbers, patterns)


@inline
def _row_at(starts: Array, low: int, high: int, part: int, parts: int) -> int:
    """The row that begins the part-th of equal shares of the work in rows low to high."""
    if part == 0 or part == parts:
        return high if part else low
    goal = (np.int64(starts[low]) + 4 * low) * (parts - part) + (np.int64(starts[high]) + 4 * high) * part
    while low < high:
        middle = (low + high) // 2
        if (np.int64(starts[middle]) + 4 * middle) * parts < goal:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def _sparse_product(sparse: Sparse, low: int, high: int, reach: Array, out: Array) -> None:
    starts, others, values = sparse
    one = np.uint64(1)
    if others.shape[1] == 1:
        columns = others.flat
        for row in range(np.uint64(low), np.uint64(high)):
            entry, end, total = starts[row], starts[row + one], 0.0
            # Four at a time, since in a long row each addition would otherwise wait for the last.
            while end - entry >= _LONG_ROW:
                second, third, fourth = entry + one, entry + one + one, entry + one + one + one
                left = values[entry] * reach[columns[entry]] + values[second] * reach[columns[second]]
                right = values[third] * reach[columns[third]] + values[fourth] * reach[columns[fourth]]
                total += left + right
                entry = fourth + one
            while entry < end:
                total += values[entry] * reach[columns[entry]]
                entry += one
            out[row] = total
        return
    for row in range(np.uint64(low), np.uint64(high)):
        total = 0.0
        for entry in range(starts[row], starts[row + one]):
            term = values[entry]
            for other in range(others.shape[1]):
                term *= reach[others[entry, other]]
            total += term
        out[row] = total


@inline
def _block_product(
    blocks: Blocks, seat: int, first: int, last: int, reach: Array, out: Array, work: Array
) -> None:
    rows, columns, pattern, scale, _, _, patterns = blocks
    _, count, panels, hands, _ = patterns.shape
    product = np.uint64(hands)
    for block in range(np.uint64(first), np.uint64(last)):
        reached = 0.0
        for hand in range(hands):
            work[hand] = weight = reach[columns[seat, block, hand]]
            reached += weight
        if reached == 0:
            continue
        start = (seat * count + np.int64(pattern[seat, block])) * panels
        for panel in range(0, panels - 1, 2):
            panel_product(patterns, (start + panel) * hands * LANES, work, hands, hands + panel * LANES, 2)
        if panels % 2:
            panel_product(
                patterns, (start + panels - 1) * hands * LANES, work, hands, hands + (panels - 1) * LANES, 1
            )
        factor = scale[seat, block]
        for hand in range(product):
            out[rows[seat, block, hand]] += factor * work[product + hand]


@inline
def _block_at(blocks: Blocks, seat: int, sequence: int) -> int:
    """The first block whose run is sorted at this sequence or after it."""
    low, high = 0, blocks.rows.shape[1]
    while low < high:
        middle = (low + high) // 2
        if blocks.place[seat, middle] < sequence:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def counterfactual_values(
    payoffs: Payoffs,
    seat: int,
    low: int,
    high: int,
    reach: Array,
    out: Array,
    work: Array,
    part: int,
    parts: int,
) -> None:
    """For a seat's sequences from low to high, what the leaves that end each pay, given the others' reach.

    `out` must hold zeros there. Different parts and ranges write to different sequences, the empty one aside.
    A block may reach outside its range, so the values are whole only once all the seat's ranges are done.
    """
    sparse, blocks = payoffs
    if blocks.rows.shape[1]:
        start = _block_at(blocks, seat, low)
        count = _block_at(blocks, seat, high) - start
        first = blocks.run[seat, start + count * part // parts]
        last = blocks.run[seat, start + count * (part + 1) // parts]
        _block_product(blocks, seat, first, last, reach, out, work)
    elif len(sparse.starts):
        first_row = _row_at(sparse.starts, low, high, part, parts)
        _sparse_product(sparse, first_row, _row_at(sparse.starts, low, high, part + 1, parts), reach, out)
