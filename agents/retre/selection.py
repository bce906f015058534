"""Which children to explore: those never tried first, and then those with the highest confidence bound."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from regret_envs.errors import InputError, InputTypeError
from regret_envs.util.jit import Array, kernel


class Children(NamedTuple):
    """What a bound may use. Each array has one number for each child, of many sets at once.

    A child never tried comes first whatever its bound, and has `tries` 1.
    """

    value: Array  #: its mean advantage
    tries: Array  #: how often it was tried; in the converging form, old tries fade
    age: Array  #: how often its set has been updated since it was last tried
    spread: Array  #: the range of the values at its set, zero included
    noise: Array  #: uniform from 0 to 1, and fixed by the seed
    t: int  #: the iteration, or with `top_k` the round, from 1


Bound: TypeAlias = Callable[[Children], Any]

#: The built-in bounds. They also get the payoffs' unit, which the published bonus takes to be 1.
BOUNDS: dict[str, Callable[[Children, float], Any]] = {
    "age": lambda children, unit: children.value + 0.3 * children.spread * np.sqrt(children.age),
    "ucb": lambda children, unit: children.value + unit * np.sqrt(2 * np.log(children.t) / children.tries),
    "random": lambda children, unit: children.noise,
}


def score(bound: str | Bound, children: Children, unit: float) -> Array:
    """Each child's confidence bound, checked if it comes from a user's function."""
    if isinstance(bound, str):
        return np.asarray(BOUNDS[bound](children, unit), np.float64)
    answer = bound(children)
    try:
        scores = np.array(np.broadcast_to(answer, children.value.shape), np.float64)
    except (TypeError, ValueError) as error:
        raise InputTypeError(
            f"The bound must give one number for each of the {len(children.value)} children: {error}."
        ) from error
    if np.isnan(scores).any():
        child = int(np.isnan(scores).argmax())
        facts = ", ".join(f"{name}={getattr(children, name)[child]:g}" for name in Children._fields[:4])
        raise InputError(
            f"The bound gave NaN for a child with {facts}, t={children.t}. It must give a number."
        )
    return scores


@kernel
def spread_of(values: Array, counts: Array, spreads: Array) -> None:
    first = 0
    for count in counts:
        low = high = 0.0
        for child in range(first, first + count):
            low, high = min(low, values[child]), max(high, values[child])
        for child in range(first, first + count):
            spreads[child] = high - low
        first += count


@kernel
def choose(
    scores: Array, untried: Array, support: Array, counts: Array, k: int, least: int, picked: Array
) -> None:
    """At each set, pick the k best children outside the support, and at least `least` if it is empty."""
    first = 0
    for count in counts:
        free = 0
        for child in range(first, first + count):
            free += not support[child]
        wanted = max(k, least) if free == count else k
        for child in range(first, first + count):
            picked[child] = wanted >= free and not support[child]
        for _ in range(wanted if wanted < free else 0):
            best = -1
            for child in range(first, first + count):
                if not (support[child] or picked[child]) and (
                    best < 0 or (untried[child], scores[child]) > (untried[best], scores[best])
                ):
                    best = child
            picked[best] = 1
        first += count
