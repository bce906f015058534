"""Stable 64-bit keys of observations, and an array-backed index over such keys.

Agent files store these keys, so `observation_keys` must never change.
"""

from __future__ import annotations

import functools
import operator
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from regret_envs.util.jit import Array, inline, kernel
from regret_envs.util.simd import bit_length
from regret_envs.util.vectors import WIDTH, index_at, nonzero_lanes, prefetch

_BLOCK = 56

#: How many keys ahead a lookup starts to fetch its bucket.
_AHEAD = 12


def mix_array(value: Any) -> Any:
    """SplitMix64's output function: a bijection of uint64 in which every bit affects every other."""
    z = np.uint64(value) + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


mix = inline(mix_array)


@functools.lru_cache(maxsize=64)
def _multipliers(width: int, salt: int) -> Array:
    """Odd numbers for each place of the tensor (row 0) and of the mask (row 1)."""
    places = np.arange(width, dtype=np.uint64) + np.array([[2 * salt << 32], [2 * salt + 1 << 32]], np.uint64)
    odd: Array = mix_array(places) | np.uint64(1)
    return odd


@inline
def _scrambled(bits: Any) -> np.uint64:
    # Round floats end in zero bits, which a product would lose; -0.0 counts as 0.0.
    word = np.uint32(0) if bits == 0x80000000 else np.uint32(bits)
    word = np.uint32(np.uint32(word ^ (word >> np.uint32(23))) * np.uint32(0x9E3779B1))
    return np.uint64(np.uint32(word ^ (word >> np.uint32(16))))


@inline
def _finished(total: np.uint64, masks: Array, row: int, multipliers: Array) -> np.uint64:
    """The key, given the sum over a tensor."""
    for i in range(np.uint64(masks.shape[1])):
        total += multipliers[1, i] * np.uint64(masks[row, i] != 0)
    return np.uint64(mix(total))


@kernel
def _hash_rows(bits: Array, masks: Array, multipliers: Array, keys: Array) -> None:
    size = bits.shape[1]
    # Zeros add nothing, and most of a long tensor is zeros, so those are skipped 56 at a time.
    blocked = size // _BLOCK * _BLOCK
    for row in range(len(keys)):
        total = np.uint64(0)
        for start in range(0, blocked, _BLOCK):
            flags = 0
            for lane in range(0, _BLOCK, WIDTH):
                flags |= nonzero_lanes(bits, row * size + start + lane) << lane
            while flags:
                lowest = flags & -flags
                i, flags = start + bit_length(lowest) - 1, flags ^ lowest
                total += _scrambled(index_at(bits, row * size + i)) * multipliers[0, np.uint64(i)]
        for i in range(np.uint64(blocked), np.uint64(size)):
            total += _scrambled(bits[row, i]) * multipliers[0, i]
        keys[row] = _finished(total, masks, row, multipliers)


def observation_keys(tensors: Array, masks: Array, salt: int = 0) -> Array:
    """uint64[n] for contiguous float32 tensors and int8 masks. Each salt gives an independent hash."""
    width = max(tensors.shape[1], masks.shape[1])
    keys = np.empty(len(tensors), np.uint64)
    _hash_rows(np.ascontiguousarray(tensors).view(np.uint32), masks, _multipliers(width, salt), keys)
    return keys


class KeySums(NamedTuple):
    """A kernel fills it like a batch of tensors, by `out[row, i] = number`, at most once for each entry."""

    totals: Array
    multipliers: Array

    @classmethod
    def zeros(cls, rows: int, width: int) -> KeySums:
        """For tensors and masks of up to this width."""
        return cls(np.zeros(rows, np.uint64), _multipliers(width, 0))

    def keys(self, masks: Array) -> Array:
        """The `observation_keys` of those tensors. Call it once."""
        _finish_rows(self.totals, masks, self.multipliers)
        return self.totals


def _add_entry(sums: Any, place: Any, number: Any) -> Any:
    def add(sums: Any, place: Any, number: Any) -> None:
        term = _scrambled(np.float32(number).view(np.uint32))
        sums.totals[np.uint64(place[0])] += term * sums.multipliers[0, np.uint64(place[1])]

    return add if getattr(sums, "instance_class", None) is KeySums else None


overload(operator.setitem, jit_options={"forceinline": True})(_add_entry)


@kernel
def _finish_rows(totals: Array, masks: Array, multipliers: Array) -> None:
    for row in range(len(totals)):
        totals[row] = _finished(totals[row], masks, row, multipliers)


@kernel
def _probe(buckets: Array, stored: Array, count: int, keys: Array, add: bool, slots: Array) -> int:
    wrap = np.uint64(len(buckets) - 1)
    for i in range(len(keys)):
        if i + _AHEAD < len(keys):
            prefetch(buckets, keys[i + _AHEAD] & wrap)
            prefetch(stored, max(buckets[keys[i + _AHEAD // 2] & wrap], 0))
        bucket = keys[i] & wrap
        while buckets[bucket] >= 0 and stored[buckets[bucket]] != keys[i]:
            bucket = (bucket + np.uint64(1)) & wrap
        if add and buckets[bucket] < 0:
            buckets[bucket] = count
            stored[count] = keys[i]
            count += 1
        slots[i] = buckets[bucket]
    return count


class KeyIndex:
    """Numbers well-mixed uint64 keys 0, 1, 2, ... in the order that they are first added."""

    def __init__(self, keys: Array | None = None) -> None:
        self._stored = np.empty(0, np.uint64)
        self._buckets = np.full(2, -1, np.int32)
        self._count = 0
        if keys is not None:
            self.add(keys)

    def __len__(self) -> int:
        return self._count

    @property
    def keys(self) -> Array:
        return self._stored[: self._count]

    def find(self, keys: Array) -> Array:
        """Each key's number, or -1."""
        return self._probe(keys, add=False)

    def add(self, keys: Array) -> Array:
        """Each key's number, giving the next free ones to keys that are new."""
        if self._count + len(keys) > len(self._stored):
            capacity = 1 << (self._count + len(keys)).bit_length()
            known = self.keys
            self._stored = np.empty(capacity, np.uint64)
            self._buckets = np.full(2 * capacity, -1, np.int32)
            self._count = 0
            self._probe(known, add=True)
        return self._probe(keys, add=True)

    def _probe(self, keys: Array, *, add: bool) -> Array:
        slots = np.empty(len(keys), np.int32)
        self._count = _probe(self._buckets, self._stored, self._count, keys, add, slots)
        return slots


@kernel
def _mark_firsts(slots: Array, known: int, firsts: Array) -> None:
    for i in range(len(slots) - 1, -1, -1):
        if slots[i] >= known:
            firsts[slots[i] - known] = i


def first_of_new(slots: Array, known: int, now: int) -> Array:
    """Where each new key first occurs, given what `KeyIndex.add` returned and its length before and after."""
    firsts = np.empty(now - known, np.intp)
    _mark_firsts(slots, known, firsts)
    return firsts
