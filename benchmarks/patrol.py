"""The same game twice, in CPU time: the default `patrol`, and its open grid and targets given as a map."""

import functools
from collections.abc import Iterator

import agents
import regret_envs
from benchmarks.harness import (
    Race,
    Row,
    timed,
)

TITLE = "Patrol on a map"

OPEN_MAP = "..A..\n.....\nA.D.A\n.....\n..A.."


def run() -> Iterator[Row]:
    games = [regret_envs.load_game("patrol", map=OPEN_MAP, targets=5), regret_envs.load_game("patrol")]
    for name, iterations in (("dcfr", 300), ("mccfr", 100)):
        learners = [agents.make(name, game).learn(iterations) for game in games]
        times = [
            [timed(functools.partial(learner.learn, iterations)) / iterations for learner in learners]
            for _ in range(9)
        ]
        ours, theirs = zip(*times, strict=True)
        yield Race(f"An iteration of `{name}` on an open map", ours, "the random grid", theirs, at_most=1.2)
