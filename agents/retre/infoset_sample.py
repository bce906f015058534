"""A uniform sample of the table's information sets, with the observations that a network needs of them."""

from __future__ import annotations

import numpy as np

from agents.core import upgrades
from agents.core.storage import StateDict, checked_array
from agents.neural.reservoir import Lottery
from agents.sampling.packed import PackedRecords, narrowed, widened
from regret_envs.game import Game
from regret_envs.util.arrays import DynamicArray
from regret_envs.util.jit import Array

#: About how many numbers are packed at once.
_NUMBERS_AT_ONCE = 1 << 20


class InfosetSample:
    """A reservoir whose rows are a key, and a packed record of the tensor and then the mask."""

    def __init__(self, game: Game, capacity: int, seed: int, number: int) -> None:
        self._lottery = Lottery(game, capacity, seed, number)
        self._size, self._width = game.observation_size, game.observation_size + game.num_actions
        self._keys, self._places = DynamicArray(np.uint64), DynamicArray(np.int64)
        self._records = PackedRecords([np.float32])

    def __len__(self) -> int:
        return len(self._keys)

    @property
    def keys(self) -> Array:
        return self._keys.array

    def observations(self, rows: Array) -> tuple[Array, Array]:
        """The tensors and masks of some rows."""
        (numbers,) = self._records.read(self._places.array[rows], self._counts(len(rows)))
        numbers = numbers.reshape(-1, self._width)
        return numbers[:, : self._size].copy(), numbers[:, self._size :].astype(np.int8)

    def offer(self, keys: Array, tensors: Array, masks: Array) -> None:
        """Give each of some information sets the same chance to be kept as all before them."""
        chosen, rows = self._lottery.draw(len(keys))
        replaced = self._places.array[rows[rows < len(self)]]
        self._records.discard(replaced, self._counts(len(replaced)))
        self._keys.grow_to(len(self._lottery))
        self._places.grow_to(len(self._lottery))
        self.keys[rows] = keys[chosen]
        self._places.array[rows] = _pack(self._records, tensors[chosen], masks[chosen])
        if self._records.wasteful:
            self._compact()

    def pack(self, name: str) -> dict[str, Array]:
        self._compact()
        parts = {"keys": self.keys, "places": narrowed(self._places.array), "packed": self._records.data}
        return {f"{name}.{part}": array for part, array in parts.items()} | self._lottery.pack(name)

    def unpack(self, name: str, state: StateDict) -> None:
        self._lottery.unpack(name, state)
        count, self._records = len(self._lottery), PackedRecords([np.float32])
        state = upgrades.with_packed_observations(state, name, PackedRecords([np.float32]), _pack)
        keys = checked_array(state, f"{name}.keys", np.uint64, count)
        places = widened(state, f"{name}.places", np.int64, count)
        data = checked_array(state, f"{name}.packed", np.uint8, None)
        self._records.restore(data, places, self._counts(count))
        for column, values in ((self._keys, keys), (self._places, places)):
            column.grow_to(0)
            column.extend(values)

    def _compact(self) -> None:
        self._records.compact(self._places.array, self._counts(len(self)))

    def _counts(self, rows: int) -> Array:
        return np.full(rows, self._width, np.int32)


def _pack(records: PackedRecords, tensors: Array, masks: Array) -> Array:
    """Add a record for each observation, and return their places."""
    width = tensors.shape[1] + masks.shape[1]
    places, step = np.empty(len(masks), np.int64), 1 + _NUMBERS_AT_ONCE // width
    for start in range(0, len(masks), step):
        part = slice(start, start + step)
        numbers = np.hstack((tensors[part], masks[part]), dtype=np.float32)
        places[part] = records.add([numbers.ravel()], np.full(len(numbers), width, np.int32))
    return places
