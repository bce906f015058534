"""One game's part of a tournament: the work of each stage, and what is kept of its outcome."""

from __future__ import annotations

import secrets
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from agents.core.learner import Learner
from evaluation.jobs.payload import Payload
from evaluation.jobs.result_cache import Finished, Task
from evaluation.match.play import exact_match
from evaluation.match.result import plain
from evaluation.match.seatings import seatings_of
from evaluation.standings.lineups import lineups
from evaluation.tournament import jobs
from evaluation.tournament.entrants import Entrant
from evaluation.tournament.identity import digest, is_ours, key_of
from evaluation.tournament.jobs import Done, Failed, Job
from evaluation.tournament.recipe import Recipe
from regret_envs.engines.sequence_form import get_tree
from regret_envs.game import Game
from regret_envs.policy import is_adaptive
from regret_envs.util.jit import Array

#: For a match that cannot be exact, where no number is given. An agent that adapts moves one row at a time.
DEFAULT_EPISODES, DEFAULT_ADAPTIVE_EPISODES = 10_000, 200

#: What a responder trains on, where no number is given. Someone else's environment steps far more slowly.
DEFAULT_BOUND_NODES, DEFAULT_UNBRANCHABLE_BOUND_NODES = 1_000_000, 50_000


class Settings(NamedTuple):
    episodes: int | None
    method: str
    repetitions: int
    seed: int
    max_nodes: int | None
    bound_nodes: int | None


