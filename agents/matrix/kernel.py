"""Regret matching on a payoff table, with the update rules of CFR.

A learner's state is float64[3, moves]: its regrets, its strategy, and the discounted sum of its strategies.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from agents.core.rules import Rule, accumulate, matched, preference, step_at
from regret_envs.engines.playout import pick
from regret_envs.util.draws import uniform_draw
from regret_envs.util.jit import Array, allocating_kernel, inline
from regret_envs.util.keys import mix

REGRETS, STRATEGY, AVERAGE = 0, 1, 2


@allocating_kernel
def update(rule: Rule, t: int, state: Array, utilities: Array, played: int) -> None:
    """Make update t, counted from 1. Regret is against the move played, or if that is -1, the strategy."""
    step, moves = step_at(rule, float(t)), len(utilities)
    earned = 0.0
    for move in range(moves):
        earned += state[STRATEGY, move] * utilities[move]
    if played >= 0:
        earned = utilities[played]
    total = 0.0
    for move in range(moves):
        regret = utilities[move] - earned
        state[AVERAGE, move] = state[AVERAGE, move] * step.keep_average + state[STRATEGY, move]
        state[REGRETS, move] = accumulate(step, state[REGRETS, move], regret)
        state[STRATEGY, move] = preference(step, state[REGRETS, move], regret)
        total += state[STRATEGY, move]
    for move in range(moves):
        state[STRATEGY, move] = matched(state[STRATEGY, move], total, moves)


@allocating_kernel
def exploring(state: Array, moves: int, t: int) -> Array:
    """What a bandit plays before update t: its strategy, with a shrinking share of uniform play.

    The share t^(-1/3) balances its cost against the variance of the estimates, for regret of order t^(2/3).
    """
    share = min(1.0, 0.5 * (moves / t) ** (1 / 3))
    return (1 - share) * state[STRATEGY, :moves] + share / moves


@allocating_kernel
def bandit_update(rule: Rule, t: int, state: Array, moves: int, played: int, surprise: float) -> None:
    """Update from one move's reward, less any baseline that was fixed before the move was drawn."""
    estimates = np.zeros(moves)
    estimates[played] = surprise / exploring(state, moves, t)[played]
    update(rule, t, state, estimates, -1)


class Table(NamedTuple):
    payoffs: Array  #: [seats, cells]
    moves: Array  #: each seat's number of them
    #: Whether the second of two seats can read the first one's payoffs, which halves the memory traffic.
    opposed: bool


class Learners(NamedTuple):
    states: Array  #: [seats, 3, most moves]
    updates: Array  #: [seats]
    mean_rewards: Array  #: [seats], the bandits' baselines
    joint: Array  #: the discounted sum of joint play, for each cell; empty unless it is tracked


@allocating_kernel
def move_values(table: Table, strategies: Array, seat: int) -> Array:
    """What each of a seat's moves gets against the others' strategies, up to a constant."""
    moves = table.moves
    values = table.payoffs[0 if table.opposed else seat]
    out = values.copy() if len(moves) == 1 else np.empty(0)
    for other in range(len(moves) - 1, -1, -1):
        if other == seat:
            continue
        # The axes after the seat's own go first, from the last, and then those before it, from the first.
        axis = other if other > seat else seat - 1 - other
        mix_of = strategies[axis, : moves[axis]].copy()
        if other > seat:
            out = np.dot(values.reshape(-1, moves[axis]), mix_of)
        else:
            out = np.dot(mix_of, values.reshape(moves[axis], -1))
        values = out
    return -out if table.opposed and seat else out


@inline
def _add_joint(joint: Array, keep: float, strategies: Array, moves: Array) -> None:
    for cell in range(len(joint)):
        prob, rest = 1.0, cell
        for seat in range(len(moves) - 1, -1, -1):
            prob *= strategies[seat, rest % moves[seat]]
            rest //= moves[seat]
        joint[cell] = joint[cell] * keep + prob


@allocating_kernel
def self_play(rule: Rule, table: Table, learners: Learners, done: int, count: int) -> None:
    """Iterations with full feedback. The seats update in turn, or all at once if joint play is tracked."""
    states, updates, _, joint = learners
    for t in range(done + 1, done + count + 1):
        strategies = states[:, STRATEGY].copy()
        _add_joint(joint, step_at(rule, float(t)).keep_average, strategies, table.moves)
        for seat in range(len(states)):
            updates[seat] += 1
            update(rule, updates[seat], states[seat], move_values(table, strategies, seat), -1)
            if not len(joint):
                strategies[seat] = states[seat, STRATEGY]


@allocating_kernel
def bandit_self_play(rule: Rule, table: Table, learners: Learners, done: int, count: int, seed: int) -> None:
    """Rounds in which each seat draws a move and learns from its own reward."""
    states, updates, mean_rewards, joint = learners
    moves, played = table.moves, np.zeros(len(states), np.int64)
    for t in range(done + 1, done + count + 1):
        _add_joint(joint, step_at(rule, float(t)).keep_average, states[:, STRATEGY], moves)
        # A draw depends only on the seed, the round and the seat, so no generator has to be saved.
        bits, cell = mix(mix(seed) + np.uint64(t)), 0
        for seat in range(len(states)):
            bits, updates[seat] = mix(bits), updates[seat] + 1
            probs = exploring(states[seat], moves[seat], updates[seat])
            played[seat] = pick(probs.reshape(1, -1), 0, uniform_draw(bits))
            cell = cell * moves[seat] + played[seat]
        for seat in range(len(states)):
            if updates[seat] == 1:
                # The first reward only sets the baseline, so that the payoffs' origin does not matter.
                mean_rewards[seat] = table.payoffs[seat, cell]
            surprise = table.payoffs[seat, cell] - mean_rewards[seat]
            bandit_update(rule, updates[seat], states[seat], moves[seat], played[seat], surprise)
            mean_rewards[seat] += surprise / updates[seat]
