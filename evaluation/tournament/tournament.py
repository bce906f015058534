"""A round robin: checked in full when it is made, and played by `run`."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from typing import Any

from evaluation.jobs.result_cache import ResultCache, Task
from evaluation.jobs.workers import BorrowedWorkers, LocalWorkers, Workers
from evaluation.match.aivat import aivat_tree
from evaluation.match.play import MAX_EPISODES, MAX_REPETITIONS, choose_method
from evaluation.tournament import jobs
from evaluation.tournament.entrants import Entry, fields_of
from evaluation.tournament.folder import FORMAT, Folder
from evaluation.tournament.result import TournamentResult
from evaluation.tournament.stages import Settings, Stages
from regret_envs.engines.sequence_form import get_tree
from regret_envs.errors import InputError, InputTypeError, check_int, check_real
from regret_envs.game import Game
from regret_envs.loading.spec import GameLike, load_game
from regret_envs.policy import require_fixed
from regret_envs.util.files import PathLike

MAX_WORKERS = 256


class Tournament:
    """Every entrant against every other, in one game or a list of games.

    `entrants` maps each name to an agent, a `Recipe`, or what the command line takes: a file, a built-in
    agent or "module:factory". An agent for one of the games sits out the others.

    Without `episodes`, a match is exact wherever it can be. `method`, `repetitions` and `max_nodes` are as in
    `play_match`. Where the tree does not fit, a responder that is trained on `bound_nodes` nodes gives a
    lower bound on each entrant's exploitability; 0 leaves that out.
    """

    def __init__(
        self,
        game: GameLike | Sequence[GameLike],
        entrants: Mapping[str, Any],
        *,
        episodes: int | None = None,
        method: str = "auto",
        repetitions: int = 10,
        seed: int = 0,
        max_nodes: int | None = None,
        bound_nodes: int | None = None,
    ) -> None:
        self._games = _checked_games(game)
        self._settings = check_settings(Settings(episodes, method, repetitions, seed, max_nodes, bound_nodes))
        if not isinstance(entrants, Mapping):
            raise InputTypeError("entrants must be a dict from names to agents, such as {'cfr': agent}.")
        entries = [
            source if isinstance(source, Entry) else Entry(name, source, f"entrant {name!r}")
            for name, source in entrants.items()
        ]
        self._fields = fields_of(self._games, entries)
        for one, field in zip(self._games, self._fields, strict=True):
            if method == "aivat":
                aivat_tree(one, self._settings.max_nodes)
            elif method == "exact":
                get_tree(one, self._settings.max_nodes)
                for entrant in field:
                    require_fixed(entrant.source, f"With the method 'exact', entrant {entrant.name!r}")

    @staticmethod
    def from_file(path: PathLike, **settings: Any) -> Tournament:
        """The tournament that a study file describes. Keywords replace the file's settings.

        A "module:factory" entrant imports that module, so trust a study as you would a script.
        """
        from evaluation.tournament.study import read_study

        return read_study(path).tournament(**settings)

    def run(
        self,
        workers: int = 1,
        executor: Executor | None = None,
        *,
        out: PathLike | None = None,
        timeout: float | None = None,
        progress: bool = False,
    ) -> TournamentResult:
        """Play here, in local `workers`, or on an `executor` or a Dask client, with equal results.

        The folder `out` gets each piece of work as it ends, and then the reports. Work that is already there
        is not done again. A match or a measurement that takes more than `timeout` seconds fails.
        """
        workers = check_int("workers", workers, 1, MAX_WORKERS)
        timeout = None if timeout is None else check_real("timeout", timeout, 0, 10**6, above=True)
        if executor is not None and not callable(getattr(executor, "submit", None)):
            raise InputTypeError(
                f"executor must be a concurrent.futures.Executor or a Dask client: {executor!r}."
            )
        if executor is not None and workers != 1:
            raise InputError("An executor or a scheduler has its own workers. Leave out workers.")
        if not isinstance(out, str | os.PathLike | None):
            raise InputTypeError(f"out must be the path of a folder, not {out!r}.")
        with ExitStack() as stack:
            folder = Folder(stack.enter_context(tempfile.TemporaryDirectory()) if out is None else out)
            stack.enter_context(folder)
            parts = [Stages(*pair, self._settings) for pair in zip(self._games, self._fields, strict=True)]
            ledger = ResultCache(
                folder, self._hire(stack, parts, workers, executor, timeout), timeout, progress
            )

            def settle(tasks_of: Callable[[Stages], list[Task]], title: str, **how: bool) -> None:
                owned = [(part, task) for part in parts for task in tasks_of(part)]
                outcomes = ledger.settle([task for _, task in owned], title, **how)
                for (part, task), outcome in zip(owned, outcomes, strict=True):
                    part.take(task, outcome)

            settle(Stages.trainings, "training", timed=False)
            settle(Stages.measurements, "measuring")
            # These run no agent's code, and cost less than sending their tables anywhere would.
            settle(lambda part: part.matches(exact=True), "exact matches", here=True)
            settle(lambda part: part.matches(exact=False), "matches")
            document = {"regret_envs_tournament": FORMAT, "settings": self._settings._asdict()}
            result = TournamentResult(document | {"games": [part.document() for part in parts]})
            result.work_done, result.work_reused = ledger.done, ledger.reused
            if out is not None:
                result._write_reports(folder.path)
            return result

    def _hire(
        self,
        stack: ExitStack,
        parts: list[Stages],
        count: int,
        executor: Executor | None,
        timeout: float | None,
    ) -> Workers | None:
        if executor is None and count == 1 and timeout is None:
            return None
        limit = {"max_nodes": self._settings.max_nodes}
        warm_ups = [jobs.Job(jobs.warm_up, part.parcel, [], limit) for part in parts if timeout is not None]
        if executor is not None:
            return BorrowedWorkers(executor, warm_ups)
        for part in parts:
            if isinstance(part.parcel.sealed, str):
                raise InputError(f"{part.parcel.sealed} Run without workers and without a time limit.")
        local = LocalWorkers(count, warm_ups)
        stack.callback(local.close)
        return local


def _checked_games(given: Any) -> list[Game]:
    games = [load_game(game) for game in (given if isinstance(given, list | tuple) else [given])]
    if not games:
        raise InputError("A tournament needs a game, and the list is empty.")
    for place, game in enumerate(games):
        if game in games[:place] or str(game) in map(str, games[:place]):
            raise InputError(f"The game {game} is listed twice. Give each once, under a name of its own.")
        if game.num_players < 2:
            raise InputError(f"{game} has one seat, so its entrants cannot meet. Use play_match for each.")
    return games


def check_settings(given: Settings) -> Settings:
    episodes = None if given.episodes is None else check_int("episodes", given.episodes, 1, MAX_EPISODES)
    choose_method(given.method, episodes)
    return Settings(
        episodes,
        given.method,
        check_int("repetitions", given.repetitions, 1, MAX_REPETITIONS),
        check_int("seed", given.seed, 0),
        None if given.max_nodes is None else check_int("max_nodes", given.max_nodes, 1, 2**31 - 1),
        None if given.bound_nodes is None else check_int("bound_nodes", given.bound_nodes, 0),
    )
