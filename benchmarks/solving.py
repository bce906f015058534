"""From a game's name to exploitability 1e-4, in CPU time on one thread. Ours is a whole run of our best
variant: the tree, the iterations and every measurement. A peer is charged nothing for measuring, and gets its
best variant: OpenSpiel's C++ has CFR+, and LiteEFG has CFR+, DCFR, DCFR+ and predictive CFR+.

Each peer runs one game to the end, by its own measure of exploitability. The other games would take it up to
hours, so there its time is *implied*: its tree building, plus the cost of its iterations after the first 30,
times the first iteration at which the same rule is at the goal in our solver. If the whole run took less than
this method implies for it, the peer's implied times are cut in the same proportion.

LiteEFG's building is only the loading of its own game file. OpenSpiel has no Leduc with 13 ranks, so both
read our tree from a Gambit file. That is not timed, and OpenSpiel's iterations are scaled by what such a file
costs it on Leduc.
"""

from __future__ import annotations

import functools
import gc
import statistics
from collections.abc import Callable, Iterator
from typing import NamedTuple

from agents import CFRAgent
from agents.core.rules import RULES
from benchmarks import peers
from benchmarks.harness import (
    CPU,
    Figure,
    Race,
    Row,
    in_turns,
    repeated,
    timed,
)
from benchmarks.peers import Solver, liteefg, pyspiel
from evaluation import exploitability

TITLE = "Time to a solution"
LONG = True

TARGET, WARM_UP, SAMPLES = 1e-4, 30, 7
GAMES = {
    "leduc(ranks=13)": "Leduc with 13 ranks",
    "liars_dice": "Liar's dice",
    "goofspiel(cards=6)": "Goofspiel with 6 cards",
}
#: The game that each peer runs to the end.
TO_THE_END = {"OpenSpiel": "liars_dice", "LiteEFG": "leduc(ranks=13)"}


class Times(NamedTuple):
    """A peer's seconds on one game with one variant, and ours from just before and after."""

    variant: str
    implied: list[float]
    #: The seconds and the iterations of a run to the end, if it made one.
    whole: tuple[float, int] | None
    ours: list[float]


def our_seconds(spec: str, variant: str) -> float:
    gc.collect()  # which frees the last run's tree, so that it is compiled again
    return timed(lambda: CFRAgent(spec, variant=variant, threads=1).learn(target=TARGET))


def first_at_goal(spec: str, variant: str, goal: float = TARGET) -> int:
    """Every iteration is scored, so that a peer is never charged for overshooting."""
    agent = CFRAgent(spec, variant=variant, threads=1)
    while exploitability(agent.game, agent.learn(1)) > goal:
        pass
    return agent.iterations


def finish(solver: Solver, done: int, needed: int) -> tuple[float, int]:
    """The further seconds, and all the iterations, to the goal. Scores start at 85% of those we needed."""
    seconds, twentieths = 0.0, 17
    while True:
        stop = needed * twentieths // 20
        seconds += timed(repeated(solver.iterate, stop - done)[0])
        done, twentieths = stop, twentieths + 1
        if solver.score() <= TARGET:
            return seconds, done
        assert twentieths < 60, "the peer does not follow the same rule"


def time_peer(
    make: Callable[[], Solver], needed: int, handicap: float, whole: bool
) -> tuple[list[float], tuple[float, int] | None]:
    started = CPU()
    solver = make()
    building = CPU() - started
    repeated(solver.iterate, WARM_UP - 1)[0]()
    (costs,) = in_turns((solver.iterate, 1), repeats=SAMPLES)
    implied, spent = [building + needed * cost / handicap for cost in costs], CPU() - started
    if not whole:
        return implied, None
    seconds, iterations = finish(solver, WARM_UP + SAMPLES, needed)
    return implied, (spent + seconds, iterations)


def time_game(spec: str) -> tuple[str, dict[str, Times]]:
    """Our best variant with its iterations, and each peer's times."""
    needed = {variant: first_at_goal(spec, variant) for variant in RULES if variant not in ("cfr", "linear")}
    best, found = min(needed, key=needed.__getitem__), {}

    def measure(name: str, variant: str, make: Callable[[], Solver], handicap: float = 1.0) -> None:
        ours = [our_seconds(spec, best) for _ in range(2)]
        times = time_peer(make, needed[variant], handicap, TO_THE_END[name] == spec)
        found[name] = Times(variant, *times, ours + [our_seconds(spec, best) for _ in range(2)])

    if pyspiel:
        game = peers.openspiel_game(spec)
        measure("OpenSpiel", "cfr+", lambda: peers.openspiel_solver(game), peers.file_handicap(spec))
    if pyspiel and liteefg:
        with peers.liteefg_file(game) as file:
            make = functools.partial(peers.liteefg_solver, file)
            variant = min(
                peers.LITEEFG_VARIANTS,
                key=lambda v: needed[v] * min(in_turns((make(v).iterate, 1), repeats=3)[0]),
            )
            measure("LiteEFG", variant, lambda: make(variant))
    for name in TO_THE_END.keys() - found.keys():
        found[name] = Times("", [], None, [our_seconds(spec, best) for _ in range(3)])
    return f"{best}, {needed[best]:,} iterations", found


def run() -> Iterator[Row]:
    games = {spec: time_game(spec) for spec in GAMES}
    shares = {}
    for name, spec in TO_THE_END.items():
        if (times := games[spec][1][name]).whole:
            shares[name] = times.whole[0] / statistics.median(times.implied)
    for spec, (note, found) in games.items():
        for name in TO_THE_END:
            variant, implied, whole, ours = found[name]
            if whole:
                who, theirs = f"{name}, {variant}, a whole run of {whole[1]:,} iterations", [whole[0]]
            else:
                who = f"{name}, {variant}, implied" if implied else name
                theirs = [seconds * min(1.0, shares[name]) for seconds in implied]
            yield Race(f"solve {GAMES[spec]}", ours, who, theirs, at_least=30, note=note)
    for name, share in shares.items():
        yield Figure(f"{name}'s whole run, divided by the time that is implied for it", [share])
