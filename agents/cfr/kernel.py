"""Iterations of CFR in sequence form: for each seat in turn, a product, a pass up and a pass down."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from agents.cfr.gadget import Gadget, update_gadget
from agents.core.rules import Rule, Step, accumulate, preference, step_at
from regret_envs.engines.sequence_form import Tree
from regret_envs.engines.sequence_form.layout import Treeplex
from regret_envs.engines.sequence_form.passes import group_at, seat_groups
from regret_envs.engines.sequence_form.payoffs import Payoffs, counterfactual_values
from regret_envs.util.jit import Array, inline, kernel
from regret_envs.util.simd import wait_for_all


class Tables(NamedTuple):
    """One number for each sequence."""

    regrets: Array
    strategy: Array  #: the current one
    average: Array  #: the discounted sum of its reach
    reach: Array
    values: Array  #: counterfactual values; zeros between passes
    locked: Array  #: a probability that the strategy must keep, or -1; empty if there are no locks

    @classmethod
    def starting_with(cls, tree: Tree, strategy: Array, locked: Array) -> Tables:
        """The tables before the first iteration."""
        regrets, average, values = (np.zeros(tree.num_sequences) for _ in range(3))
        return cls(regrets, strategy, average, tree.reach(strategy), values, locked)


@inline
def _update_regrets(treeplex: Treeplex, tables: Tables, step: Step, low: int, high: int, work: Array) -> None:
    groups, parents = treeplex.groups, treeplex.parents
    regrets, strategy, values = tables.regrets, tables.strategy, tables.values
    totals = np.uint64(treeplex.widest)
    for group in range(low, high):
        infoset, width, actions, first = group_at(groups, group)
        for i in range(width):
            work[i] = work[totals + i] = 0.0
        for action in range(actions):
            start = first + action * width
            for i in range(width):
                work[i] += strategy[start + i] * values[start + i]
        for i in range(width):
            values[parents[infoset + i]] += work[i]
        for action in range(actions):
            start = first + action * width
            for i in range(width):
                regret = values[start + i] - work[i]
                regrets[start + i] = total = accumulate(step, regrets[start + i], regret)
                strategy[start + i] = score = preference(step, total, regret)
                work[totals + i] += score
                values[start + i] = 0.0
        even = 1.0 / actions
        for action in range(actions):
            start = first + action * width
            for i in range(width):
                strategy[start + i] = strategy[start + i] / work[totals + i] if work[totals + i] > 0 else even
        if len(tables.locked):
            for sequence in range(first, first + actions * width):
                if tables.locked[sequence] >= 0:
                    strategy[sequence] = tables.locked[sequence]


@inline
def _update_reach(treeplex: Treeplex, tables: Tables, keep: float, low: int, high: int, work: Array) -> None:
    groups, parents = treeplex.groups, treeplex.parents
    strategy, average, reach = tables.strategy, tables.average, tables.reach
    for group in range(low, high):
        infoset, width, actions, first = group_at(groups, group)
        for i in range(width):
            work[i] = reach[parents[infoset + i]]
        for action in range(actions):
            start = first + action * width
            for i in range(width):
                average[start + i] = average[start + i] * keep + reach[start + i]
                reach[start + i] = work[i] * strategy[start + i]


@inline
def _choose_range(gadget: Gadget, treeplex: Treeplex, tables: Tables, seat: int) -> None:
    """Use up the values of a seat's views of a subgame's roots."""
    _, _, views, first = group_at(treeplex.groups, seat_groups(treeplex, seat)[0])
    if seat == gadget.opponent:
        update_gadget(gadget, tables.values[first:])
    for view in range(views):
        tables.values[first + view] = 0.0
        if seat == gadget.opponent:
            tables.reach[first + view] = gadget.reach[view]


@inline
def _first_sequence(treeplex: Treeplex, tile: int) -> int:
    """Where a tile's sequences begin, or for the tile after the last, where all end."""
    group, groups = treeplex.tile_groups[tile], treeplex.groups
    return int(np.int64(groups[group, 3]) if group < len(groups) else treeplex.roots[-1])


@inline
def _share_start(treeplex: Treeplex, level: int, thread: int, threads: int) -> int:
    """The first group of a thread's share of a level. The shares have about equally many sequences."""
    low, high = treeplex.level_tiles[level], treeplex.level_tiles[level + 1]
    if thread == threads:
        low = high
    elif thread:
        goal = _first_sequence(treeplex, low) * (threads - thread) + _first_sequence(treeplex, high) * thread
        while low < high:
            middle = (low + high) // 2
            both_ends = _first_sequence(treeplex, middle) + _first_sequence(treeplex, middle + 1)
            if both_ends * threads < 2 * goal:
                low = middle + 1
            else:
                high = middle
    group: int = treeplex.tile_groups[low]
    return group


@inline
def _share(treeplex: Treeplex, level: int, thread: int, threads: int) -> tuple[int, int]:
    """The groups of a level that one thread works on."""
    return _share_start(treeplex, level, thread, threads), _share_start(treeplex, level, thread + 1, threads)


@kernel
def iterate(
    treeplex: Treeplex,
    payoffs: Payoffs,
    tables: Tables,
    rule: Rule,
    done: int,
    count: int,
    work: Array,
    thread: int,
    threads: int,
    barrier: Array,
    gadget: Gadget | None,
    turns: tuple[int, int],
) -> None:
    """Run iterations `done + 1` to `done + count`, as one of `threads` that make the same call.

    `turns` is the range of seats to update. A factored game adds its payoffs before each seat's turn.
    A subgame has one thread and a gadget. Its opponent is updated first, and no seat's range is a decision.
    """
    for t in range(done + 1, done + count + 1):
        step = step_at(rule, float(t))
        for turn in range(turns[0], turns[1]):
            seat = turn if gadget is None else turn ^ gadget.opponent
            top, bottom = treeplex.seat_levels[seat], treeplex.seat_levels[seat + 1]
            reach, values, end = tables.reach, tables.values, treeplex.roots[seat + 1]
            # A level at a time, so that a thread mostly writes the values that it then reads.
            for level in range(top, bottom):
                low = _first_sequence(treeplex, treeplex.level_tiles[level])
                high = min(_first_sequence(treeplex, treeplex.level_tiles[level + 1]), end)
                counterfactual_values(payoffs, seat, low, high, reach, values, work, thread, threads)
            wait_for_all(barrier, threads)
            if gadget is not None:
                top += 1
            for level in range(bottom - 1, top - 1, -1):
                low, high = _share(treeplex, level, thread, threads)
                _update_regrets(treeplex, tables, step, low, high, work)
                wait_for_all(barrier, threads)
            if gadget is not None:
                _choose_range(gadget, treeplex, tables, seat)
            for level in range(top, bottom):
                low, high = _share(treeplex, level, thread, threads)
                _update_reach(treeplex, tables, step.keep_average, low, high, work)
                wait_for_all(barrier, threads)
            values[treeplex.roots[seat]] = 0.0
