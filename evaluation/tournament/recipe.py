"""An entrant that the tournament trains."""

from __future__ import annotations

import copy
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from agents.core.making import find_agent, make_learner
from agents.core.registry import BASELINES, LEARNERS
from regret_envs.errors import InputError, InputTypeError, check_choice, check_int, check_real
from regret_envs.game import Game

SOLVER_BUDGETS = ("iterations", "nodes", "seconds", "target")
MAX_SEEDS = 1000


class Recipe:
    """`agent` is a name that `regret train --agent` takes, and the keywords are its budget and options:
    `Recipe("mccfr", nodes=1e7, seeds=3)`, or `Recipe("maskable_ppo", timesteps=1e6, opponent="pool")`.

    `seeds` is a count or a list, and makes one entrant for each, called "name #seed". With `record`, the
    report has its learning curve, if the game's tree fits.
    """

    def __init__(
        self, agent: str, *, seeds: int | Sequence[int] | None = None, record: bool = True, **keywords: Any
    ) -> None:
        self.agent = check_choice("agent to train", agent, [*LEARNERS, *BASELINES])
        self.seeds = None if seeds is None else _seeds(seeds)
        if not isinstance(record, bool):
            raise InputTypeError(f"record must be true or false, not {record!r}.")
        self.record = record
        wanted = ("timesteps",) if agent in BASELINES else SOLVER_BUDGETS
        self.budget = {name: _amount(name, keywords.pop(name)) for name in wanted if name in keywords}
        if not self.budget:
            raise InputError(f"Say how long to train {agent}: give {' or '.join(wanted)}.")
        if "seed" in keywords:
            raise InputError(f"A recipe takes seeds, not seed. Write seeds=[{keywords['seed']}].")
        if barred := keywords.keys() & {"seat", "callback", "checkpoint", "progress"}:
            raise InputError(f"A recipe does not take {min(barred)}. Train the agent yourself, and enter it.")
        self.options = keywords

    def _checked(self, game: Game, folder: Path) -> Recipe:
        """With its opponent found for this game. What would fail in training, or in saving, fails here."""
        recipe, opponent = copy.copy(self), self.options.get("opponent")
        if isinstance(opponent, str | os.PathLike) and opponent not in ("self", "pool", "random"):
            recipe.options = self.options | {"opponent": find_agent(os.fspath(opponent), game, folder)}
        learner = recipe._untrained(game, 0)
        if self.agent in BASELINES:
            try:
                learner._pack()
            except InputTypeError as error:
                raise InputError(
                    "A recipe's agent is kept in an agent file, which cannot hold a policy, a features "
                    "extractor or an activation of your own. Train the agent yourself, and enter it."
                ) from error
        return recipe

    def _untrained(self, game: Game, seed: int) -> Any:
        if self.agent not in BASELINES:
            return make_learner(self.agent, game, seed, self.options)
        from agents.sb3.training import untrained

        return untrained(game, self.agent, seed=seed, **self.options)

    def __repr__(self) -> str:
        keywords = self.budget | self.options | ({} if self.seeds is None else {"seeds": self.seeds})
        return f"Recipe({self.agent!r}, {', '.join(f'{name}={value!r}' for name, value in keywords.items())})"


def _amount(name: str, value: Any) -> float:
    return (
        check_real(name, value, 0, above=True) if name in ("seconds", "target") else check_int(name, value, 1)
    )


def _seeds(seeds: Any) -> list[int]:
    if not isinstance(seeds, list | tuple | range):
        return list(range(check_int("seeds", seeds, 1, MAX_SEEDS)))
    if not 1 <= len(seeds) <= MAX_SEEDS:
        raise InputError(f"seeds must list from 1 to {MAX_SEEDS:,} seeds, or be a count.")
    listed = [check_int("Each of seeds", seed, 0) for seed in seeds]
    if len(set(listed)) < len(listed):
        raise InputError(f"seeds repeats a seed: {listed}. Give each once.")
    return listed
