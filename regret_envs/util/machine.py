"""What this machine has, and amounts of memory as text."""

from __future__ import annotations

import math
import os


def available_cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def physical_memory() -> float:
    """The bytes of memory, or infinity if the system does not say."""
    try:
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, OSError, ValueError):
        return math.inf


def size_text(size: float) -> str:
    """Bytes, in the unit that suits them."""
    power = min(max(int(math.log(max(size, 1), 1024)), 2), 6)
    amount = size / 1024**power
    return f"{amount:{'.3g' if amount < 999 else ',.0f'}} {'MGTPE'[power - 2]}iB"
