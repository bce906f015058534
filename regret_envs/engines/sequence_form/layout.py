"""The order of information sets and sequences in memory, chosen for vector instructions and threads.

A seat's sets are cut into *levels*, by how many moves it has made before. A level is cut into *tiles*, which
share no parent sequence, so that threads can work on them at once. A tile is cut into *groups* of sets with
equally many actions. A group stores the first action of all its sets, then the second, and so on, so the
inner loop of every pass runs over neighbouring numbers.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from regret_envs.util.jit import Array, kernel
from regret_envs.util.keys import KeyIndex, mix_array

#: Sets in a tile: few enough that its part of every array stays in the first-level cache.
TILE = 256


class Treeplex(NamedTuple):
    """All seats' information sets, as kernels take them. Offset arrays end with the total."""

    roots: Array  #: each seat's empty sequence, which is followed by its others
    seat_levels: Array  #: each seat's first level
    level_tiles: Array  #: each level's first tile
    tile_groups: Array  #: each tile's first group
    groups: Array  #: [n, 4]: the first infoset, how many infosets, how many actions, the first sequence
    parents: Array  #: each infoset's parent sequence
    widest: int  #: the most infosets in any group


class Layout(NamedTuple):
    treeplex: Treeplex
    seat_infosets: Array  #: each seat's first infoset
    old_infoset: Array  #: for each infoset, its number in order of discovery
    new_sequence: Array  #: for each sequence in order of discovery, its place


def _starts(*columns: Array) -> Array:
    """True where any of the columns differs from the entry before."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def _run_start(starts: Array) -> Array:
    """For each entry, the index at which its run began."""
    return np.maximum.accumulate(np.where(starts, np.arange(len(starts)), 0))


def _kin_order(kin: Array) -> Array:
    """Each entry's rank, when those with equal labels follow the first of them."""
    slots, ranks = KeyIndex().add(mix_array(kin)), np.empty(len(kin), np.int32)
    ranks[np.argsort(slots, kind="stable")] = np.arange(len(kin))
    return ranks


def lay_out(
    num_seats: int, seat: Array, level: Array, parent: Array, counts: Array, kin: Array | None = None
) -> Layout:
    """Arrange infosets that are given in order of discovery, with their sequences numbered in that order.

    `kin` has a uint64 for each sequence. Sets whose parents have the same one are placed side by side, so
    that the rows of a dense block are near each other, and mostly in one thread's share.
    """
    size = len(seat)
    rank = seat.astype(np.int64) * (int(level.max(initial=0)) + 1) + level
    order = np.argsort(rank << 32 | (parent if kin is None else _kin_order(kin)[parent]), kind="stable")
    level_starts = _starts(rank[order])
    tile_starts = level_starts | _starts(
        (_run_start(_starts(parent[order])) - _run_start(level_starts)) // TILE
    )
    order = order[np.argsort(tile_starts.cumsum() << 32 | counts[order], kind="stable")]
    group_starts = tile_starts | _starts(counts[order])

    first_set = np.flatnonzero(group_starts)
    width, actions = np.diff(first_set, append=size), counts[order[first_set]]
    spans = width * actions
    first_sequence = spans.cumsum() - spans + seat[order[first_set]] + 1
    seat_infosets = np.searchsorted(seat[order], np.arange(num_seats + 1))
    roots = np.concatenate(([0], counts[order].cumsum()))[seat_infosets] + np.arange(num_seats + 1)

    groups = np.column_stack((first_set, width, actions, first_sequence)).astype(np.uint64)
    new_sequence, firsts = np.empty(roots[-1], np.uint32), (counts.cumsum() - counts).astype(np.uint32)
    new_sequence[:num_seats] = roots[:-1]
    _place_sequences(groups, order, firsts, new_sequence[num_seats:])

    level_sets, tile_sets = np.flatnonzero(level_starts), np.flatnonzero(tile_starts)
    treeplex = Treeplex(
        roots=roots,
        seat_levels=np.searchsorted(level_sets, seat_infosets),
        level_tiles=np.searchsorted(tile_sets, np.append(level_sets, size)),
        tile_groups=np.searchsorted(first_set, np.append(tile_sets, size)),
        groups=groups,
        parents=new_sequence[parent[order]],
        widest=int(width.max(initial=1)),
    )
    return Layout(treeplex, seat_infosets, order.astype(np.int32), new_sequence)


@kernel
def _place_sequences(groups: Array, order: Array, firsts: Array, places: Array) -> None:
    for group in range(len(groups)):
        infoset, width, actions, first = groups[group]
        for i in range(width):
            for action in range(actions):
                places[firsts[order[infoset + i]] + action] = first + action * width + i
