"""Telling a learner's budgets from its options, for recipes and for `regret train`."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from agents.core.learner import Learner
from evaluation.finding import find_agent
from regret_envs.game import Game

#: The budgets that have a flag and a key of their own. A learner's class may name more, in `budgets`.
BUDGETS = (*Learner.budgets, "timesteps")

#: Words for an opponent that the learner itself understands.
_OPPONENT_WORDS = ("self", "pool", "random")


def split_keywords(
    factory: Callable[..., Any], keywords: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords that are budgets for what `factory` makes, and the rest, which are its options."""
    names = {*BUDGETS, *getattr(factory, "budgets", ())}
    budget = {name: value for name, value in keywords.items() if name in names}
    return budget, {name: value for name, value in keywords.items() if name not in names}


def with_opponent_found(options: Mapping[str, Any], game: Game, folder: Path = Path()) -> dict[str, Any]:
    """The options, with an agent in place of an `opponent` that is a file, a name or a factory."""
    opponent = options.get("opponent")
    if isinstance(opponent, str | os.PathLike) and opponent not in _OPPONENT_WORDS:
        return {**options, "opponent": find_agent(os.fspath(opponent), game, folder)}
    return dict(options)
