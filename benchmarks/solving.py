"""From a game's name to exploitability 1e-4, on one thread. Ours is a whole run of our best variant: the
tree, the iterations and every measurement. A peer would take up to hours, so its time is implied: its tree
building, timed once, plus its measured cost of an iteration times the iterations that the same rule needs in
our solver. It is charged nothing for measuring, and gets its best variant: OpenSpiel's C++ has CFR+, and
LiteEFG has CFR+, DCFR and predictive CFR+. LiteEFG's building is only the loading of its own game file.
OpenSpiel has no Leduc with 13 ranks, so both read our tree from a Gambit file. That is not timed, and
OpenSpiel's iterations are scaled by what such a file costs it on Leduc.
"""

from __future__ import annotations

import gc
import statistics
import time
from collections.abc import Iterator

from agents import CFRAgent
from agents.core.rules import RULES
from benchmarks import peers
from benchmarks.harness import Race, Row, seconds_each, stopwatch
from benchmarks.peers import liteefg, pyspiel

TITLE = "Time to a solution"

TARGET = 1e-4
GAMES = {
    "leduc(ranks=13)": "Leduc with 13 ranks",
    "liars_dice": "Liar's dice",
    "goofspiel(cards=6)": "Goofspiel with 6 cards",
}
LITEEFG = {"CFRplus": "cfr+", "DCFR": "dcfr", "PCFR": "pcfr+"}


def solve(spec: str, variant: str) -> CFRAgent:
    return CFRAgent(spec, variant=variant, threads=1).learn(target=TARGET)


def timed_solve(spec: str, variant: str) -> float:
    gc.collect()  # which frees the last run's tree, so that it is compiled again
    return stopwatch(lambda: solve(spec, variant))


def race(spec: str, name: str) -> Iterator[Row]:
    needed = {
        variant: solve(spec, variant).iterations for variant in RULES if variant not in ("cfr", "linear")
    }
    best = min(needed, key=needed.__getitem__)
    ours, theirs, lite, rule = [timed_solve(spec, best) for _ in range(3)], [], [], "CFR+"
    if pyspiel:
        game = peers.openspiel_game(spec)
        started = time.perf_counter()
        solver = pyspiel.CFRPlusSolver(game)
        building = time.perf_counter() - started
        costs, handicap = (
            seconds_each(solver.evaluate_and_update_policy, repeats=3),
            peers.file_handicap(spec),
        )
        theirs = [building + needed["cfr+"] * cost / handicap for cost in costs]
        del solver
    if pyspiel and liteefg:
        totals = {}
        with peers.liteefg_file(game) as file:
            for baseline, variant in LITEEFG.items():
                started = time.perf_counter()
                iterate = peers.liteefg_iteration(file, baseline)
                building = time.perf_counter() - started
                totals[variant] = [
                    building + needed[variant] * cost for cost in seconds_each(iterate, repeats=3)
                ]
                del iterate
        rule = min(totals, key=lambda variant: statistics.median(totals[variant]))
        lite = totals[rule]
    work, note = f"solve {name}", f"{best}, {needed[best]:,} iterations"
    yield Race(work, ours, "OpenSpiel, cfr+", theirs, at_least=30, note=note)
    yield Race(work, ours, f"LiteEFG, {rule.lower()}", lite, at_least=30)


def run() -> Iterator[Row]:
    for spec, name in GAMES.items():
        yield from race(spec, name)
