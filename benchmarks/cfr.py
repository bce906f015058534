"""All solvers run CFR+ with alternating updates on equal trees; OpenSpiel's Leduc has `suit_isomorphism`.
Our times go through the public functions, and leave out numba's compiling, which is under Starting.
OpenSpiel's exploitability is its C++ function on its solver's tabular average policy.
"""

from __future__ import annotations

import gc
from collections.abc import Iterator

from agents import CFRAgent
from benchmarks import peers
from benchmarks.harness import Figure, Race, Row, seconds_each, stopwatch
from benchmarks.peers import liteefg, pyspiel
from evaluation import exploitability
from regret_envs import load_game
from regret_envs.engines.sequence_form.compiler import compile_tree

TITLE = "CFR and exploitability"


def race(spec: str, name: str, batch: int, scoring_target: float) -> Iterator[Row]:
    agent, theirs, scoring, lite = CFRAgent(spec, threads=1), [], [], []
    if pyspiel:
        game = peers.openspiel_game(spec)
        solver = pyspiel.CFRPlusSolver(game)
        theirs = seconds_each(solver.evaluate_and_update_policy)
        policy = solver.tabular_average_policy()
        scoring = seconds_each(lambda: pyspiel.exploitability(game, policy), repeats=3)
        if liteefg:
            with peers.liteefg_file(game) as file:
                lite = seconds_each(peers.liteefg_iteration(file, "CFRplus"))
    ours = seconds_each(lambda: agent.learn(batch), per=batch)
    yield Race(f"CFR+ iteration, {name}", ours, "OpenSpiel", theirs, at_least=250)
    yield Race(f"CFR+ iteration, {name}", ours, "LiteEFG", lite, at_least=50)
    ours = seconds_each(lambda: exploitability(agent.game, agent))
    yield Race(f"exploitability, {name}", ours, "OpenSpiel", scoring, at_least=scoring_target)
    yield Figure(
        f"compiling the tree, {name}", seconds_each(lambda: compile_tree(load_game(spec), 10**8)), unit="s"
    )


def from_nothing() -> float:
    gc.collect()  # which frees the last run's tree, so that it is compiled again
    return stopwatch(lambda: CFRAgent("liars_dice", threads=1).learn(1000))


def run() -> Iterator[Row]:
    yield from race("leduc", "Leduc", 10_000, 100)
    yield from race("liars_dice", "Liar's dice", 500, 1000)
    theirs = []
    if pyspiel:
        solver = pyspiel.CFRPlusSolver(peers.openspiel_game("liars_dice"))
        theirs = seconds_each(lambda: [solver.evaluate_and_update_policy() for _ in range(20)], repeats=3)
    ours = [from_nothing() for _ in range(5)]
    yield Race(
        "Liar's dice: compile and 1,000 iterations", ours, "OpenSpiel, 20 iterations", theirs, at_least=1
    )
