"""Iterations of CFR in sequence form: for each seat in turn, a product, a pass up and a pass down."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from agents.rules import Rule, Step, accumulate, preference, step_at
from regret_envs.jit import Array, inline, kernel
from regret_envs.tree.layout import Forest
from regret_envs.tree.machine import wait_for_all
from regret_envs.tree.passes import group_at
from regret_envs.tree.payoffs import Payoffs, gradient


class Tables(NamedTuple):
    """One number for each sequence."""

    regrets: Array
    strategy: Array  #: the current one
    average: Array  #: the discounted sum of its reach
    reach: Array
    values: Array  #: counterfactual values; zeros between passes


@inline
def _update_regrets(forest: Forest, tables: Tables, step: Step, low: int, high: int, work: Array) -> None:
    groups, parents = forest.groups, forest.parents
    regrets, strategy, values = tables.regrets, tables.strategy, tables.values
    totals = np.uint64(forest.widest)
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


@inline
def _update_reach(forest: Forest, tables: Tables, keep: float, low: int, high: int, work: Array) -> None:
    groups, parents = forest.groups, forest.parents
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
def _share(forest: Forest, level: int, thread: int, threads: int) -> tuple[int, int]:
    """The groups of a level that one thread works on."""
    first, tiles = forest.level_tiles[level], forest.level_tiles[level + 1] - forest.level_tiles[level]
    return forest.tile_groups[first + tiles * thread // threads], forest.tile_groups[
        first + tiles * (thread + 1) // threads
    ]


@kernel
def iterate(
    forest: Forest,
    payoffs: Payoffs,
    tables: Tables,
    rule: Rule,
    done: int,
    count: int,
    work: Array,
    thread: int,
    threads: int,
    barrier: Array,
) -> None:
    """Run iterations `done + 1` to `done + count`, as one of `threads` that make the same call."""
    for t in range(done + 1, done + count + 1):
        step = step_at(rule, float(t))
        for seat in range(len(forest.roots) - 1):
            top, bottom = forest.seat_levels[seat], forest.seat_levels[seat + 1]
            gradient(payoffs, forest.roots, seat, tables.reach, tables.values, work, thread, threads)
            wait_for_all(barrier, threads)
            for level in range(bottom - 1, top - 1, -1):
                low, high = _share(forest, level, thread, threads)
                _update_regrets(forest, tables, step, low, high, work)
                wait_for_all(barrier, threads)
            for level in range(top, bottom):
                low, high = _share(forest, level, thread, threads)
                _update_reach(forest, tables, step.keep_average, low, high, work)
                wait_for_all(barrier, threads)
            tables.values[forest.roots[seat]] = 0.0
