"""Arrays that grow as a tree or a traversal streams by."""

from __future__ import annotations

import numpy as np
import numpy.typing as npt

from regret_envs.jit import Array


class Growing:
    """An array with room to append along its first axis. New rows start as zeros."""

    def __init__(self, dtype: npt.DTypeLike, *shape: int) -> None:
        self._data = np.zeros((16, *shape), dtype)
        self._size = 0

    def __len__(self) -> int:
        return self._size

    @property
    def array(self) -> Array:
        return self._data[: self._size]

    def grow_to(self, size: int) -> None:
        if size > len(self._data):
            # Untouched zeros take no memory, so doubling costs only the copy.
            old, self._data = self.array, np.zeros((2 * size, *self._data.shape[1:]), self._data.dtype)
            self._data[: len(old)] = old
        self._size = size

    def extend(self, rows: Array) -> None:
        start = self._size
        self.grow_to(start + len(rows))
        self._data[start : self._size] = rows
