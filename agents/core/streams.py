"""Random numbers that depend only on the seed and on what they are for, so that a file stores no state."""

from __future__ import annotations

import enum

import numpy as np

from regret_envs.util.draws import uniform_draw
from regret_envs.util.jit import Array, inline, kernel
from regret_envs.util.keys import mix


class Purpose(enum.IntEnum):
    SELECTION = 1
    RESERVOIR = 2
    WEIGHTS = 3
    FITTING = 4
    SCORING = 5


def generator(seed: int, purpose: Purpose, *counters: int) -> np.random.Generator:
    return np.random.default_rng([purpose, *counters, seed])


def traversal_streams(seed: int, iteration: int, seat: int, seats: int) -> Array:
    """The states of one stream for each seat, and then one for chance, which is thus `streams[CHANCE]`."""
    streams = np.empty(seats + 1, np.uint64)
    _seed_streams(seed, iteration, seat, streams)
    return streams


@kernel
def _seed_streams(seed: int, iteration: int, seat: int, streams: Array) -> None:
    for i in range(len(streams)):
        streams[i] = mix(mix(mix(mix(i) + np.uint64(seed)) + np.uint64(iteration)) + np.uint64(seat))


@inline
def draw(streams: Array, stream: int) -> float:
    """The next number of a SplitMix64 stream, from 0 to 1."""
    streams[stream] += np.uint64(0x9E3779B97F4A7C15)
    return float(uniform_draw(mix(streams[stream])))
