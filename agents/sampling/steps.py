"""The kernels of a traversal: down from some states to their children, and back up with their values."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from agents.core.streams import draw
from regret_envs.engines.playout import pick
from regret_envs.game import CHANCE, TERMINAL
from regret_envs.util.jit import Array, inline, kernel

#: An information set that a traversal has met. Its moves are `first` to `first + count`.
SET = np.dtype(
    [
        ("first", np.int64),
        ("count", np.int32),
        ("seat", np.int32),
        ("row", np.int64),  # its row in the learner's table, if it has one
        ("visits", np.int64),  # of the traverser's sets, only those at which it branched
        ("weight", np.float64),  # the visits' sum of: the others' reach over the chance of being sampled
        ("value", np.float64),  # and their sum of weight times the traverser's value
        ("reach", np.float64),  # its seat's own; only in a full traversal
    ]
)

#: A legal action there. The sampling policy fills `strategy`, `explore` and, if it likes, `baseline`.
MOVE = np.dtype(
    [
        ("action", np.int64),
        ("strategy", np.float64),
        ("explore", np.float64),  # the chance that it is expanded where its seat branches
        ("baseline", np.float64),  # a guess at its value for the traverser
        ("mass", np.float64),  # the sum of its children's weights
        ("gain", np.float64),  # and of weight times (value - baseline)
    ]
)

#: `scale` is one over the chance of being expanded; for a chance move, times its probability.
EDGE = np.dtype([("parent", np.int32), ("move", np.int32), ("scale", np.float64)])

#: Along a path of hundreds of moves, importance weights would overflow. An estimate that large is all noise,
#: so capping it loses nothing.
_MAX_WEIGHT, _MAX_VALUE = 1e100, 1e150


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


@kernel
def list_moves(masks: Array, seats: Array, sets: Array, moves: Array, move: int) -> None:
    for i in range(len(sets)):
        sets[i]["first"], sets[i]["seat"] = move, seats[i]
        for action in range(masks.shape[1]):
            if masks[i, action]:
                moves[move]["action"] = action
                move += 1
        sets[i]["count"] = move - sets[i]["first"]


@kernel
def count_children(
    players: Array, places: Array, sets: Array, moves: Array, outcomes: int, seat: int, full: bool
) -> tuple[int, int]:
    """The most children that the states can have, and how many of those the traverser's branching adds."""
    most = added = 0
    for i in range(len(players)):
        if players[i] == seat or (full and players[i] >= 0):
            first, wanted = sets[places[i]]["first"], 0
            for move in range(first, first + sets[places[i]]["count"]):
                wanted += moves[move]["explore"] > 0
            most += wanted
            added += wanted - 1 if players[i] == seat else 0
        elif players[i] != TERMINAL:
            most += outcomes if full else 1
    return most, added


@inline
def _pick_move(moves: Array, first: int, last: int, exploring: bool, number: float) -> tuple[int, float]:
    chosen, chance = first, 1.0
    for move in range(first, last):
        prob = moves[move]["explore"] if exploring else moves[move]["strategy"]
        if prob > 0:
            chosen, chance, number = move, prob, number - prob
            if number < 0:
                break
    return chosen, chance


@kernel
def descend(
    nodes: tuple[Array, Array, Array, Array, Array],
    probs: Array,
    sets: Array,
    moves: Array,
    seat: int,
    scheme: SamplingScheme,
    branching: float,
    streams: Array,
    children: tuple[Array, Array, Array, Array],
) -> int:
    """Choose the children, and return their number. `places` is a state's set, or its row of `probs`."""
    players, places, weights, reach, counted = nodes
    edges, actions, child_weights, child_reach = children
    size = 0
    for i in range(len(players)):
        player, place, start = players[i], places[i], size
        if player == CHANCE:
            drawn = -1 if scheme.full else pick(probs, place, draw(streams, CHANCE))
            for outcome in range(max(drawn, 0), probs.shape[1] if scheme.full else drawn + 1):
                if probs[place, outcome] > 0:
                    scale = probs[place, outcome] if scheme.full else 1.0
                    edges[size]["move"], edges[size]["scale"] = -1, scale
                    actions[size], child_weights[size] = outcome, weights[i] * scale
                    size += 1
        elif player != TERMINAL:
            own, first = player == seat, sets[place]["first"]
            last = first + sets[place]["count"]
            counted[i] = not own or branching >= 1 or draw(streams, seat) < branching
            if (counted[i] and not scheme.single) if own else scheme.full:
                for move in range(first, last):
                    chance = moves[move]["explore"]
                    if chance >= 1 or (chance > 0 and draw(streams, player) < chance):
                        edges[size]["move"], edges[size]["scale"] = move, 1 / chance
                        child_weights[size] = weights[i] * (1 / chance if own else moves[move]["strategy"])
                        size += 1
            else:
                exploring = own and counted[i]
                move, chance = _pick_move(moves, first, last, exploring, draw(streams, player))
                edges[size]["move"], edges[size]["scale"] = move, 1 / chance
                child_weights[size] = min(weights[i] / chance, _MAX_WEIGHT) if exploring else weights[i]
                size += 1
            for edge in range(start, size):
                actions[edge] = moves[edges[edge]["move"]]["action"]
            if scheme.full:
                sets[place]["reach"] = reach[i, player]
        for edge in range(start, size):
            edges[edge]["parent"] = i
            for other in range(reach.shape[1]):
                prob = moves[edges[edge]["move"]]["strategy"] if other == player else 1.0
                child_reach[edge, other] = reach[i, other] * prob
    return size


@kernel
def ascend(
    nodes: tuple[Array, Array, Array, Array, Array],
    edges: Array,
    child_values: Array,
    sets: Array,
    moves: Array,
    baselines: bool,
    values: Array,
) -> None:
    """Add each state's estimated value to `values`, and credit its set and its moves.

    A move's value is its baseline, corrected by scale * (child's value - baseline) if it was expanded, which
    is unbiased for any baseline (Schmid et al. 2019).
    """
    players, places, weights, _, counted = nodes
    edge = 0
    for i in range(len(players)):
        value = 0.0
        if baselines and players[i] >= 0:
            first = sets[places[i]]["first"]
            for move in range(first, first + sets[places[i]]["count"]):
                value += moves[move]["strategy"] * moves[move]["baseline"]
        while edge < len(edges) and edges[edge]["parent"] == i:
            move, scale = edges[edge]["move"], edges[edge]["scale"]
            if move < 0:
                value += scale * child_values[edge]
            else:
                correction = scale * (child_values[edge] - moves[move]["baseline"])
                value += moves[move]["strategy"] * correction
                if counted[i]:
                    moves[move]["mass"] += weights[i] * scale
                    moves[move]["gain"] += weights[i] * correction
            edge += 1
        value = min(max(value, -_MAX_VALUE), _MAX_VALUE)
        if counted[i]:
            sets[places[i]]["visits"] += 1
            sets[places[i]]["weight"] += weights[i]
            sets[places[i]]["value"] += weights[i] * value
        values[i] += value


@inline
def regret_of(sets: Array, i: int, moves: Array, move: int) -> float:
    """The counterfactual regret of one of the traverser's moves, summed over the visits."""
    if moves[move]["explore"] == 0:
        return 0.0
    return float(moves[move]["gain"] + sets[i]["weight"] * moves[move]["baseline"] - sets[i]["value"])
