"""The peers' solvers, on trees equal to ours."""

from __future__ import annotations

import contextlib
import importlib
import io
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import regret_envs
from benchmarks.harness import peer, seconds_each

pyspiel, liteefg = peer("pyspiel"), peer("LiteEFG")

_NATIVE = {
    "leduc": "leduc_poker(suit_isomorphism=True)",
    "liars_dice": "liars_dice",
    "goofspiel(cards=6)": (
        "turn_based_simultaneous_game(game=goofspiel(num_cards=6,imp_info=True,points_order=descending))"
    ),
}


def openspiel_game(spec: str) -> Any:
    """OpenSpiel's own version of a game, or where it has none, our tree as a Gambit file."""
    return pyspiel.load_game(_NATIVE[spec]) if spec in _NATIVE else _through_gambit(spec)


def file_handicap(spec: str) -> float:
    """How many times slower OpenSpiel's solver is on Leduc from a file, if `spec` needs a file."""
    if spec in _NATIVE:
        return 1.0
    solvers = [pyspiel.CFRPlusSolver(game) for game in (_through_gambit("leduc"), openspiel_game("leduc"))]
    file, own = (min(seconds_each(solver.evaluate_and_update_policy)) for solver in solvers)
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


def liteefg_iteration(file: str, name: str) -> Callable[[], None]:
    """Load the tree, and give one iteration of a baseline, with the averaging that it needs."""
    with _quiet():
        graph = importlib.import_module(f"LiteEFG.baselines.{name}").graph()
        tree = liteefg.FileEnv(file, traverse_type="Enumerate")
    tree.set_graph(graph)

    def iterate() -> None:
        graph.update_graph(tree)
        if name != "DCFR":  # which averages by itself
            tree.update_strategy(graph.current_strategy(), update_best=False)

    return iterate


def _quiet() -> contextlib.AbstractContextManager[Any]:
    return contextlib.redirect_stdout(io.StringIO())
