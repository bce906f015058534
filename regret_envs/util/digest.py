"""A digest of data, which is the same in every process and changes when the data does."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np


class NotDataError(TypeError):
    """Something is code or an object, and so proves nothing."""


def _refuse(item: Any) -> Any:
    raise NotDataError(type(item).__name__)


def digest(data: Any, stand_in: Callable[[Any], Any] = _refuse) -> str:
    """Digest plain values, arrays, and lists, tuples, sets and dicts of them.

    Args:
        data: What to digest.
        stand_in: Gives the data that stands for any other object. By default it raises `NotDataError`.

    Returns:
        32 hex digits.
    """
    total = hashlib.blake2b(digest_size=16)

    def add(item: Any) -> None:
        if isinstance(item, np.ndarray | np.generic) and not item.dtype.hasobject:
            total.update(f"{item.dtype}{item.shape}".encode())
            total.update(np.ascontiguousarray(item).reshape(-1).view(np.uint8).data)
        elif isinstance(item, bytes):
            total.update(b"%d:" % len(item))
            total.update(item)
        elif item is None or isinstance(item, int | float | str | range):
            total.update(f"{item!a};".encode())
        elif isinstance(item, set | frozenset):
            add(sorted(digest(member, stand_in) for member in item))
        elif isinstance(item, list | tuple | Mapping):
            total.update(b"(%d" % len(item))
            for part in item.items() if isinstance(item, Mapping) else item:
                add(part)
        else:
            add(stand_in(item))

    add(data)
    return total.hexdigest()
