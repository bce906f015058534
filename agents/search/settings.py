"""What every way of finding subgames shares: when to re-solve, how, and what has been solved."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from agents.search.lifting import LiftedAgent
from agents.search.memory import Memory
from agents.search.sizes import SizeTranslator
from agents.search.subgame import CannotResolveError
from regret_envs.game import Game
from regret_envs.policy import Policy, ask_observed
from regret_envs.util.jit import Array

T = TypeVar("T")


class Settings(NamedTuple):
    """The checked options of a `ResolvingAgent`."""

    from_round: int | None  #: counted from 1
    after_moves: int | None
    off_tree: bool
    safe: bool
    iterations: int
    max_bytes: int


class Resolver(ABC):
    """Finds the subgame of each observation, solves it if that is not done yet, and answers from it."""

    def __init__(self, game: Game, blueprint: Policy, settings: Settings) -> None:
        self.game, self.blueprint, self.settings = game, blueprint, settings
        self.memory, self._warned = Memory(settings.max_bytes), False
        #: The game whose actions the blueprint knows, if it lacks some and that is a reason to re-solve.
        self.small, self._sizes = None, None
        if settings.off_tree and isinstance(blueprint, LiftedAgent) and blueprint.translator:
            self.small = blueprint.small
            self._sizes = blueprint.translator if isinstance(blueprint.translator, SizeTranslator) else None

    @abstractmethod
    def fill(self, tensors: Array, masks: Array, probs: Array) -> None:
        """Write the probabilities of the observations that are in a subgame. The others stay zeros."""

    def probs(self, tensors: Array, masks: Array) -> Array:
        """The probabilities for a batch: a subgame's where there is one, and the blueprint's elsewhere."""
        self.fill(tensors, masks, probs := np.zeros(masks.shape))
        if len(rest := np.flatnonzero(~probs.any(axis=1))):
            probs[rest] = ask_observed(self.game, self.blueprint, tensors[rest], masks[rest], None)
        return probs

    def action_probs(self, observation: Any) -> Array:
        """`probs` for a dict, so that a resolver can ask itself how it came to a subgame."""
        return self.probs(observation["observation"], observation["action_mask"])

    def starts(self, moves: list[int], rounds: list[int]) -> list[tuple[int, bool]]:
        """After how many of a line's moves a subgame may start, and whether the blueprint lacks the last.

        `rounds` has the round, counted from 0, before each move and after the last.
        """
        unknown, first = self._sizes.first_unknown(moves) if self._sizes else None, self.settings.from_round
        return [
            (count, count - 1 == unknown)
            for count in range(1, len(moves) + 1)
            if count in (self.settings.after_moves, None if unknown is None else unknown + 1)
            or (first is not None and rounds[count - 1] < rounds[count] >= first - 1)
        ]

    def unless_refused(self, where: Callable[[], str], solve: Callable[[], T]) -> T | None:
        """What `solve` gives, or None for a subgame that cannot be re-solved, with one warning in all."""
        try:
            return solve()
        except CannotResolveError as error:
            if not self._warned:
                self._warned = True
                warnings.warn(
                    f"The subgame of {self.game} {where()} {error}. The blueprint plays there, and in others "
                    f"like it.",
                    RuntimeWarning,
                    stacklevel=2,
                )
            return None
