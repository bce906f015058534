"""What a traversal records of nodes, information sets and moves."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from regret_envs.util.jit import Array, inline

#: An information set that a traversal has met. Its moves are `first` to `first + count`.
SET = np.dtype(
    [
        ("key", np.uint64),
        ("first", np.int32),
        ("count", np.int32),
        ("seat", np.int32),
        ("row", np.int32),  # in the learner's table, if it has one
        ("state", np.int32),  # where it was first met: a place in that fresh batch, or ~place in the cache
        ("entry", np.int32),  # the first that met it
        ("tried", np.int32),  # how many of its moves may be expanded
        ("visits", np.int32),  # of the traverser's sets, only those at which it branched
        ("weight", np.float64),  # the visits' sum of: the others' reach over the chance of being sampled
        ("value", np.float64),  # and their sum of weight times the traverser's value
        ("reach", np.float64),  # its seat's own; only in a full traversal
        ("line", np.uint64),  # a hash of the seats' actions on the way to its first entry; only if asked for
    ]
)

#: A legal action there. The sampling policy fills `strategy`, `explore` and, if it likes, `baseline`.
MOVE = np.dtype(
    [
        ("action", np.int32),
        ("nth_tried", np.int32),  # the n-th move of a set holds the n-th of those that may be expanded
        ("strategy", np.float64),
        ("explore", np.float64),  # the chance that it is expanded where its seat branches
        ("baseline", np.float64),  # a guess at its value for the traverser
        ("mass", np.float64),  # the sum of its children's weights
        ("gain", np.float64),  # and of weight times (value - baseline)
    ]
)

#: One visit to a node.
ENTRY = np.dtype(
    [
        ("parent", np.int32),  # an entry, or -1
        ("link", np.int32),  # the cache's link from the parent, or -1 if the parent is not cached
        ("move", np.int32),  # ~outcome after chance
        ("links", np.int32),  # the cache's link to its first child, or -1
        ("node", np.int32),  # in the cache, or -1
        ("fresh", np.int32),  # its place in the batch that the simulator has just made, or -1
        ("player", np.int32),
        ("infoset", np.int32),  # its set, or ~set where the traverser passes through and learns nothing
        ("scale", np.float64),  # one over the chance of being expanded; for chance, times its probability
        ("weight", np.float64),
        ("value", np.float64),
        ("key", np.uint64),  # of the mover's information set
    ]
)


class SamplingScheme(NamedTuple):
    """By default external sampling: the traverser branches, and chance and the others draw one move."""

    #: Chance and the other seats branch too.
    full: bool = False
    #: The traverser draws just one move, from `explore`.
    single: bool = False
    baselines: bool = False
    #: How many paths the traverser's branching may add to one level. Past that, it branches at a random
    #: share of its states, and elsewhere draws from its strategy and learns nothing.
    growth: float = math.inf
    #: Record each information set's `line`.
    lines: bool = False


@inline
def regret_of(sets: Array, i: int, moves: Array, move: int) -> float:
    """The counterfactual regret of one of the traverser's moves, summed over the visits."""
    if moves[move]["explore"] == 0:
        return 0.0
    return float(moves[move]["gain"] + sets[i]["weight"] * moves[move]["baseline"] - sets[i]["value"])
