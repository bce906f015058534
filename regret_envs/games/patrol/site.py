"""Where a patrol takes place: the places, the moves between them, and the targets."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regret_envs.util.jit import Array
from regret_envs.util.keys import mix_array

#: Random targets are worth from 1 to MAX_VALUE. A raid takes RAID_STEPS unless its target says otherwise.
MAX_VALUE, RAID_STEPS = 9, 2

#: Stay, north, east, south and west.
_STEPS = ((0, 0), (-1, 0), (0, 1), (1, 0), (0, -1))


class Target(NamedTuple):
    """Something that the attacker may raid."""

    place: int
    name: str
    value: float  #: what the defender loses
    attacker_value: float
    steps: int


@dataclass(frozen=True, eq=False)
class Site:
    """Places, numbered from 0, between which every move can be made both ways."""

    #: int64[places, moves]: where each move leads, or -1. Move 0 stays.
    moves: Array
    #: A name for each place, whatever target is there.
    labels: tuple[str, ...]
    start: int
    entrances: tuple[int, ...]
    #: On a grid, int64[rows, columns]: the place of each cell, or -1 for a wall. None for a graph.
    grid: Array | None = None
    targets: tuple[Target, ...] = ()

    @cached_property
    def names(self) -> list[str]:
        """What people call each place. On a grid, a target names its cell."""
        named = {} if self.grid is None else {target.place: target.name for target in self.targets}
        return [named.get(place, label) for place, label in enumerate(self.labels)]

    @cached_property
    def cells(self) -> Array:
        """int64[places, 2]: each place's row and column. A graph's places are one column."""
        grid = np.arange(len(self.moves))[:, None] if self.grid is None else self.grid
        return np.ascontiguousarray(np.argwhere(grid >= 0))

    @cached_property
    def neighbours(self) -> Array:
        """`moves`, in which a move that cannot be made stays instead."""
        return np.where(self.moves >= 0, self.moves, self.moves[:, :1])

    def distances(self, sources: Iterable[int]) -> Array:
        """For each place, the fewest moves from any of the sources, or infinity."""
        found, frontier, moves = np.full(len(self.moves), np.inf), np.unique(list(sources)), 0
        while len(frontier):
            found[frontier], moves = moves, moves + 1
            frontier = np.unique(self.neighbours[frontier])
            frontier = frontier[np.isinf(found[frontier])]
        return found

    def within(self, moves: int) -> Array:
        """uint8[places, bytes]: for each place, a bit for each one that is at most so many moves away."""
        places = np.arange(len(self.moves))
        near = np.zeros((len(places), (len(places) + 7) // 8), np.uint8)
        near[places, places // 8] = 1 << (places % 8)
        for _ in range(moves):
            before = near.copy()
            for column in self.neighbours.T[1:]:
                near |= before[column]
            if np.array_equal(near, before):
                break
        return near

    def laid_out(self, values: Array) -> Array:
        """Values by place, along the last axis, as [..., rows, columns] on a grid, with 0 for walls."""
        return values.copy() if self.grid is None else np.where(self.grid >= 0, values[..., self.grid], 0)


def grid_site(is_open: Array, start: tuple[int, int], entrances: Sequence[tuple[int, int]]) -> Site:
    """A site from bool[rows, columns]."""
    grid = np.where(is_open, is_open.cumsum().reshape(is_open.shape) - 1, -1)
    walled, (rows, columns) = np.pad(grid, 1, constant_values=-1), np.nonzero(is_open)
    moves = np.column_stack([walled[rows + 1 + down, columns + 1 + right] for down, right in _STEPS])
    labels = tuple(f"({row},{column})" for row, column in zip(rows.tolist(), columns.tolist(), strict=True))
    return Site(moves, labels, int(grid[start]), tuple(int(grid[cell]) for cell in entrances), grid)


def graph_site(edges: Iterable[tuple[str, str]], start: str, entrances: Iterable[str]) -> Site:
    """A site from edges. Places, neighbours and entrances are all in order of name."""
    around: dict[str, set[str]] = {}
    for one, other in edges:
        around.setdefault(one, set()).add(other)
        around.setdefault(other, set()).add(one)
    places = {name: place for place, name in enumerate(sorted(around))}
    moves = np.full((len(places), 1 + max(map(len, around.values()))), -1, np.int64)
    for name, place in places.items():
        moves[place, : 1 + len(around[name])] = [place, *sorted(places[other] for other in around[name])]
    return Site(moves, tuple(places), places[start], tuple(sorted({places[name] for name in entrances})))


def random_targets(site: Site, count: int, seed: int) -> tuple[Target, ...]:
    """Targets anywhere but at the start, by a hash, since numpy's generators may change their streams."""
    draws = mix_array(mix_array(np.array([seed], np.uint64)) + np.arange(len(site.moves), dtype=np.uint64))
    chosen = sorted([place for place in np.argsort(draws).tolist() if place != site.start][:count])
    values = (1 + draws[chosen] % MAX_VALUE).tolist()
    return tuple(
        Target(place, site.labels[place], float(value), float(value), RAID_STEPS)
        for place, value in zip(chosen, values, strict=True)
    )
