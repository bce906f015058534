"""What a copy of an environment does with its random numbers."""

from __future__ import annotations

from typing import Any

import numpy as np


class FreshCopies:
    """Copies of an environment that was never seeded deal their own cards, from their next `reset` on.

    Libraries such as SuperSuit make many environments by pickling one. A copy still finishes the episode in
    hand as the original would, and a copy of a seeded environment stays identical for ever.
    """

    _seeded = False
    _needs_entropy = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._needs_entropy = not self._seeded

    def _wants_entropy(self, *, seeded: bool) -> bool:
        """Note whether this `reset` has a seed. Returns whether it must make new unseeded generators."""
        self._seeded |= seeded
        wanted, self._needs_entropy = self._needs_entropy and not seeded, False
        return wanted


def streams_from(assigned: np.random.Generator) -> np.random.Generator:
    """A generator to spawn from. It follows the state of the one given, which `spawn` alone ignores."""
    return np.random.default_rng(assigned.integers(2**63, size=4))
