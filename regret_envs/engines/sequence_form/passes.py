"""Exact values and best responses in sequence form (von Stengel 1996).

A *strategy* has one number for each sequence: its action's probability at its set. Its *reach* is the
product of those along each sequence.
"""

from __future__ import annotations

import numpy as np

from regret_envs.engines.sequence_form.layout import Treeplex
from regret_envs.engines.sequence_form.payoffs import Payoffs, counterfactual_values
from regret_envs.util.jit import Array, embedded, inline, kernel


@inline
def seat_groups(treeplex: Treeplex, seat: int) -> tuple[int, int]:
    tiles, levels = treeplex.level_tiles, treeplex.seat_levels
    return treeplex.tile_groups[tiles[levels[seat]]], treeplex.tile_groups[tiles[levels[seat + 1]]]


@inline
def group_at(groups: Array, group: int) -> tuple[np.uint64, np.uint64, np.uint64, np.uint64]:
    """Unsigned, since a signed index may be negative, and that check keeps a loop from being vectorised."""
    return groups[group, 0], groups[group, 1], groups[group, 2], groups[group, 3]


@kernel
def normalise(treeplex: Treeplex, weights: Array, strategy: Array, totals: Array) -> None:
    """The strategy in proportion to the weights at each infoset, and uniform where they are all zero."""
    groups = treeplex.groups
    for group in range(len(groups)):
        _, width, actions, first = group_at(groups, group)
        for i in range(width):
            totals[i] = 0.0
        for action in range(actions):
            start = first + action * width
            for i in range(width):
                totals[i] += weights[start + i]
        for action in range(actions):
            start = first + action * width
            for i in range(width):
                strategy[start + i] = weights[start + i] / totals[i] if totals[i] > 0 else 1.0 / actions


@kernel
def realise(treeplex: Treeplex, strategy: Array, reach: Array) -> None:
    groups, parents = treeplex.groups, treeplex.parents
    for seat in range(len(treeplex.roots) - 1):
        reach[treeplex.roots[seat]] = 1.0
    for group in range(len(groups)):
        infoset, width, actions, first = group_at(groups, group)
        for action in range(actions):
            start = first + action * width
            for i in range(width):
                reach[start + i] = strategy[start + i] * reach[parents[infoset + i]]


@embedded
def _expect(
    treeplex: Treeplex, payoffs: Payoffs, seat: int, reach: Array, values: Array, work: Array
) -> float:
    """A seat's expected return.

    `values` must hold zeros, or what a factored game has added. It ends with what the leaves that directly
    follow each of its sequences pay.
    """
    roots = treeplex.roots
    # Not literals, for which numba would compile the product a second time.
    part, parts = np.int64(0), np.int64(1)
    counterfactual_values(payoffs, seat, roots[seat], roots[seat + 1], reach, values, work, part, parts)  # type: ignore[arg-type]
    expected = 0.0
    for sequence in range(np.uint64(roots[seat]), np.uint64(roots[seat + 1])):
        expected += reach[sequence] * values[sequence]
    return expected


@embedded
def _respond(
    treeplex: Treeplex, payoffs: Payoffs, seat: int, reach: Array, values: Array, work: Array, locked: Array
) -> tuple[float, float]:
    """A seat's expected return, and its best response's.

    `values` starts as for `_expect`, and ends with the value of each sequence under the best response.
    Unless `locked` is empty, the response keeps to those of its probabilities that are not -1.
    """
    groups, parents, roots = treeplex.groups, treeplex.parents, treeplex.roots
    expected = _expect(treeplex, payoffs, seat, reach, values, work)
    low, high = seat_groups(treeplex, seat)
    for group in range(high - 1, low - 1, -1):
        infoset, width, actions, first = group_at(groups, group)
        for i in range(width):
            work[i] = -np.inf
        for action in range(actions):
            start = first + action * width
            for i in range(width):
                work[i] = max(work[i], values[start + i])
        for i in range(width if len(locked) else np.uint64(0)):
            if locked[first + i] >= 0:
                work[i] = 0.0
                for action in range(actions):
                    work[i] += locked[first + action * width + i] * values[first + action * width + i]
        for i in range(width):
            values[parents[infoset + i]] += work[i]
    return expected, values[roots[seat]]


# A kernel that called another would compile both in full, so each of these takes in the helper instead.
@kernel
def expect(
    treeplex: Treeplex, payoffs: Payoffs, seat: int, reach: Array, values: Array, work: Array
) -> float:
    """`_expect`, for callers that are not kernels."""
    return _expect(treeplex, payoffs, seat, reach, values, work)


@kernel
def respond(
    treeplex: Treeplex, payoffs: Payoffs, seat: int, reach: Array, values: Array, work: Array, locked: Array
) -> tuple[float, float]:
    """`_respond`, for callers that are not kernels."""
    return _respond(treeplex, payoffs, seat, reach, values, work, locked)


@kernel
def respond_all(
    treeplex: Treeplex, payoffs: Payoffs, reach: Array, values: Array, work: Array, locked: Array, both: Array
) -> None:
    """`respond` for each seat, into the two rows of `both`. On small trees, calls cost more than passes."""
    for seat in range(both.shape[1]):
        both[0, seat], both[1, seat] = _respond(treeplex, payoffs, seat, reach, values, work, locked)


@kernel
def name_owners(treeplex: Treeplex, owner: Array) -> None:
    for group in range(len(treeplex.groups)):
        infoset, width, actions, first = group_at(treeplex.groups, group)
        for action in range(actions):
            for i in range(width):
                owner[first + action * width + i] = infoset + i


@kernel
def take_rows(groups: Array, action_of: Array, start: int, probs: Array, strategy: Array) -> None:
    """Copy a row of probabilities for each information set from `start` on. Its group is the first."""
    for group in range(len(groups)):
        infoset, width, actions, first = group_at(groups, group)
        offset = int(np.int64(infoset)) - start
        if offset >= len(probs):
            return
        for action in range(actions):
            before = np.int64(first + action * width) - offset
            for row in range(max(offset, 0), min(offset + int(np.int64(width)), len(probs))):
                strategy[before + row] = probs[row, action_of[before + row]]


@kernel
def choose_best(treeplex: Treeplex, seat: int, values: Array) -> None:
    """Turn the values of a seat's sequences into a pure strategy, which takes the lowest of the best."""
    low, high = seat_groups(treeplex, seat)
    for group in range(low, high):
        _, width, actions, first = group_at(treeplex.groups, group)
        for i in range(width):
            best, most = first + i, values[first + i]
            for action in range(actions):
                sequence = first + action * width + i
                if values[sequence] > most:
                    best, most = sequence, values[sequence]
                values[sequence] = 0.0
            values[best] = 1.0
