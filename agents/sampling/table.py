"""A hash table in flat arrays, with room only for the legal actions of the information sets met."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import numpy.typing as npt

from agents.core.rules import match_regrets
from agents.core.storage import StateDict, checked_array
from regret_envs.errors import UnsupportedGameError
from regret_envs.policy import uniform
from regret_envs.util.arrays import DynamicArray
from regret_envs.util.jit import Array, allocating_kernel, kernel
from regret_envs.util.keys import KeyIndex, observation_keys

#: An infoset's key and its buckets, when the index is at its emptiest.
_INDEX_BYTES = 32


@allocating_kernel
def _list_cells(rows: Array, firsts: Array, counts: Array) -> Array:
    size = 0
    for row in rows:
        size += counts[row]
    cells, size = np.empty(size, np.int64), 0
    for row in rows:
        for move in range(counts[row]):
            cells[size + move] = firsts[row] + move
        size += counts[row]
    return cells


@kernel
def _place_rows(
    sets: Array, rows: Array, known: int, cells: int, firsts: Array, counts: Array
) -> tuple[int, int]:
    """Give new rows their cells.

    Returns the cells now in use, and the most moves, or -1 if a count differs.
    """
    widest = 0
    for i in range(len(sets)):
        sets[i]["row"], count = rows[i], sets[i]["count"]
        if rows[i] >= known:
            firsts[rows[i]], counts[rows[i]], cells = cells, count, cells + count
        widest = max(widest, count) if widest >= 0 and counts[rows[i]] == count else -1
    return cells, widest


def proportional(weights: Array, counts: Array) -> Array:
    """Regret matching on each run of `counts` weights."""
    probs = np.empty(len(weights))
    match_regrets(weights.astype(np.float64, copy=False), counts, probs)
    return probs


class InfosetTable:
    """Each information set has a *row*, and each of its legal actions a *cell*.

    `table[name]` is a column, with one number for each row or for each cell.
    """

    def __init__(self, per_set: Mapping[str, npt.DTypeLike], per_move: Mapping[str, npt.DTypeLike]) -> None:
        self._set_types = {"first": np.int64, "moves": np.int32, **per_set}
        self._move_types = dict(per_move)
        self._fill(np.empty(0, np.uint64), {})

    def _fill(self, keys: Array, columns: Mapping[str, Array]) -> None:
        self._index = KeyIndex(keys)
        self._columns = {
            name: DynamicArray(kind) for name, kind in (self._set_types | self._move_types).items()
        }
        for name, column in columns.items():
            self._columns[name].extend(column)
        counts = self["moves"]
        self._cells = int(counts.sum())
        self._columns["first"].extend(counts.cumsum() - counts)

    def __len__(self) -> int:
        return len(self._index)

    def __getitem__(self, name: str) -> Array:
        return self._columns[name].array

    @property
    def nbytes(self) -> int:
        return _INDEX_BYTES * len(self) + sum(column.array.nbytes for column in self._columns.values())

    def find(self, keys: Array) -> Array:
        """Each key's row, or -1."""
        return self._index.find(keys)

    def enter_sets(self, sets: Array) -> int:
        """Fill in the `row` of a traversal's distinct sets, adding zeros for new ones.

        Returns the most moves.
        """
        known, rows = len(self), self._index.add(np.ascontiguousarray(sets["key"]))
        if len(self) > known:
            for name in self._set_types:
                self._columns[name].grow_to(len(self))
        cells, widest = _place_rows(sets, rows, known, self._cells, self["first"], self["moves"])
        if widest < 0:
            raise UnsupportedGameError(
                "Two information sets have one 64-bit key. Change the observation's layout."
            )
        if cells > self._cells:
            self._cells = cells
            for name in self._move_types:
                self._columns[name].grow_to(cells)
        return widest

    def cells(self, rows: Array) -> Array:
        return _list_cells(rows.astype(np.int32, copy=False), self["first"], self["moves"])

    def keep(self, rows: Array) -> None:
        """Forget every other infoset."""
        cells = self.cells(rows)
        kept = {name: self[name][rows if name in self._set_types else cells] for name in self._stored()}
        self._fill(self._index.keys[rows], kept)

    def strategy(self, rows: Array) -> Array:
        """For each move of the rows, the `average` strategy. Where it has no weight yet, that of `regret`."""
        cells, counts = self.cells(rows), self["moves"][rows]
        weights = self["average"][cells]
        if len(rows):
            empty = (np.add.reduceat(weights, counts.cumsum() - counts) == 0).repeat(counts)
            weights[empty] = self["regret"][cells[empty]]
        return proportional(weights, counts)

    def probs(self, rows: Array, masks: Array) -> Array:
        """That strategy as float64[n, num_actions], with uniform play where the row is -1."""
        probs, known = uniform(masks), rows >= 0
        probs[(masks != 0) & known[:, None]] = self.strategy(rows[known])
        return probs

    def look_up(self, tensors: Array, masks: Array) -> Array:
        """Each observation's row, or -1."""
        return self.find(observation_keys(tensors, masks))

    def pack(self) -> dict[str, Array]:
        return {"table.keys": self._index.keys} | {f"table.{name}": self[name] for name in self._stored()}

    def unpack(self, state: StateDict) -> None:
        keys = checked_array(state, "table.keys", np.uint64, None)
        counts = checked_array(state, "table.moves", np.int32, len(keys))
        columns = {}
        for name in self._stored():
            size = len(keys) if name in self._set_types else int(counts.sum())
            columns[name] = checked_array(state, f"table.{name}", self[name].dtype, size)
        self._fill(keys, columns)
        if len(self) != len(keys) or (counts < 1).any():
            raise ValueError("its table has a repeated key or an empty set")

    def _stored(self) -> list[str]:
        return [name for name in self._columns if name != "first"]
