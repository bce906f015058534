"""The traces, which are the part of the game that a pass keeps, and CFR's update on them."""

from __future__ import annotations

from agents.core.rules import Rule, accumulate, preference, step_at
from agents.sampling.steps import regret_of
from regret_envs.util.jit import Array, kernel


@kernel
def lay_traces(sets: Array, moves: Array, weights: Array, picked: Array, traverser: int, top_k: bool) -> None:
    """Each new set's strategy, by regret matching or else evenly over its picks, and the moves to expand.

    The published form keeps only the picks, for every seat. The converging form keeps the strategy's support,
    and the picks of the traverser alone.
    """
    first = 0
    for i in range(len(sets)):
        last, total, picks = first + sets[i]["count"], 0.0, 0
        for move in range(first, last):
            weights[move] = max(weights[move], 0.0) if picked[move] or not top_k else 0.0
            total, picks = total + weights[move], picks + picked[move]
        exploring = top_k or sets[i]["seat"] == traverser
        for move in range(first, last):
            if total > 0:
                prob = weights[move] / total
            else:
                prob = picked[move] / picks if picks else 1 / (last - first)
            moves[move]["strategy"] = prob
            moves[move]["explore"] = prob > 0 or (exploring and picked[move] != 0)
        first = last


@kernel
def update_regrets(
    sets: Array,
    moves: Array,
    seat: int,
    rule: Rule,
    t: float,
    firsts: Array,
    regrets: Array,
    preferences: Array,
) -> None:
    """`preferences` may be `regrets` itself, for a rule that plays in proportion to them."""
    step = step_at(rule, t)
    for i in range(len(sets)):
        if sets[i]["seat"] == seat and sets[i]["visits"]:
            for j in range(sets[i]["count"]):
                cell, regret = firsts[sets[i]["row"]] + j, regret_of(sets, i, moves, sets[i]["first"] + j)
                total = accumulate(step, regrets[cell], regret)
                preferences[cell] = preference(step, total, regret)
                regrets[cell] = total


@kernel
def update_average(sets: Array, moves: Array, weights: Array, firsts: Array, average: Array) -> None:
    for i in range(len(sets)):
        if weights[i] > 0:
            for j in range(sets[i]["count"]):
                average[firsts[sets[i]["row"]] + j] += weights[i] * moves[sets[i]["first"] + j]["strategy"]
