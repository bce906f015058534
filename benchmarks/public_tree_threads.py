"""These are by the wall clock, so they need both cores free. The solver, the spots and the yardstick are
those of "Solving hold'em". One and two threads take turns, five times."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import agents
from benchmarks.harness import Figure, Race, Row, stopwatch
from benchmarks.public_tree import SPOTS, VARIANT, alone, solve, yardstick
from regret_envs import load_game

TITLE = "Solving hold'em on two cores"
LONG = True


def _scaling(options: dict[str, Any], iterations: int) -> dict[str, Any]:
    game = load_game("holdem", **options)
    solvers = [agents.CFRAgent(game, variant=VARIANT, threads=threads).learn(2) for threads in (1, 2)]
    times = [
        [stopwatch(lambda agent=agent: agent.learn(iterations)) / iterations for agent in solvers]
        for _ in range(5)
    ]
    return dict(zip(("one", "two"), zip(*times, strict=True), strict=True))


def run() -> Iterator[Row]:
    spots, unit = json.loads(SPOTS.read_text()) if SPOTS.exists() else {}, yardstick()
    yield Figure("one yardstick", [unit], unit="s")
    for name, iterations in (("flop-3bet", 6), ("flop", 1)) if spots else ():
        times = alone(_scaling, spots[name]["options"], iterations)
        yield Race(
            f"an iteration of `{name}`, two threads", times["two"], "one thread", times["one"], at_least=1.7
        )

    solved = alone(solve, "flop_holdem", {}, 0.1, 2)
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
