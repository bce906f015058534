"""The traces, which are the part of the game that a pass keeps: each information set's picks and strategy."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from agents.core.streams import draw
from agents.retre.selection import AGE, GIVEN, UCB
from agents.sampling.row_index import fetch_cells
from regret_envs.util.jit import Array, inline, kernel

#: Untried children go by the network's value plus up to this share of its spread, so that a child that it
#: underrates is still tried now and then, and corrects it.
_JITTER = 1.0

#: The weight of the bonus for a child that has not been tried for a while.
_AGE_BONUS = 0.3


class Columns(NamedTuple):
    """The table's columns that choosing reads and writes."""

    first: Array
    visits: Array
    chosen_at: Array
    weights: Array  #: what the strategy is proportional to
    picked: Array
    value: Array
    tries: Array
    age: Array


class Choice(NamedTuple):
    """How a pass picks."""

    k: int
    top_k: bool
    bound: int
    iteration: int  #: from 1
    round_start: (
        int  #: with `top_k`, an information set picks again if it last did at or before this iteration
    )
    t: int  #: the iteration, or with `top_k` the round
    min_visits: int
    least_count: float
    unit: float  #: the size of a typical difference between payoffs


@inline
def _picks_now(infoset: Array, table: Columns, choice: Choice, traverser: int) -> bool:
    chosen_at = table.chosen_at[infoset["row"]]
    return bool(
        chosen_at <= choice.round_start if choice.top_k else chosen_at == 0 or infoset["seat"] == traverser
    )


@inline
def _has_untried_rivals(infoset: Array, table: Columns, choice: Choice) -> bool:
    """Whether there are more children than picks, and one of them was never tried."""
    first, count, youngest = table.first[infoset["row"]], infoset["count"], 1
    for cell in range(np.uint64(first), np.uint64(first + (count if count > choice.k else 0))):
        youngest = min(youngest, table.age[cell])
    return youngest == 0


@kernel
def find_needs(sets: Array, table: Columns, choice: Choice, traverser: int, needs: Array) -> int:
    """Fill bool[3, sets]: which pick now, which are rarely visited, and which want the network.

    Counts those.
    """
    asking = 0
    for i in range(len(sets)):
        fetch_cells(sets, i, table.first, table.weights)
        needs[0, i] = _picks_now(sets[i], table, choice, traverser)
        needs[1, i] = table.visits[sets[i]["row"]] < choice.min_visits
        needs[2, i] = needs[1, i] or (needs[0, i] and _has_untried_rivals(sets[i], table, choice))
        asking += needs[2, i]
    return asking


@inline
def wants_network(sets: Array, table: Columns, choice: Choice, traverser: int) -> bool:
    """Whether `find_needs` would count any."""
    for i in range(len(sets)):
        fetch_cells(sets, i, table.first, table.weights)
        if table.visits[sets[i]["row"]] < choice.min_visits or (
            _picks_now(sets[i], table, choice, traverser) and _has_untried_rivals(sets[i], table, choice)
        ):
            return True
    return False


@inline
def _spread(values: Array) -> float:
    low = high = 0.0
    for value in values:
        low, high = min(low, value), max(high, value)
    return high - low


