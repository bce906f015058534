"""The self-play learners with their defaults, seeds 0 to 2, scored exactly, in CPU seconds of learning.

A run is scored at intervals that grow by an eighth, and ends as soon as it is at its goal. So a time is that
of the first score at the goal, and a later policy may be worse again. A run that is not there at its cap is
reported by its exploitability at the cap. The defaults were tuned on Kuhn and Leduc with another seed.
Goofspiel was kept out of the tuning, except that MMD's temperature for simultaneous moves was chosen on it.
PSRO with exact responses draws nothing, so it has one run.
"""

import functools
from collections.abc import Callable, Iterator

import agents
import evaluation
from benchmarks.harness import (
    Figure,
    Row,
    timed,
)

TITLE = "Self-play"
LONG = True

SEEDS = (0, 1, 2)
NAMES = {"nfsp": "NFSP", "mmd": "MMD", "psro": "PSRO with exact responses"}


def until(
    goal: float, cap: float, learn: Callable[[int], object], score: Callable[[], float], first: int
) -> list[tuple[float, float]]:
    """The CPU seconds and the score at each measurement, up to the goal or the cap."""
    curve, done = [(0.0, score())], 0
    while curve[-1][1] > goal and (spent := curve[-1][0]) < cap:
        more = max(first, done // 8)
        if done:
            more = min(more, 1 + int((cap - spent) * done / spent))
        curve.append((spent + timed(functools.partial(learn, more)), score()))
        done += more
    return curve


def curves(name: str, game: str, goal: float, cap: float) -> list[list[tuple[float, float]]]:
    agents.make(name, game).learn(2)  # compiles
    learners = [agents.make(name, game, seed=seed) for seed in (SEEDS[:1] if name == "psro" else SEEDS)]
    first = 1 if name == "psro" else 10
    return [
        until(goal, cap, agent.learn, functools.partial(evaluation.exploitability, game, agent), first)
        for agent in learners
    ]


def result(name: str, game: str, goal: float, cap: float) -> Figure:
    runs = curves(name, game, goal, cap)
    seconds, scores = zip(*(run[-1] for run in runs), strict=True)
    if max(scores) <= goal:
        return Figure(f"{NAMES[name]} on {game}: CPU seconds to reach {goal}", seconds, at_most=cap, unit="s")
    work = f"{NAMES[name]} on {game}: exploitability after {cap} CPU seconds, or on reaching {goal}"
    return Figure(work, scores, at_most=goal)


def held_out(name: str) -> Figure:
    game, iterations = "goofspiel(cards=4)", 30 if name == "psro" else 300
    learners = [agents.make(name, game, seed=seed) for seed in (SEEDS[:1] if name == "psro" else SEEDS)]
    scores = [evaluation.exploitability(game, agent.learn(iterations)) for agent in learners]
    note = f"uniform play has {evaluation.exploitability(game, agents.RandomAgent()):.3f}"
    return Figure(f"{NAMES[name]} on {game}: exploitability after {iterations} iterations", scores, note=note)


def run() -> Iterator[Row]:
    for name, goal in (("nfsp", 0.1), ("mmd", 0.15), ("psro", 0.01)):
        yield result(name, "leduc", goal, 300)
    for name in NAMES:
        yield result(name, "kuhn", 0.02, 60)
    yield from map(held_out, NAMES)
