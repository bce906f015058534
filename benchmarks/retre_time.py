"""Exploitability of RETRE's table with default options, over three seeds. The race is in CPU seconds, to the
first exact measurement below 0.01, without the measurements; compiled DCFR+ includes building its tree.
OpenSpiel's C++ CFR+ reads the same tree from a Gambit file. Its time is *implied*, as under "Time to a
solution": the cost of its iterations after the first 30, times the iterations that CFR+ needs in our solver,
less the share that reading a file costs it on Leduc. OpenSpiel has no DCFR+ in C++.
"""

from __future__ import annotations

import gc
from collections.abc import Iterator
from typing import Any

from agents import CFRAgent, RETREAgent
from benchmarks import peers
from benchmarks.harness import (
    Figure,
    Race,
    Row,
    time_to,
    timed,
)
from benchmarks.peers import pyspiel
from benchmarks.solving import first_at_goal, time_peer
from evaluation import exploitability
from regret_envs import load_game

TITLE = "RETRE: accuracy and time"
LONG = True

SEEDS, WIDE, GOAL = range(3), "poker(ranks=13,sizes=40)", 0.01
BARS = [
    ("leduc", "full", {1e7: 0.001}),
    ("poker", "full", {1e7: 0.05, 1e8: 0.0006}),
    ("poker(ranks=6,raises=2)", "full", {1e7: 0.3, 1e8: 0.0005}),
    ("poker", "sampled", {1e7: 0.25, 1e8: 0.025}),
]


def accuracy(spec: str, traversal: str, bars: dict[float, float]) -> Iterator[Row]:
    game = load_game(spec)
    runs = [RETREAgent(game, traversal=traversal, policy="table", seed=seed) for seed in SEEDS]
    for nodes, bar in bars.items():
        scores = [exploitability(game, agent.learn(nodes=nodes - agent.nodes_touched)) for agent in runs]
        yield Figure(f"`{spec}`, {traversal}, {nodes:,.0f} nodes", scores, at_most=bar)
    if spec == "leduc":
        scores = [exploitability(game, agent.network_policy()) for agent in runs]
        yield Figure("`leduc`, the policy network alone", scores, at_most=0.005)


def our_time(seed: int) -> float:
    agent = RETREAgent(WIDE, policy="table", seed=seed)
    return time_to(GOAL, agent.learn, lambda: exploitability(agent.game, agent), 100)


def compiled_time(iterations: int) -> float:
    gc.collect()  # which frees the last run's tree, so that it is compiled again
    return timed(lambda: CFRAgent(WIDE, variant="dcfr+", threads=1).learn(iterations))


def without(spec: str, nodes: float) -> Iterator[Row]:
    """What the default bound and the default rule each add."""
    for option, value in (("bound", "age"), ("variant", "dcfr+")):
        options: dict[str, Any] = {"policy": "table", option: value}
        runs = (RETREAgent(spec, seed=seed, **options).learn(nodes=nodes) for seed in SEEDS)
        scores = [exploitability(agent.game, agent) for agent in runs]
        yield Figure(f'`{spec}`, full, {nodes:,.0f} nodes, with `{option}="{value}"`', scores)


def race() -> Iterator[Row]:
    needed, fewest = (first_at_goal(WIDE, variant, GOAL) for variant in ("cfr+", "dcfr+"))
    theirs: list[float] = []
    ours, compiled = zip(*[(our_time(seed), compiled_time(fewest)) for seed in SEEDS], strict=True)
    if pyspiel:
        game = peers.openspiel_game(WIDE)
        theirs, _ = time_peer(lambda: peers.openspiel_solver(game), needed, peers.file_handicap(WIDE), False)
    yield Race(f"RETRE to {GOAL}, `{WIDE}`", ours, "OpenSpiel, cfr+, implied", theirs, at_least=10)
    yield Race(f"RETRE to {GOAL}, `{WIDE}`", ours, "our compiled DCFR+", compiled)


def run() -> Iterator[Row]:
    for spec, traversal, bars in BARS:
        yield from accuracy(spec, traversal, bars)
    yield from without("poker(ranks=6,raises=2)", 1e7)
    yield from race()
