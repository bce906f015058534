"""The peers' solvers, on trees equal to ours."""

from __future__ import annotations

import contextlib
import importlib
import io
import math
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import regret_envs
from benchmarks.harness import (
    in_turns,
    peer,
    repeated,
)

pyspiel, liteefg = peer("pyspiel"), peer("LiteEFG")

_NATIVE = {
    "leduc": "leduc_poker(suit_isomorphism=True)",
    "liars_dice": "liars_dice",
    "goofspiel(cards=6)": (
        "turn_based_simultaneous_game(game=goofspiel(num_cards=6,imp_info=True,points_order=descending))"
    ),
}

#: Each of our variants that LiteEFG has, as its baseline and that baseline's options.
LITEEFG_VARIANTS = {
    "cfr+": ("CFRplus", {}),
    "dcfr": ("DCFR", {}),
    "dcfr+": ("DCFR", {"beta": -math.inf, "gamma": 4}),
    "pcfr+": ("PCFR", {}),
}


class Solver(NamedTuple):
    """A peer's solver: one iteration, and the exploitability of its average strategy by its own measure."""

    iterate: Callable[[], object]
    score: Callable[[], float]


def openspiel_game(spec: str) -> Any:
    """OpenSpiel's own version of a game, or where it has none, our tree as a Gambit file."""
    return pyspiel.load_game(_NATIVE[spec]) if spec in _NATIVE else _through_gambit(spec)


def file_handicap(spec: str) -> float:
    """How many times slower OpenSpiel's solver is on Leduc from a file, if `spec` needs a file."""
    if spec in _NATIVE:
        return 1.0
    solvers = [pyspiel.CFRPlusSolver(game) for game in (_through_gambit("leduc"), openspiel_game("leduc"))]
    file, own = map(min, in_turns(*(repeated(solver.evaluate_and_update_policy, 10) for solver in solvers)))
    return max(1.0, file / own)


def _through_gambit(spec: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        regret_envs.export_game(spec, path := Path(folder, "game.efg"))
        return pyspiel.load_efg_game(path.read_text())


@contextlib.contextmanager
def liteefg_file(game: Any) -> Iterator[str]:
    """An OpenSpiel game in LiteEFG's own format, which it writes in the home folder."""
    with tempfile.TemporaryDirectory() as home:
        with mock.patch.dict(os.environ, HOME=home), _quiet():
            liteefg.OpenSpielEnv(game, traverse_type="Enumerate")
        yield str(next(Path(home).glob("*/*.openspiel")))


def openspiel_solver(game: Any) -> Solver:
    """OpenSpiel's C++ CFR+."""
    solver = pyspiel.CFRPlusSolver(game)
    return Solver(
        solver.evaluate_and_update_policy, lambda: pyspiel.nash_conv(game, solver.average_policy(), True) / 2
    )


def liteefg_solver(file: str, variant: str) -> Solver:
    """Load the tree, and give one of LiteEFG's baselines, with the averaging that it needs."""
    name, options = LITEEFG_VARIANTS[variant]
    with _quiet():
        graph = importlib.import_module(f"LiteEFG.baselines.{name}").graph(**options)
        tree = liteefg.FileEnv(file, traverse_type="Enumerate")
    tree.set_graph(graph)
    averages_itself = name == "DCFR"

    def iterate() -> None:
        graph.update_graph(tree)
        if not averages_itself:
            tree.update_strategy(graph.current_strategy(), update_best=False)

    def score() -> float:
        if not averages_itself:
            return sum(tree.exploitability(graph.current_strategy(), "linear-avg-iterate")) / 2
        tree.update_strategy(average := graph.current_strategy("average-iterate"), update_best=False)
        return sum(tree.exploitability(average, "last-iterate")) / 2

    return Solver(iterate, score)


def _quiet() -> contextlib.AbstractContextManager[Any]:
    return contextlib.redirect_stdout(io.StringIO())