class Stages:
    """Training comes first, then measurements, then matches. `take` is given each task's outcome."""

    def __init__(self, game: Game, field: Sequence[Entrant], settings: Settings) -> None:
        self.game, self.parcel, self._field, self._settings = game, Payload(game), field, settings
        self._tree = jobs.tree_if_it_fits(game, settings.max_nodes)
        self._exact = self._tree is not None and settings.episodes is None
        self._entrants: dict[str, dict[str, Any]] = {
            e.name: {"name": e.name, "group": e.group} for e in field
        }
        self._parcels: dict[str, Payload] = {}
        self._digests: dict[str, str] = {}
        self._strategies: dict[str, Array] = {}
        self._matches: list[dict[str, Any]] = []
        self._failures: list[dict[str, Any]] = []
        for entrant in field:
            if not isinstance(entrant.source, Recipe):
                self._admit(entrant.name, entrant.source, trained=False)

    def trainings(self) -> list[Task]:
        tasks = []
        for name, _, recipe, seed in self._field:
            if isinstance(recipe, Recipe):
                curve = recipe.record and self._tree is not None
                plan = digest([recipe.agent, sorted(recipe.budget.items()), sorted(recipe.options.items())])
                key = key_of("training", self.game.fingerprint, name, plan, seed, curve)
                keywords = {"seed": seed, "max_nodes": self._settings.max_nodes}
                job = Job(jobs.train, self.parcel, [Payload(recipe)], keywords)
                tasks.append(Task("training", self.game, (name,), key, job, "agents"))
        return tasks

    def measurements(self) -> list[Task]:
        tasks, settings = [], self._settings
        usual = DEFAULT_BOUND_NODES if self.game.branchable else DEFAULT_UNBRANCHABLE_BOUND_NODES
        nodes = usual if settings.bound_nodes is None else settings.bound_nodes
        for name in sorted(self._parcels):
            if not self._entrants[name]["adaptive"]:
                keywords = {"table": self._exact, "bound_nodes": nodes, "seed": self._seed([name])}
                key = self._key("measurement", [name], keywords if self._tree is None else self._exact)
                job = Job(
                    jobs.measure,
                    self.parcel,
                    [self._parcels[name]],
                    keywords | {"max_nodes": settings.max_nodes},
                )
                tasks.append(
                    Task("measurement", self.game, (name,), key, job, "tables" if self._exact else None)
                )
        return tasks

    def matches(self, *, exact: bool) -> list[Task]:
        """Those that are exact, or the others."""
        tasks = []
        for names in lineups(list(self._parcels), self.game.num_players):
            adapting = [self._entrants[name]["adaptive"] for name in names]
            if exact != (self._exact and not any(adapting)):
                continue
            if not exact:
                keywords = self._sampling(names, adapting)
                parcels = [self._parcels[name] for name in names]
                job = Job(jobs.play, self.parcel, parcels, keywords | {"max_nodes": self._settings.max_nodes})
                tasks.append(Task("match", self.game, names, self._key("match", names, keywords), job))
            else:
                job = Job(_play_tables, self.parcel, [], {"strategies": [self._strategies[n] for n in names]})
                tasks.append(Task("match", self.game, names, self._key("match", names, "exact"), job))
        return tasks

    def take(self, task: Task, outcome: Finished | Failed) -> None:
        name, entrant = task.names[0], self._entrants[task.names[0]]
        if isinstance(outcome, Failed):
            place = outcome.player if task.stage == "match" else 0
            failure = {"stage": task.stage, "players": list(task.names), "reason": outcome.reason}
            self._failures.append(failure | {"culprit": None if place is None else task.names[place]})
            if task.shelf is not None:
                # Without its agent or its table, it has nothing to play with.
                entrant["withdrawn"] = True
                self._parcels.pop(name, None)
        elif task.stage == "match":
            self._matches.append({"players": list(task.names), **outcome.record})
        elif task.stage == "training" and outcome.path is not None:
            entrant["training"] = outcome.record | {"file": "/".join(outcome.path.parts[-2:])}
            self._admit(name, outcome.agent, trained=True)
        else:
            entrant["measurement"] = outcome.record
            if self._tree is not None and outcome.agent is not None:
                self._strategies[name] = self._tree.strategy_of(outcome.agent, range(self.game.num_players))

    def document(self) -> dict[str, Any]:
        """All that the standings are worked out from, as JSON."""
        game = self.game
        return {
            "game": str(game),
            "seats": game.num_players,
            "payoff_sum": game.payoff_sum,
            "payoff_range": plain(list(game.payoff_range)),
            "perfect_recall": game.perfect_recall,
            "entrants": list(self._entrants.values()),
            "matches": sorted(self._matches, key=lambda match: match["players"]),
            "failures": self._failures,
        }

    def _admit(self, name: str, agent: Any, *, trained: bool) -> None:
        kind = type(agent).__name__
        try:
            self._digests[name] = digest(agent)
        except Exception as error:
            warnings.warn(
                f"Cannot tell whether {name!r} has changed ({error!r}), so none of its work is ever reused.",
                stacklevel=2,
            )
            self._digests[name] = secrets.token_hex(16)
        # A solver's policy is far smaller than its regrets and samples, and every job gets a copy.
        if trained or (isinstance(agent, Learner) and is_ours(agent) and not agent.adaptive):
            agent = agent.freeze()
        self._parcels[name] = Payload(agent)
        self._entrants[name] |= {"agent": kind, "adaptive": is_adaptive(agent)}

    def _sampling(self, names: Sequence[str], adapting: list[bool]) -> dict[str, Any]:
        episodes, method, repetitions, *_ = self._settings
        if method == "auto" or (method == "aivat" and all(adapting)):
            method = "duplicate"
        keywords = {"method": method, "seed": self._seed(names), "episodes": episodes or DEFAULT_EPISODES}
        if any(adapting):
            keywords |= {"episodes": episodes or DEFAULT_ADAPTIVE_EPISODES, "repetitions": repetitions}
        return keywords

    def _seed(self, names: Sequence[str]) -> int:
        """From names and not from places, so that a new entrant moves no one's luck."""
        return int(key_of(self._settings.seed, self.game.fingerprint, names), 16) % 2**32

    def _key(self, stage: str, names: Sequence[str], settings: Any) -> str:
        return key_of(stage, self.game.fingerprint, [(name, self._digests[name]) for name in names], settings)


def _play_tables(game: Game, *, strategies: list[Array]) -> Done:
    unknown = np.full(len(strategies), np.nan)
    return Done(exact_match(get_tree(game, 2**31 - 1), strategies, seatings_of(game), unknown).to_dict())
