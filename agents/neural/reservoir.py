"""A uniform sample of bounded size from a stream of rows (Vitter 1985)."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from agents.core.storage import StateDict, checked_array
from agents.core.streams import Purpose, generator
from regret_envs.errors import check_int
from regret_envs.game import Game
from regret_envs.util.arrays import DynamicArray
from regret_envs.util.jit import Array
from regret_envs.util.keys import KeyIndex, observation_keys

#: A reservoir holds fewer rows than it was asked to where its tensors would take more than this.
_MAX_BYTES = 1 << 30


class Lottery:
    """Decides which rows of a stream a reservoir keeps, and where."""

    def __init__(self, game: Game, capacity: int, seed: int, number: int) -> None:
        row_bytes = 4 * game.observation_size + 5 * game.num_actions
        self._capacity = min(capacity, max(1, _MAX_BYTES // row_bytes))
        self._seed, self._number = seed, number
        #: How many rows it has been offered.
        self.offered = 0

    def __len__(self) -> int:
        return min(self.offered, self._capacity)

    def draw(self, count: int) -> tuple[Array, Array]:
        """Which of the next `count` rows are kept, and the place of each. No two have one place."""
        chosen = np.arange(min(count, self._capacity - len(self)))
        places = len(self) + chosen
        if len(chosen) < count:
            rng = generator(self._seed, Purpose.RESERVOIR, self._number, self.offered)
            drawn = rng.integers(self.offered + np.arange(len(chosen), count) + 1)
            places = np.concatenate((places, drawn))
            entering = np.flatnonzero(places < self._capacity)[::-1]
            # Of the rows that draw one place, the last stays, as if they had come one at a time.
            places, last = np.unique(places[entering], return_index=True)
            chosen = entering[last]
        self.offered += count
        return chosen, places

    def pack(self, name: str) -> dict[str, Array]:
        return {f"{name}.offered": np.array([self.offered], np.int64)}

    def unpack(self, name: str, state: StateDict) -> None:
        self.offered = check_int("offered", checked_array(state, f"{name}.offered", np.int64, 1)[0], 0)


class Reservoir:
    """Rows of `tensors`, `masks`, `targets` and `weights`."""

    def __init__(self, game: Game, capacity: int, seed: int, number: int) -> None:
        self._lottery = Lottery(game, capacity, seed, number)
        self._columns = {
            "tensors": DynamicArray(np.float32, game.observation_size),
            "masks": DynamicArray(np.int8, game.num_actions),
            "targets": DynamicArray(np.float32, game.num_actions),
            "weights": DynamicArray(np.float32),
        }

    def __len__(self) -> int:
        return len(self._lottery)

    @property
    def columns(self) -> dict[str, Array]:
        return {name: column.array for name, column in self._columns.items()}

    def offer(self, rows: Mapping[str, Array]) -> None:
        chosen, places = self._lottery.draw(len(rows["masks"]))
        for name, column in self._columns.items():
            column.grow_to(len(self))
            column.array[places] = rows[name].take(chosen, axis=0)

    def pack(self, name: str) -> dict[str, Array]:
        return {f"{name}.{part}": column for part, column in self.columns.items()} | self._lottery.pack(name)

    def unpack(self, name: str, state: StateDict) -> None:
        self._lottery.unpack(name, state)
        for part, column in self._columns.items():
            empty = column.array
            column.grow_to(0)
            column.extend(checked_array(state, f"{name}.{part}", empty.dtype, len(self), *empty.shape[1:]))


class MergingReservoir(Reservoir):
    """Until it is full, it keeps one row for each information set: the weighted mean of its samples.

    The fit's optimum is the same, but its gradients lose the noise of the samples. Once it is full it is a
    plain reservoir, in which every row is as likely to stay as any other.
    """

    def __init__(self, game: Game, capacity: int, seed: int, number: int) -> None:
        super().__init__(game, capacity, seed, number)
        self._index: KeyIndex | None = KeyIndex()

    def offer(self, rows: Mapping[str, Array]) -> None:
        """Add rows that are all of different information sets."""
        if self._index is not None:
            keys = observation_keys(rows["tensors"], rows["masks"])
            places, columns = self._index.find(keys), self.columns
            old, new = places[places >= 0], places < 0
            columns["weights"][old] += rows["weights"][~new]
            share = (rows["weights"][~new] / columns["weights"][old])[:, None]
            columns["targets"][old] += share * (rows["targets"][~new] - columns["targets"][old])
            rows = {name: column[new] for name, column in rows.items()}
            self._index.add(keys[new])
        super().offer(rows)
        if self._lottery.offered > len(self):
            self._index = None

    def samples(self) -> dict[str, Array]:
        """What to fit. Merged rows are means already, so rare ones may count for more without any bias."""
        columns = self.columns
        return columns if self._index is None else columns | {"weights": np.sqrt(columns["weights"])}

    def unpack(self, name: str, state: StateDict) -> None:
        super().unpack(name, state)
        index = KeyIndex(observation_keys(self.columns["tensors"], self.columns["masks"]))
        self._index = index if len(index) == self._lottery.offered else None
