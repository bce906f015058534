"""Records of numbers that are mostly zeros, ones and repeats, kept without loss in one array of bytes.

A record is a run of numbers from each of some columns. For each column it has a byte that says whether any
number is not zero. If so, a code of two bits for each number follows, and then the bytes of those numbers
that their codes do not give. Agent files store these bytes, so the layout must never change.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from agents.core.storage import StateDict, checked_array
from regret_envs.util.jit import Array, inline, kernel
from regret_envs.util.vectors import index_at

#: The codes. A repeat is of the last number in the run that was written out.
_ZERO, _ONE, _REPEAT, _WRITTEN = range(4)

#: The array is compacted once this share of it belongs to no record.
_MOST_WASTE = 0.125

_FREELY_RESERVED = 512 << 20


@kernel
def _pack(words: Array, counts: Array, kinds: Array, data: Array, at: int, places: Array) -> int:
    """Write records from `at` on, and return their end. `kinds` has each column's width and bits of one."""
    first = 0
    for record in range(len(counts)):
        places[record], count = at, counts[record]
        for column in range(len(words)):
            run, either = words[column, first : first + count], np.uint64(0)
            for word in run:
                either |= word
            data[at], codes, last = either != 0, at + 1, np.uint64(0)
            at = codes + ((count + 3) >> 2 if either else 0)
            for i in range(codes, at):
                data[i] = 0
            for i in range(count if either else 0):
                if run[i]:
                    code = _ONE if run[i] == kinds[column, 1] else _REPEAT if run[i] == last else _WRITTEN
                    data[codes + (i >> 2)] |= code << 2 * (i & 3)
                    if code == _WRITTEN:
                        last = run[i]
                        for byte in range(np.int64(kinds[column, 0])):
                            data[at], at = last >> np.uint64(8 * byte), at + 1
        first += count
    return at


@kernel
def _unpack(data: Array, places: Array, counts: Array, kinds: Array, words: Array) -> None:
    """Read records into `words`, which starts as zeros."""
    first = 0
    for record in range(len(counts)):
        at, count = places[record], counts[record]
        for column in range(len(words)):
            either, codes, last = data[at], at + 1, np.uint64(0)
            at = codes + ((count + 3) >> 2 if either else 0)
            for i in range(count if either else 0):
                code = data[codes + (i >> 2)] >> 2 * (i & 3) & 3
                if code == _WRITTEN:
                    last = np.uint64(0)
                    for byte in range(np.int64(kinds[column, 0])):
                        last, at = last | np.uint64(data[at]) << np.uint64(8 * byte), at + 1
                if code != _ZERO:
                    words[column, first + i] = kinds[column, 1] if code == _ONE else last
        first += count


@inline
def _end_of(data: Array, at: int, count: int, kinds: Array) -> int:
    """Where a record ends. That is past the array if the record is cut short."""
    for column in range(len(kinds)):
        if at >= len(data):
            return len(data) + 1
        codes = at + 1
        at = codes + ((count + 3) >> 2 if data[at] else 0)
        written = 0
        for i in range(count if codes < at <= len(data) else 0):
            written += data[codes + (i >> 2)] >> 2 * (i & 3) & 3 == _WRITTEN
        at += written * index_at(kinds, 2 * column)
    return at


@kernel
def _total_size(data: Array, places: Array, counts: Array, kinds: Array) -> int:
    size = 0
    for record in range(len(counts)):
        size += _end_of(data, places[record], counts[record], kinds) - places[record]
    return size


@kernel
def _close_gaps(data: Array, order: Array, places: Array, counts: Array, kinds: Array) -> int:
    at = 0
    for record in order:
        start, places[record] = places[record], at
        for byte in range(start, _end_of(data, start, counts[record], kinds)):
            data[at], at = data[byte], at + 1
    return at


