"""The one resolver. It follows play from public state to public state, and solves where a subgame begins."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from functools import partial

import numpy as np

from agents.search.safety import solve_nested, solve_safely, solve_trusting
from agents.search.subgames import CannotResolveError, Place, Solution, Standing, Subgame, Subgames
from regret_envs.policy import as_strategy, ask_observed
from regret_envs.util.jit import Array


class Resolver:
    """Every standing is kept while memory allows, so each move extends the last one's ranges."""

    def __init__(self, subgames: Subgames) -> None:
        self.subgames, self.memory, self._warned = subgames, subgames.memory, False

    def probs(self, tensors: Array, masks: Array) -> Array:
        """The probabilities for a batch: a solution's where there is one, and the blueprint's elsewhere."""
        weights = np.zeros(masks.shape)
        for rows, seat, places, offered in self.subgames.locate(tensors, masks):
            if solution := self._follow(seat, places):
                weights[rows] = solution.subgame.weights(solution.strategy, tensors[rows], offered)
        if len(rest := np.flatnonzero(~weights.any(axis=1))):
            game, blueprint = self.subgames.game, self.subgames.blueprint
            weights[rest] = ask_observed(game, blueprint, tensors[rest], masks[rest], None)
        return as_strategy(weights, masks)

    def _follow(self, seat: int, places: Sequence[Place]) -> Solution | None:
        standing = Standing(self.subgames.first_ranges)
        for done, place in enumerate(places):
            if standing.solution and not any(later.nests for later in places[done:]):
                break
            standing = self.memory.get((seat, place.key), partial(self._advance, seat, standing, place))
        return standing.solution

    def _advance(self, seat: int, before: Standing, place: Place) -> Standing:
        ranges = self.subgames.ranges_at(place, seat, before)
        if not (place.nests if before.solution else place.begins):
            return Standing(ranges, before.solution)
        if not ranges[seat].any():
            return Standing(ranges)  # The seat never comes here.
        subgame = self.memory.get(("subgame", place.key), partial(self._subgame, place, seat))
        if subgame is None or not subgame.by_view(seat, ranges[seat]).any():
            return Standing(ranges)
        own, settings = ranges[seat] / ranges[seat].max(), self.subgames.settings
        reach, entering = subgame.by_view(seat, own), subgame.by_view(1 - seat, ranges[1 - seat])
        # The solution above is scored from its own root, and applies the seat's moves since then itself.
        above, start = before.solution, before.solution.start if before.solution else ranges[seat]
        known = self.subgames.alternatives(place, seat, start / start.max(), above) if settings.safe else None
        known = None if known is None else subgame.by_view(1 - seat, known) * start.max() / ranges[seat].max()
        if not settings.safe:
            strategy = solve_trusting(subgame, seat, reach, entering, settings.iterations)
        elif above:
            strategy = solve_nested(subgame, seat, reach, known, settings.iterations)
        else:
            strategy = solve_safely(subgame, seat, reach, entering, known, settings.iterations)
        return Standing(ranges, None if strategy is None else Solution(subgame, strategy, ranges[seat]))

    def _subgame(self, place: Place, seat: int) -> Subgame | None:
        try:
            return self.subgames.subgame(place)
        except CannotResolveError as error:
            if not self._warned:
                self._warned = True
                warnings.warn(
                    f"The subgame of {self.subgames.game} {self.subgames.describe(place, seat)} {error}. The "
                    "blueprint plays there, and in others like it.",
                    RuntimeWarning,
                    stacklevel=2,
                )
            return None