@inline
def _score(
    table: Columns,
    first: int,
    weights: Array,
    guesses: Array,
    given: Array,
    choice: Choice,
    stream: Array,
    scores: Array,
) -> tuple[int, int]:
    """Score each child that may be picked, with -inf for the others. Count them, and the untried among them.

    A child that was never tried comes first, so its score goes in the second row.
    """
    count, guessing, free, untried = len(weights), choice.top_k and len(guesses) > 0, 0, 0
    values, ages, known, new = table.value[first : first + count], table.age[first:], scores[0], scores[1]
    bonus, jitter = np.float32(_AGE_BONUS * _spread(values)), _JITTER * _spread(guesses)
    # The default bound has a loop of its own, which has no branches.
    for j in range(np.uint64(count)):
        pickable = (weights[j] <= 0) | choice.top_k
        score = values[j] + bonus * np.sqrt(np.float32(max(ages[j] - 1, 0)))
        known[j] = score if pickable & (ages[j] > 0) else -math.inf
        free, untried = free + pickable, untried + (pickable & (ages[j] == 0))
    for j in range(np.uint64(count if untried or choice.bound != AGE else 0)):
        new[j], value, tries = -math.inf, np.float64(values[j]), np.float64(table.tries[first:][j])
        if weights[j] > 0 and not choice.top_k:
            continue
        if ages[j] == 0 and not guessing:
            new[j] = guesses[j] + jitter * draw(stream, 0) if len(guesses) else draw(stream, 0)
            continue
        if ages[j] == 0:
            known[j] = value = guesses[j]
            tries = np.float64(choice.least_count)
        if choice.bound == UCB:
            known[j] = value + choice.unit * math.sqrt(2 * math.log(choice.t) / tries)
        elif choice.bound == GIVEN:
            known[j] = max(given[j], -1e308)
        elif choice.bound != AGE:
            known[j] = draw(stream, 0)
    return free, 0 if guessing else untried


@inline
def _pick(
    table: Columns,
    first: int,
    count: int,
    free: int,
    untried: int,
    guesses: Array,
    choice: Choice,
    scores: Array,
) -> None:
    """Pick the k best children outside the support. The converging form picks two if the support is empty."""
    wanted = min(free, max(choice.k, 2) if free == count and not choice.top_k else choice.k)
    picked = table.picked[first : first + count]
    for j in range(np.uint64(count)):
        picked[j] = 0
    for rank in (1, 0):
        row = scores[rank]
        while wanted and (rank == 0 or untried):
            best, highest = np.uint64(0), -math.inf
            for j in range(np.uint64(count)):
                best, highest = np.uint64(j) if row[j] > highest else best, max(row[j], highest)
            picked[best], row[best], wanted, untried = 1, -math.inf, wanted - 1, untried - 1
            if choice.top_k and len(guesses) and table.age[first:][best] == 0:
                # The prediction enters the dictionary as if it had been measured.
                table.value[first:][best], table.tries[first:][best] = guesses[best], choice.least_count


@kernel
def lay_traces(
    sets: Array,
    moves: Array,
    table: Columns,
    choice: Choice,
    traverser: int,
    own_weights: Array,
    guesses: Array,
    given: Array,
    stream: Array,
    scores: Array,
) -> None:
    """Each new set's picks, its strategy, and the moves to expand.

    The published form keeps only the picks, for every seat. The converging form keeps the strategy's support,
    and the picks of the traverser alone. `own_weights` replace the table's, `guesses` are the network's
    values, and `given` are a user's bounds. Each has a number for every move, or is empty.
    """
    start = 0
    for i in range(len(sets)):
        fetch_cells(sets, i, table.first, table.weights)
        first, count = table.first[sets[i]["row"]], sets[i]["count"]
        stop = start + count
        weights = own_weights[start:stop] if len(own_weights) else table.weights[first : first + count]
        if _picks_now(sets[i], table, choice, traverser):
            free, untried = _score(
                table, first, weights, guesses[start:stop], given[start:stop], choice, stream, scores
            )
            _pick(table, first, count, free, untried, guesses[start:stop], choice, scores)
            table.chosen_at[sets[i]["row"]] = choice.iteration
        picked, total, picks = table.picked[first : first + count], 0.0, 0
        for j in range(np.uint64(count)):
            scores[0, j] = max(weights[j], 0.0) if picked[j] or not choice.top_k else 0.0
            total, picks = total + scores[0, j], picks + picked[j]
        exploring, own = choice.top_k or sets[i]["seat"] == traverser, moves[start:stop]
        for j in range(np.uint64(count)):
            prob = scores[0, j] / total if total > 0 else picked[j] / picks if picks else 1 / count
            own[j]["strategy"], own[j]["explore"] = prob, (prob > 0) | (exploring & (picked[j] != 0))
        start = stop