@kernel
def _fill_exactly(data: Array, order: Array, places: Array, counts: Array, kinds: Array) -> bool:
    at = 0
    for record in order:
        if places[record] != at:
            return False
        at = _end_of(data, at, counts[record], kinds)
    return at == len(data)


class PackedRecords:
    """Its owner keeps each record's place, as an int64, and its count of numbers, as an int32.

    Args:
        types: The type of each column.
    """

    def __init__(self, types: Sequence[npt.DTypeLike]) -> None:
        self._types = [np.dtype(kind) for kind in types]
        self._kinds = np.array(
            [(kind.itemsize, _bits(np.ones(1, kind))[0]) for kind in self._types], np.uint64
        )
        self._data, self._size, self._waste = np.empty(0, np.uint8), 0, 0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_data": self.data}

    @property
    def data(self) -> Array:
        return self._data[: self._size]

    @property
    def wasteful(self) -> bool:
        """Whether it is time to call `compact`."""
        return self._waste > _MOST_WASTE * self._size

    def add(self, columns: Sequence[Array], counts: Array) -> Array:
        """Store consecutive runs of the columns as records, and return their places."""
        words, places = np.empty((len(columns), len(columns[0])), np.uint64), np.empty(len(counts), np.int64)
        for row, column, kind in zip(words, columns, self._types, strict=True):
            row[:] = _bits(np.ascontiguousarray(column, kind))
        most = sum(2 * len(counts) + words.shape[1] * (kind.itemsize + 1) for kind in self._types)
        fresh = np.empty(most, np.uint8)
        start, size = self._size, _pack(words, counts, self._kinds, fresh, 0, places)
        self._make_room(start + size)
        self._data[start : start + size], self._size = fresh[:size], start + size
        return places + start

    def read(self, places: Array, counts: Array) -> list[Array]:
        """Each column's runs from some records, one after another."""
        words = np.zeros((len(self._types), int(counts.sum())), np.uint64)
        _unpack(self._data, places, counts, self._kinds, words)
        return [
            row.astype(f"u{kind.itemsize}", copy=False).view(kind)
            for row, kind in zip(words, self._types, strict=True)
        ]

    def discard(self, places: Array, counts: Array) -> None:
        """Note that some records are no longer wanted."""
        self._waste += _total_size(self.data, places, counts, self._kinds)

    def compact(self, places: Array, counts: Array) -> None:
        """Keep only these records, in the order that they have, and update `places`."""
        self._size, self._waste = _close_gaps(self.data, places.argsort(), places, counts, self._kinds), 0

    def restore(self, data: Array, places: Array, counts: Array) -> None:
        """Take over the `data` of a compacted store. It is checked, since the kernels trust it."""
        if not _fill_exactly(data, places.argsort(), places, counts, self._kinds):
            raise ValueError("its packed records do not fit together")
        self._data, self._size, self._waste = data, len(data), 0

    def _make_room(self, size: int) -> None:
        if size > len(self._data):
            # Bytes that are never touched take no memory, and long strides spare holding a large array twice.
            room = max(2 * size, min(16 * size, _FREELY_RESERVED))
            old, self._data = self.data, np.empty(room, np.uint8)
            self._data[: len(old)] = old


def narrowed(integers: Array) -> Array:
    """A copy of some integers in the smallest signed type that holds them, for a file."""
    extreme = max(int(integers.max(initial=0)), ~int(integers.min(initial=0)))
    return integers.astype(np.min_scalar_type(~extreme))


def widened(state: StateDict, name: str, dtype: npt.DTypeLike, size: int | None) -> Array:
    """`checked_array`, for one that may have been `narrowed`."""
    stored = np.asarray(state[name]).dtype
    narrow = stored.kind == np.dtype(dtype).kind == "i" and np.can_cast(stored, dtype)
    return checked_array(state, name, stored if narrow else dtype, size).astype(dtype, copy=False)


def _bits(column: Array) -> Array:
    return column.view(f"u{column.itemsize}")
