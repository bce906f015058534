"""Who meets whom in a round robin."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence


def lineups(names: Sequence[str], seats: int) -> Iterator[tuple[str, ...]]:
    """Every way to fill the seats with at least two different entrants, once for all of its rotations.

    With two seats, that is each pair. With more, an entrant also meets the others beside copies of itself,
    so that two entrants are enough, and a new one leaves the old lineups as they are.
    """
    for lineup in itertools.product(sorted(names), repeat=seats):
        if len(set(lineup)) > 1 and lineup == min(rotations(lineup)):
            yield lineup


def rotations(lineup: Sequence[str]) -> set[tuple[str, ...]]:
    """The distinct seatings that a lineup makes as it moves round the table."""
    return {(*lineup[turn:], *lineup[:turn]) for turn in range(len(lineup))}
