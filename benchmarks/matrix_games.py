"""The table is 1,000 by 1,000 and zero-sum, with payoffs drawn uniformly from -1 to 1. An iteration of
self-play is set against NumPy's `A @ y` and `x @ A` on the same table, in alternating runs. The times to
exploitability 1e-3 start from the array, include every measurement on the way, and are for three tables.
HiGHS solves the linear program exactly, by its interior point method. That is more than 1e-3 asks, so those
rows show what an approximate answer saves, and not which solver is the faster at one job.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.optimize import linprog

import agents
import regret_envs
from benchmarks.harness import (
    Figure,
    Race,
    Row,
    in_turns,
    repeated,
    timed,
)

TITLE = "Matrix games"

SIZE, ITERATIONS, TARGET = 1000, 200, 1e-3


def random_table(seed: int) -> np.ndarray:
    return np.random.default_rng(seed).uniform(-1, 1, (SIZE, SIZE))


def race_products(variant: str) -> Race:
    game = regret_envs.matrix_game(random_table(0))
    table, mix = game.payoffs[0], np.full(SIZE, 1 / SIZE)
    agent = agents.RegretMatchingAgent(game, variant=variant)
    products = repeated(lambda: (table @ mix, mix @ table), ITERATIONS)
    ours, bare = in_turns((lambda: agent.learn(ITERATIONS), ITERATIONS), products)
    return Race(f"self-play iteration, {variant}", ours, "two bare products", bare, at_most=1.5)


def solve_by_self_play(table: np.ndarray, variant: str) -> float:
    agent = agents.RegretMatchingAgent(regret_envs.matrix_game(table), variant=variant)
    rows, columns = agent.learn(target=TARGET).freeze().mixes
    assert ((table @ columns).max() - (rows @ table).min()) / 2 <= TARGET
    return float(rows @ table @ columns)


def solve_by_highs(table: np.ndarray) -> float:
    """The value, as the most that the row player's mix can guarantee."""
    guarantees = np.column_stack((-table.T, np.ones(SIZE)))
    value_only = np.eye(1, SIZE + 1, SIZE)
    bounds = [(0, None)] * SIZE + [(None, None)]
    result = linprog(-value_only[0], guarantees, np.zeros(SIZE), 1 - value_only, [1], bounds, "highs-ipm")
    return -result.fun


def run() -> Iterator[Row]:
    for variant in ("plain", "plus", "discounted", "predictive"):
        yield race_products(variant)
    tables, exact, found = [random_table(seed) for seed in range(3)], [], []
    highs = [timed(lambda table=table: exact.append(solve_by_highs(table))) for table in tables]
    for variant in ("plain", "plus", "discounted", "predictive"):
        ours = [timed(lambda t=t, v=variant: found.append(solve_by_self_play(t, v))) for t in tables]
        yield Race(f"to exploitability 1e-3, {variant}", ours, "SciPy's HiGHS, exact", highs)
    errors = np.abs(np.reshape(found, (-1, len(tables))) - exact).max(axis=0)
    yield Figure("largest difference from the exact value", errors.tolist(), at_most=2 * TARGET)
