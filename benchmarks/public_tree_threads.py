"""These are by the wall clock, so they need both cores free. The solver, the spots and the yardstick are
those of "Solving hold'em". One and two threads take turns, five times."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import agents
from benchmarks.harness import (
    WALL,
    Figure,
    Race,
    Row,
    in_turns,
)
from benchmarks.public_tree import SPOTS, VARIANT, solve, warm_and_alone, yardstick
from regret_envs import load_game

TITLE = "Solving hold'em on two cores"
LONG = True


def _scaling(options: dict[str, Any], iterations: int) -> dict[str, Any]:
    game = load_game("holdem", **options)
    solvers = [agents.CFRAgent(game, variant=VARIANT, threads=threads).learn(2) for threads in (1, 2)]
    works = [(partial(agent.learn, iterations), iterations) for agent in solvers]
    return dict(zip(("one", "two"), in_turns(*works, repeats=5, clock=WALL), strict=True))


def run() -> Iterator[Row]:
    unit = yardstick()
    yield Figure("one yardstick", [unit], unit="s")
    for name, iterations in (("flop-3bet", 6), ("flop", 1)):
        times = warm_and_alone(_scaling, SPOTS[name]["options"], iterations)
        yield Race(
            f"an iteration of `{name}`, two threads", times["two"], "one thread", times["one"], at_least=1.7
        )

    solved = warm_and_alone(solve, "flop_holdem", {}, 0.1, 2)
    note = (
        f"{solved['wall']:.0f} s, {solved['iterations']} iterations, seat 0 gets {solved['value']:.2f} chips"
    )
    yield Figure(
        "`flop_holdem` to 1 mbb, two threads, wall clock, in yardsticks",
        [solved["wall"] / unit],
        at_most=5000,
        note=note,
    )
    yield Figure("its memory, in GiB", [solved["bytes"] / 2**30], at_most=4)
