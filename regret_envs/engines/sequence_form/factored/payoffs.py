"""A factored game's payoffs, times the seats' reach: from stored lists if they fit, and else by a sweep."""

from __future__ import annotations

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from regret_envs.engines.sequence_form.factored.records import Graph, Links, Stack, Store
from regret_envs.engines.sequence_form.factored.sweep import DONE, Flow, pay
from regret_envs.util.jit import Array, kernel
from regret_envs.util.machine import available_cores

#: Each part of a sweep needs its own values. The number is fixed, so that results do not depend on the cores.
PARTS = 2


class StoredPayoffs(NamedTuple):
    """The two lists of every ending."""

    store: Store
    roots: Array

    def add_values(self, reach: Array, values: Array, wanted: tuple[bool, bool], threads: int | None) -> None:
        """Add what the endings pay each wanted seat's sequences, weighted by the other seat's reach."""
        sums, owed = np.zeros((2, len(self.store.starts)))
        _add_stored(self.store, self.roots[1], reach, values, wanted, sums, owed)


@kernel
def _add_stored(
    store: Store,
    second: int,
    reach: Array,
    values: Array,
    wanted: tuple[bool, bool],
    sums: Array,
    owed: Array,
) -> None:
    sequences, starts, pairs, returns = store
    for held in range(len(starts) - 1):
        if wanted[int(sequences[starts[held]] < second)]:
            total = 0.0
            for entry in range(starts[held], starts[held + 1]):
                total += reach[sequences[entry]]
            sums[held] = total
    for pair in range(len(pairs)):
        owed[pairs[pair, 0]] += returns[pair, 0] * sums[pairs[pair, 1]]
        owed[pairs[pair, 1]] += returns[pair, 1] * sums[pairs[pair, 0]]
    for held in range(len(starts) - 1):
        amount = owed[held]
        if amount != 0:
            for entry in range(starts[held], starts[held + 1]):
                values[sequences[entry]] += amount


class StreamedPayoffs(NamedTuple):
    """What a sweep needs to make the lists again."""

    graph: Graph
    sets: Links
    roots: Array
    room: int

    def add_values(self, reach: Array, values: Array, wanted: tuple[bool, bool], threads: int | None) -> None:
        """Add what the endings pay each wanted seat's sequences, weighted by the other seat's reach."""
        outputs, stop = [values, *(np.zeros(len(values)) for _ in range(1, PARTS))], threading.Event()

        def sweep(part: int) -> None:
            stack = Stack.at_root(self.graph, self.roots, self.room)
            flow = Flow(reach, outputs[part], wanted, part, PARTS)
            while not stop.is_set() and pay(self.graph, self.sets, stack, flow) != DONE:
                pass

        with ThreadPoolExecutor(min(threads or available_cores(), PARTS)) as pool:
            try:
                list(pool.map(sweep, range(PARTS)))
            finally:
                stop.set()
        for output in outputs[1:]:
            values += output
