"""The best patrol that walks one route every time, against an attacker who knows that route.

Against a known route, all that matters of the attacker is where it could be without having been caught, how
long it could have been raiding each target, and the best raid that it could have finished. Routes that agree
on those and on their own place are merged, step by step, so this needs no tree.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evaluation.patrol.outcomes import CAUGHT, NOTHING, RAIDED, payoffs_by_ending
from regret_envs.games.patrol.game import PatrolGame
from regret_envs.util.jit import Array

#: A bound on the work: the routes kept after a step, times the horizon, the places and the moves squared.
_WORK = 2_000_000_000


class FixedRoute(NamedTuple):
    """A route, and how the attacker's best plan against it ends."""

    places: list[int]  #: after each step
    ending: int
    #: Whether no route does better. If not, there were too many to try, and some were dropped.
    proven: bool


def best_fixed_route(game: PatrolGame) -> FixedRoute:
    """The route with the least net loss. Between raids that pay it the same, the attacker does more harm."""
    site, (_, losses, gains) = game.site, payoffs_by_ending(game)
    # The endings as the attacker ranks them, from the worst.
    ranked = np.lexsort((np.arange(len(gains)) != CAUGHT, losses, gains))
    rank, losses = np.argsort(ranked), losses[ranked]
    spots, lengths = np.transpose([(target.place, target.steps) for target in site.targets])
    to_dearest = site.distances([max(site.targets, key=lambda target: target.value).place])
    most = int(np.clip(_WORK // (game.horizon * site.moves.size * site.moves.shape[1]), 16, 100_000))

    routes, free = np.full((1, 1), site.start), np.zeros((1, len(site.moves)), bool)
    progress, best, proven = np.zeros((1, len(spots)), np.int16), rank[[CAUGHT]], True
    for step in range(game.horizon):
        parents, moves = np.nonzero(site.moves[routes[:, -1]] >= 0)
        was, before = routes[parents, -1], free[parents]
        guard = site.moves[was, moves]
        free = _spread(site.neighbours, before, was, guard)
        if not step:
            free[:, site.entrances] = guard[:, None] != site.entrances
        progress = (progress[parents] + 1) * (before[:, spots] & (guard[:, None] != spots))
        best = np.maximum(best[parents], ((progress >= lengths) * rank[RAIDED:]).max(axis=1))
        # A raid that is no better than one already open to the attacker, or that starts too late, is moot.
        progress *= (rank[RAIDED:] > best[:, None]) & (lengths - progress < game.horizon - step)
        parts = (guard.astype(np.int32), best.astype(np.int32), progress, np.packbits(free, axis=1))
        keys = np.hstack(
            [np.ascontiguousarray(part).reshape(len(guard), -1).view(np.uint8) for part in parts]
        )
        kept = np.sort(np.unique(keys.view(f"V{keys.shape[1]}").ravel(), return_index=True)[1])
        if len(kept) > most:
            kept, proven = kept[np.lexsort((to_dearest[guard[kept]], losses[best[kept]]))[:most]], False
        # Guarding the dearest target is the route to beat, so the first route always heads there.
        kept = np.append(np.argmin(np.where(parents == 0, to_dearest[guard], np.inf)), kept)
        routes = np.column_stack((routes[parents[kept]], guard[kept]))
        free, progress, best = free[kept], progress[kept], best[kept]
    best = np.maximum(best, free.any(axis=1) * rank[NOTHING])
    chosen = np.lexsort((np.count_nonzero(np.diff(routes), axis=1), losses[best]))[0]
    return FixedRoute(routes[chosen, 1:].tolist(), int(ranked[best[chosen]]), proven)


def _spread(neighbours: Array, free: Array, was: Array, guard: Array) -> Array:
    """Where an attacker can be after a step in which the guard moves, without meeting or passing it."""
    rows, after = np.arange(len(free)), free.copy()
    for column in neighbours.T[1:]:
        after |= free[:, column]
    origins = neighbours[was]
    after[rows, was] = (free[rows[:, None], origins] & (origins != guard[:, None])).any(axis=1)
    after[rows, guard] = False
    return after
