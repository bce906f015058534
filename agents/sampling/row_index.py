"""The kernels that find an information set's row in a table, and give new ones their rows and cells."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from regret_envs.util.jit import Array, inline, kernel
from regret_envs.util.vectors import address_of, prefetch, prefetch_address

#: The entries of `RowIndex.used`.
ROWS, CELLS = range(2)

#: How many information sets ahead a loop starts to fetch what it will need.
AHEAD = 8


class RowIndex(NamedTuple):
    """A table's rows as kernels take them. The three columns have room for more rows than are in use."""

    buckets: Array  #: int32: a hash table of the rows, at most half full
    keys: Array
    first: Array
    moves: Array
    used: Array  #: int64[2]: how many rows and cells there are


@inline
def fetch(column: Array, first: int, count: int) -> None:
    """Start to bring some records into the processor's cache, given one of their columns."""
    start = address_of(column, 0) + first * column.strides[0]
    for address in range(start & -64, start + count * column.strides[0], 64):
        prefetch_address(address)


@inline
def _bucket_of(index: RowIndex, keys: Array, i: int) -> np.uint64:
    buckets, wrap = index.buckets, np.uint64(len(index.buckets) - 1)
    if i + 2 * AHEAD < len(keys):
        prefetch(buckets, keys[i + 2 * AHEAD] & wrap)
    if i + AHEAD < len(keys):
        fetch(index.keys, max(buckets[keys[i + AHEAD] & wrap], 0), 1)
    bucket = np.uint64(keys[i] & wrap)
    while buckets[bucket] >= 0 and index.keys[buckets[bucket]] != keys[i]:
        bucket = (bucket + np.uint64(1)) & wrap
    return bucket


@kernel
def find_rows(index: RowIndex, keys: Array, rows: Array) -> None:
    """Each key's row, or -1."""
    for i in range(len(keys)):
        rows[i] = index.buckets[_bucket_of(index, keys, i)]


@kernel
def fill_buckets(index: RowIndex, distinct: bool) -> bool:
    """Fill empty buckets. Unless the keys are known to be `distinct`, return False if one is repeated."""
    keys, buckets, wrap = index.keys[: index.used[ROWS]], index.buckets, np.uint64(len(index.buckets) - 1)
    for row in range(len(keys)):
        prefetch(buckets, keys[min(row + 2 * AHEAD, len(keys) - 1)] & wrap)
        bucket = keys[row] & wrap
        while buckets[bucket] >= 0:
            if not distinct and keys[buckets[bucket]] == keys[row]:
                return False
            bucket = (bucket + np.uint64(1)) & wrap
        buckets[bucket] = row
    return True


@kernel
def enter_rows(index: RowIndex, sets: Array) -> tuple[bool, int]:
    """Fill in each set's `row`, adding rows and cells for new ones. The rows must have room.

    Returns whether every set has as many moves as its row, and how many of the rows are packed.
    """
    keys, used, alike, packed = sets["key"], index.used, True, 0
    for i in range(len(sets)):
        bucket, count = _bucket_of(index, keys, i), sets[i]["count"]
        row = index.buckets[bucket]
        if row < 0:
            row = index.buckets[bucket] = used[ROWS]
            index.keys[row], index.first[row], index.moves[row] = keys[i], used[CELLS], count
            used[ROWS], used[CELLS] = row + 1, used[CELLS] + count
        sets[i]["row"] = row
        alike &= index.moves[row] == count
        packed += index.first[row] < 0
    return alike, packed


@inline
def try_to_enter(index: RowIndex, sets: Array, moves: int, cell_room: int) -> bool:
    """`enter_rows` for a kernel. Returns False if `InfosetTable.enter_sets` is needed."""
    rows, cells = index.used[ROWS] + len(sets), index.used[CELLS] + moves
    if rows > min(len(index.keys), len(index.buckets) // 2) or cells > cell_room:
        return False
    alike, packed = enter_rows(index, sets)
    return alike and not packed


@inline
def fetch_cells(sets: Array, i: int, firsts: Array, column: Array) -> None:
    """For a loop that is at set i, start to fetch the row and the cells of later ones."""
    if i + 2 * AHEAD < len(sets):
        fetch(firsts, max(sets[i + 2 * AHEAD]["row"], 0), 1)
    if i + AHEAD < len(sets) and sets[i + AHEAD]["row"] >= 0:
        fetch(column, firsts[sets[i + AHEAD]["row"]], min(sets[i + AHEAD]["count"], 16))
