"""Finds dense blocks among the leaves of a game of two seats that declares no private hands.

Leaves are put in one block if the seats made the same moves before them, and a chain of shared sequences
joins them. In a card game that gives a block for each betting line and board. The grouping decides only the
speed: however it falls, each leaf is added to exactly one cell, whose row and column are its own sequences.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from regret_envs.util.jit import Array, kernel
from regret_envs.util.keys import KeyIndex
from regret_envs.util.simd import LANES

#: A smaller tree has nothing to gain, and in a larger one the search would take too much memory.
FEWEST_LEAVES, MOST_LEAVES = 1000, 1 << 23


@kernel
def _join(first: Array, second: Array, leader: Array) -> None:
    """Union-find. Each of `leader`, which starts as 0, 1, 2, ..., ends as the lowest member of its set."""
    for edge in range(len(first)):
        one, other = first[edge], second[edge]
        while leader[one] != one:
            leader[one] = leader[leader[one]]
            one = leader[one]
        while leader[other] != other:
            leader[other] = leader[leader[other]]
            other = leader[other]
        leader[max(one, other)] = min(one, other)
    for member in range(len(leader)):
        leader[member] = leader[leader[member]]


def _components(first: Array, second: Array, size: int) -> Array:
    """For each vertex of a graph with these edges, the lowest that it is connected to."""
    leader = np.arange(size, dtype=np.int64)
    _join(np.ascontiguousarray(first, np.int64), np.ascontiguousarray(second, np.int64), leader)
    return leader


def _ranks(groups: Array) -> Array:
    """For each entry, how many earlier ones are in its group."""
    order, ranks = np.argsort(groups, kind="stable"), np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _is_faster(blocks: int, hands: int, entries: float) -> bool:
    """A block's row costs about three entries of a sparse matrix, and one more for each vector in it."""
    return blocks * hands * (3 + -(-hands // LANES)) < entries and blocks * hands * hands <= 2 * entries


def find_blocks(lines: Array, chunks: Sequence[tuple[Array, Array]]) -> tuple[Array, Array, Array] | None:
    """The ends, values and families that `pack_blocks` takes, or None if a sparse matrix is as good.

    Args:
        lines: For each leaf, a hash of the seats' moves before it.
        chunks: The leaves' sequences and their payoffs weighted by chance, both as [leaves, 2], in parts.
    """
    if len(lines) < FEWEST_LEAVES:
        return None
    index = KeyIndex()
    line = index.add(lines).astype(np.int64)
    if len(index) * 16 > len(lines):  # even a block for each line would be too small
        return None
    sequences, paid = (np.concatenate(parts) for parts in zip(*chunks, strict=True))

    # A vertex is a seat's sequence on one line, and each leaf is an edge between two.
    (own, row), (other, column) = (
        np.unique(line << 32 | sequences[:, seat], return_inverse=True) for seat in range(2)
    )
    leaders = _components(row, len(own) + column, len(own) + len(other))
    block_of = np.split(np.unique(leaders, return_inverse=True)[1], [len(own)])
    hand_of = [_ranks(blocks) for blocks in block_of]
    count, hands = int(block_of[0].max()) + 1, int(max(ranks.max() for ranks in hand_of)) + 1
    if not _is_faster(count, hands, np.count_nonzero(paid) / 2):
        return None

    ends, families = np.zeros((count, 2, hands), np.int32), np.empty((2, count), np.int64)
    for seat, vertices in enumerate((own, other)):
        sequence = vertices & 0xFFFFFFFF
        ends[block_of[seat], seat, hand_of[seat]] = sequence
        moved, size = sequence != seat, count + int(sequence.max()) + 1
        families[seat] = _components(block_of[seat][moved], count + sequence[moved], size)[:count]
    cells = (block_of[0][row] * hands + hand_of[0][row]) * hands + hand_of[1][column]
    seats = 1 if np.array_equal(paid[:, 0], -paid[:, 1]) else 2
    values = [np.bincount(cells, paid[:, seat], count * hands * hands) for seat in range(seats)]
    return ends, np.stack([each.reshape(count, hands, hands) for each in values], axis=1), families
