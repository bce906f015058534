"""A hash table in flat arrays, with room only for the legal actions of the information sets met."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import numpy.typing as npt

from agents.core.rules import match_regrets
from agents.core.storage import StateDict, checked_array
from agents.sampling.packed import PackedRecords
from regret_envs.errors import UnsupportedGameError
from regret_envs.policy import uniform
from regret_envs.util.arrays import DynamicArray
from regret_envs.util.jit import Array, allocating_kernel, kernel
from regret_envs.util.keys import KeyIndex, observation_keys

#: An infoset's key and its buckets, when the index is at its emptiest.
_INDEX_BYTES = 32

#: About how many cells are packed at once.
_CELLS_AT_ONCE = 100_000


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
) -> tuple[int, int, int]:
    """Give new rows their cells.

    Returns the cells now in use, the most moves or -1 if a count differs, and how many rows are packed.
    """
    widest = packed = 0
    for i in range(len(sets)):
        sets[i]["row"], count = rows[i], sets[i]["count"]
        if rows[i] >= known:
            firsts[rows[i]], counts[rows[i]], cells = cells, count, cells + count
        widest = max(widest, count) if widest >= 0 and counts[rows[i]] == count else -1
        packed += firsts[rows[i]] < 0
    return cells, widest, packed


def proportional(weights: Array, counts: Array) -> Array:
    """Regret matching on each run of `counts` weights."""
    probs = np.empty(len(weights))
    match_regrets(weights.astype(np.float64, copy=False), counts, probs)
    return probs


class InfosetTable:
    """Each information set has a *row*, and each of its legal actions a *cell*.

    `table[name]` is a column, with one number for each row or for each cell. After `compress`, the columns
    have cells only for the rows that were entered since. The others are *packed*: their `first` is ~place
    among the packed records, and only `read` gives their numbers.
    """

    def __init__(self, per_set: Mapping[str, npt.DTypeLike], per_move: Mapping[str, npt.DTypeLike]) -> None:
        self._set_types = {"first": np.int64, "moves": np.int32, **per_set}
        self._move_types = dict(per_move)
        self._columns: dict[str, DynamicArray] = {}
        self._set_bytes, self._move_bytes = (
            sum(np.dtype(kind).itemsize for kind in types.values())
            for types in (self._set_types, self._move_types)
        )
        for name, kind in (self._set_types | self._move_types).items():
            self._columns[name] = DynamicArray(kind)
        self._index, self._packed = KeyIndex(), PackedRecords(list(self._move_types.values()))
        #: The cells in the columns, and those of the packed rows.
        self._cells = self._packed_cells = 0

    def __len__(self) -> int:
        return len(self._index)

    def __getitem__(self, name: str) -> Array:
        return self._columns[name].array

    @property
    def nbytes(self) -> int:
        """Its size if no row were packed."""
        cells = self._cells + self._packed_cells
        return (_INDEX_BYTES + self._set_bytes) * len(self) + self._move_bytes * cells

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
        cells, widest, packed = _place_rows(sets, rows, known, self._cells, self["first"], self["moves"])
        if widest < 0:
            raise UnsupportedGameError(
                "Two information sets have one 64-bit key. Change the observation's layout."
            )
        if cells > self._cells:
            self._cells = cells
            for name in self._move_types:
                self._columns[name].grow_to(cells)
        if packed:
            self._unpack_rows(rows[self["first"][rows] < 0])
        return widest

    def _unpack_rows(self, rows: Array) -> None:
        places, counts = ~self["first"][rows], self["moves"][rows]
        for name, numbers in zip(self._move_types, self._packed.read(places, counts), strict=True):
            self._columns[name].extend(numbers)
        self._packed.discard(places, counts)
        ends = counts.cumsum()
        self["first"][rows] = self._cells + ends - counts
        self._cells, self._packed_cells = self._cells + int(ends[-1]), self._packed_cells - int(ends[-1])

    def cells(self, rows: Array) -> Array:
        """The cells of some rows that are not packed."""
        return _list_cells(rows.astype(np.int32, copy=False), self["first"], self["moves"])

    def read(self, rows: Array, *names: str) -> list[Array]:
        """A copy of some columns' numbers for each move of some rows, packed or not."""
        if not self._packed_cells:
            cells = self.cells(rows)
            return [self[name][cells] for name in names]
        firsts, counts = self["first"][rows], self["moves"][rows]
        packed = firsts < 0
        stored = dict(zip(self._move_types, self._packed.read(~firsts[packed], counts[packed]), strict=True))
        cells, packed = self.cells(rows[~packed]), packed.repeat(counts)
        columns = [np.empty(len(packed), self._move_types[name]) for name in names]
        for name, column in zip(names, columns, strict=True):
            column[packed], column[~packed] = stored[name], self[name][cells]
        return columns

    def compress(self, open_bytes: int) -> None:
        """Pack every row, if the cells take over so many bytes. Call it only between traversals."""
        if self._cells * self._move_bytes <= open_bytes:
            return
        rows = np.flatnonzero(self["first"] >= 0)
        for part in np.array_split(rows, min(len(rows), 1 + self._cells // _CELLS_AT_ONCE)):
            cells = self.cells(part)
            columns = [self[name][cells] for name in self._move_types]
            self["first"][part] = ~self._packed.add(columns, self["moves"][part])
        for name, kind in self._move_types.items():
            self._columns[name] = DynamicArray(kind)
        self._cells, self._packed_cells = 0, self._packed_cells + self._cells
        if self._packed.wasteful:
            self._compact()

    def _compact(self) -> None:
        packed = self["first"] < 0
        places = ~self["first"][packed]
        self._packed.compact(places, self["moves"][packed])
        self["first"][packed] = np.invert(places, out=places)

    def keep(self, rows: Array) -> None:
        """Forget every other infoset, and pack these."""
        self.compress(0)
        self._index = KeyIndex(self._index.keys[rows])
        for name in self._set_types:
            self._set_column(name, self[name][rows])
        self._packed_cells = int(self["moves"].sum())
        self._compact()

    def _set_column(self, name: str, numbers: Array) -> None:
        self._columns[name] = DynamicArray(numbers.dtype)
        self._columns[name].extend(numbers)

    def strategy(self, rows: Array) -> Array:
        """For each move of the rows, the `average` strategy. Where it has no weight yet, that of `regret`."""
        (weights, regrets), counts = self.read(rows, "average", "regret"), self["moves"][rows]
        if len(rows):
            empty = (np.add.reduceat(weights, counts.cumsum() - counts) == 0).repeat(counts)
            weights[empty] = regrets[empty]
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
        """Its arrays. Unless some rows are packed, the cells are in the order of the rows."""
        state = {"table.keys": self._index.keys} | {f"table.{name}": self[name] for name in self._columns}
        if self._packed_cells or (self["first"][1:] < self["first"][:-1]).any():
            self._compact()
            return state | {"table.packed": self._packed.data}
        del state["table.first"]
        return state

    def unpack(self, state: StateDict) -> None:
        keys = checked_array(state, "table.keys", np.uint64, None)
        counts = checked_array(state, "table.moves", np.int32, len(keys))
        self._index = KeyIndex(keys)
        if len(self) != len(keys) or (counts < 1).any():
            raise ValueError("its table has a repeated key or an empty set")
        if "table.packed" in state:
            firsts = checked_array(state, "table.first", np.int64, len(keys))
            data = checked_array(state, "table.packed", np.uint8, None)
        else:
            firsts, data = counts.cumsum(dtype=np.int64) - counts, np.empty(0, np.uint8)
        packed = firsts < 0
        self._cells, self._packed_cells = int(counts[~packed].sum()), int(counts[packed].sum())
        if (firsts[~packed] > self._cells - counts[~packed].astype(np.int64)).any():
            raise ValueError("its table has a row outside its cells")
        self._packed.restore(data, ~firsts[packed], counts[packed])
        self._set_column("first", firsts)
        for name in list(self._columns)[1:]:
            size = len(keys) if name in self._set_types else self._cells
            self._set_column(name, checked_array(state, f"table.{name}", self[name].dtype, size))
