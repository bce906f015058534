"""Ratings from a two-seat table: Bradley-Terry, Nash averaging, and the cycles that defeat any rating."""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, special
from scipy.sparse.csgraph import connected_components

from regret_envs.util.jit import Array

ELO_PER_LOGIT = 400 / math.log(10)
#: The standard deviation of the prior, in Elo. It keeps an agent that never loses from an infinite rating.
ELO_PRIOR = 400.0

_RESAMPLES = 200
_TIGHT = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


class Rating(NamedTuple):
    """One figure for each agent, and what the data say of their order."""

    value: Array
    #: Half the width of each value's 95% interval.
    margin: Array
    #: bool[n, n]: whether the data show that the row is better than the column.
    above: Array

    def ranks(self) -> tuple[Array, Array]:
        """The best and the worst rank that each agent may have."""
        return 1 + self.above.sum(axis=0), len(self.above) - self.above.sum(axis=1)


def rating_from(value: Array, products: Array, tolerance: float) -> Rating:
    """`products` is the covariance matrix in units of margins. Where it is NaN, nothing is separated."""
    own = products.diagonal()
    gaps = np.sqrt(np.maximum(own[:, None] + own - 2 * products, 0))
    return Rating(value, np.sqrt(np.maximum(own, 0)), value[:, None] - value > gaps + tolerance)


def bradley_terry(scores: Array, games: Array, margins: Array) -> Rating:
    """The most probable Elo ratings, which average 0, given each row's score against each column.

    The margins are carried through the fit from those of the scores, which allow for duplicate deals.
    """
    size, precision = len(scores), (ELO_PER_LOGIT / ELO_PRIOR) ** 2

    def slope_and_curvature(logits: Array) -> tuple[Array, Array]:
        expected = special.expit(logits[:, None] - logits)
        weights = games * expected * (1 - expected)
        slope = (games * (scores - expected)).sum(axis=1) - precision * logits
        return slope, np.diag(weights.sum(axis=1) + precision) - weights

    logits = np.zeros(size)
    for _ in range(200):
        slope, curvature = slope_and_curvature(logits)
        step = np.linalg.solve(curvature, slope)
        logits += step / max(1, np.abs(step).max())
        if np.abs(step - step.mean()).max() < 1e-11:
            break
    noise = np.square(games * margins)
    spread = np.linalg.inv(slope_and_curvature(logits)[1]) * ELO_PER_LOGIT
    spread -= spread.mean(axis=1, keepdims=True)
    products = spread @ (np.diag(noise.sum(axis=1)) - noise) @ spread.T
    return rating_from((logits - logits.mean()) * ELO_PER_LOGIT, products, 1e-6)


def nash_averaging(table: Array, margins: Array, rounding: float = 0.0) -> tuple[Rating, Array]:
    """Each agent's payoff against the most even Nash mixture (Balduzzi et al. 2018), and its weight.

    `table` is antisymmetric, and its entries may be off by `rounding`. The ratings' margins come from a
    bootstrap, which solves the table again with noise of the size of its own `margins`.
    """
    scale = np.abs(table).max() or 1.0
    mixture, tolerance = _nash_mixture(table / scale, rounding / scale), 1e-8 * scale + rounding
    value = table @ mixture
    value[np.abs(value) < tolerance] = 0
    above = value[:, None] - value > tolerance
    if not np.isfinite(margins).all():
        return Rating(value, np.full(len(value), np.nan), np.zeros_like(above)), mixture
    if not margins.any():
        return Rating(value, np.zeros(len(value)), above), mixture
    rng, draws = np.random.default_rng(0), np.empty((_RESAMPLES, len(value)))
    for draw in draws:
        noise = np.triu(rng.standard_normal(table.shape) * margins / 1.96, 1)
        moved = table + noise - noise.T
        draw[:] = moved @ _nash_mixture(moved / (np.abs(moved).max() or 1.0))
    sure = np.array([(own[:, None] - draws > tolerance).mean(axis=0) >= 0.975 for own in draws.T])
    return Rating(value, np.quantile(np.abs(draws - value), 0.95, axis=0), above & sure), mixture


def _nash_mixture(table: Array, rounding: float = 0.0) -> Array:
    """Agents with equal rows count as one, or entering one twice would draw entropy towards it."""
    twin = np.array([(np.abs(table - row).max(axis=1) <= 1e-12 + rounding).argmax() for row in table])
    kept, group, copies = np.unique(twin, return_inverse=True, return_counts=True)
    mixture: Array = (_most_even_equilibrium(table[np.ix_(kept, kept)]) / copies)[group]
    return mixture


def _most_even_equilibrium(table: Array) -> Array:
    # An equilibrium of the widest support: each agent either has weight or loses to it (Tucker 1956).
    size = len(table)
    limits = np.block([[table, np.zeros((size, 1))], [table - np.eye(size), np.ones((size, 1))]])
    problem = (np.r_[np.zeros(size), -1], limits, np.zeros(2 * size), [np.r_[np.ones(size), 0]], [1])
    found = optimize.linprog(*problem, options=_TIGHT)
    start: Array = (
        (found if found.success else optimize.linprog(*problem, method="highs-ipm")).x[:size].clip(0)
    )
    support = start > np.maximum(-table @ start, 0)
    free = linalg.null_space(np.vstack((table[support][:, support], np.ones(support.sum()))), rcond=1e-10)
    if not free.size:
        return start
    bounds = np.vstack((np.eye(support.sum()), -table[~support][:, support]))

    def negative_entropy(move: Array) -> tuple[float, Array]:
        weights = (start[support] + free @ move).clip(1e-300)
        return float(weights @ np.log(weights)), free.T @ np.log(weights)

    inside = optimize.LinearConstraint(bounds @ free, lb=-bounds @ start[support])
    options = {"ftol": 1e-15, "maxiter": 500}
    move = optimize.minimize(
        negative_entropy,
        np.zeros(free.shape[1]),
        jac=True,
        method="SLSQP",
        constraints=inside,
        options=options,
    ).x
    even = start.copy()
    even[support] = (start[support] + free @ move).clip(0)
    return even if (table @ even).max() < 1e-9 and abs(even.sum() - 1) < 1e-9 else start


def cycles(beats: Array) -> list[tuple[list[int], list[int]]]:
    """For each set of agents that all beat one another by some chain: a shortest cycle, and the whole set."""
    _, component = connected_components(beats, connection="strong")
    sets = [np.flatnonzero(component == label).tolist() for label in dict.fromkeys(component.tolist())]
    loops = ([_loop_from(beats, start) for start in members] for members in sets if len(members) > 1)
    return [(min(found, key=len), [loop[0] for loop in found]) for found in loops]


def _loop_from(beats: Array, start: int) -> list[int]:
    paths, reached = deque([[start]]), np.arange(len(beats)) == start
    while not beats[(path := paths.popleft())[-1], start]:
        paths.extend([*path, beaten] for beaten in np.flatnonzero(beats[path[-1]] & ~reached).tolist())
        reached |= beats[path[-1]]
    return path
