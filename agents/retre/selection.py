"""Which children to explore: those never tried first, and then those with the highest confidence bound."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from regret_envs.errors import InputError, InputTypeError
from regret_envs.util.jit import Array


class Children(NamedTuple):
    """What a bound may use. Each array has one number for each child, of many sets at once.

    A child never tried comes first whatever its bound, and has `tries` 1.
    """

    value: Array  #: its mean advantage
    tries: Array  #: how often it was tried; in the converging form, old tries fade
    age: Array  #: updates of its infoset since it was last tried; "siblings" counts some many times
    spread: Array  #: the range of the values at its infoset, zero included
    noise: Array  #: uniform from 0 to 1, and fixed by the seed
    t: int  #: the iteration, or with `top_k` the round, from 1


Bound: TypeAlias = Callable[[Children], Any]

#: The built-in bounds, which `traces` computes, and the code for a user's function.
AGE, UCB, RANDOM, GIVEN = range(4)
#: "siblings" scores as "age" does, and differs in how the dictionary counts ages.
BOUNDS = {"siblings": AGE, "age": AGE, "ucb": UCB, "random": RANDOM}


def ask_bound(
    bound: Any, values: Array, tries: Array, ages: Array, counts: Array, t: int, stream: Array
) -> Array:
    """A user's bound for each child, checked, from the dictionary's numbers for some information sets."""
    values, starts = values.astype(np.float64), counts.cumsum() - counts
    spread = np.maximum.reduceat(values, starts).clip(min=0) - np.minimum.reduceat(values, starts).clip(max=0)
    stream += np.uint64(1)
    noise, tries = np.random.default_rng(stream).random(len(values)), np.where(ages == 0, 1, tries)
    children = Children(values, tries, np.maximum(ages - 1, 0), spread.repeat(counts), noise, t)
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
