"""Keeps what was worked out, within a limit, and forgets what was used longest ago."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar

import numpy as np

from regret_envs.util.jit import Array

T = TypeVar("T")

#: What an entry is taken to cost beside its `nbytes`.
_ENTRY_BYTES = 2000


class Memory:
    """A cache of things that can always be made again, so a copy or a pickle of it starts empty."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes, self.nbytes = max_bytes, 0
        self._items: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._lock = threading.RLock()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """What is kept under a key, or else what `make` gives, which may itself use this memory."""
        with self._lock:
            if key in self._items:
                self._items.move_to_end(key)
                kept: T = self._items[key][0]
                return kept
            item = make()
            self._items[key] = item, (size := _ENTRY_BYTES + getattr(item, "nbytes", 0))
            self.nbytes += size
            while self.nbytes > self.max_bytes:
                self.nbytes -= self._items.popitem(last=False)[1][1]
            return item

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return Memory, (self.max_bytes,)


def groups_of(keys: Array) -> Iterator[Array]:
    """For each distinct key, the rows that have it."""
    order = np.argsort(keys, kind="stable")
    return iter(np.split(order, np.flatnonzero(keys[order][1:] != keys[order][:-1]) + 1))
