"""A patrol strategy as a briefing, for a reader who knows no game theory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from agents.policies.simple import RandomAgent
from evaluation.patrol.attackers import against_best_attacker, against_best_found
from evaluation.patrol.fixed_route import best_fixed_route
from evaluation.patrol.outcomes import (
    CAUGHT,
    NOTHING,
    RAIDED,
    Figure,
    Outcomes,
    exact_outcomes,
    sampled_outcomes,
)
from evaluation.patrol.routes import HOLDS_UNTIL, likeliest_routes, route_text
from evaluation.report.template import render
from evaluation.text import percent
from regret_envs.engines.sequence_form import walkable_tree
from regret_envs.errors import TooLargeError
from regret_envs.games.patrol.game import PatrolGame
from regret_envs.games.patrol.pictures import edges_of, positions
from regret_envs.games.patrol.rules import ATTACKER, DEFENDER
from regret_envs.policy import Policy

_EPISODES, _LISTED = 50_000, 8

#: The side of a cell in the picture, and the length of a graph's edge.
_CELL, _EDGE = 80, 140


def briefing(game: PatrolGame, players: Sequence[Policy], max_nodes: int | None) -> str:
    """The page. It is exact if the tree fits, and sampled with intervals if not."""
    patrols = (players[DEFENDER], RandomAgent())
    try:
        walkable_tree(game, max_nodes)
    except TooLargeError:
        rng = np.random.default_rng(0)
        played = sampled_outcomes(game, players, _EPISODES, rng)
        own, random = (against_best_found(game, one, players[ATTACKER], _EPISODES, rng) for one in patrols)
    else:
        played = exact_outcomes(game, players)
        own, random = (against_best_attacker(game, one, max_nodes) for one in patrols)
    site, fixed = game.site, best_fixed_route(game)

    def amount(figure: Figure) -> str:
        places = max(0, 3 - int(np.ceil(np.log10(max(np.abs(played.net_loss).max(), 1e-9)))))
        value, margin = (
            f"{round(part, places) + 0.0:,.{places}f}"
            for part in (figure.value, max(figure.margin, 10.0**-places))
        )
        return f"{value} ± {margin}" if figure.margin else value

    def compared(name: str, outcomes: Outcomes) -> list[str]:
        lost, net = (amount(outcomes.mean(values)) for values in (outcomes.lost, outcomes.net_loss))
        return [name, net, lost, _share(outcomes.share(CAUGHT))]

    sure = [amount(Figure(values[fixed.ending], 0)) for values in (played.net_loss, played.lost)]
    patrols_compared = [
        compared("This patrol", own),
        compared("A random patrol", random),
        [f"The best fixed route{'' if fixed.proven else ' found'}", *sure, percent(fixed.ending == CAUGHT)],
    ]
    return render(
        "view/patrol.html",
        game=game,
        episodes=played.episodes,
        shares=[_share(played.share(ending)) for ending in (CAUGHT, slice(RAIDED, None), NOTHING)],
        picture=_picture(game, played),
        targets=_targets(game, played),
        compared=patrols_compared,
        slack=amount(Figure(max(own.mean(own.gain).value - played.mean(played.gain).value, 0), 0)),
        fixed_route=route_text(game, fixed.places),
        fixed_loss=site.targets[fixed.ending - RAIDED].name if fixed.ending >= RAIDED else None,
        routes=[(route_text(game, r), percent(p)) for r, p in likeliest_routes(game, patrols[0], _LISTED)],
        holds_until=HOLDS_UNTIL,
        entrances=_entrances(game, played),
    )


def _share(figure: Figure) -> str:
    return percent(figure.value) + f" ± {max(figure.margin, 0.001):.1%}" * bool(figure.margin)


def _sampled_share(share: float, played: Outcomes) -> str:
    """A share with Agresti and Coull's interval, if it was sampled."""
    if played.episodes is None:
        return percent(share)
    middle = (share * played.episodes + 2) / (played.episodes + 4)
    return _share(Figure(share, 1.96 * np.sqrt(middle * (1 - middle) / (played.episodes + 4))))


def _targets(game: PatrolGame, played: Outcomes) -> list[dict[str, Any]]:
    site, away = game.site, game.site.distances(game.site.entrances)
    rows = [
        {
            "target": target,
            "where": site.labels[target.place],
            "lost": _share(played.share(RAIDED + nth)),
            "visited": _sampled_share(played.coverage[target.place], played),
            "safe": 1 + away[target.place] + target.steps > game.horizon,
        }
        for nth, target in enumerate(site.targets)
    ]
    return sorted(rows, key=lambda row: -row["target"].value)


def _entrances(game: PatrolGame, played: Outcomes) -> list[tuple[str, str, str]]:
    """The likeliest pairs of an entrance and an ending."""
    endings = ["leaves with nothing", "is caught", *(f"raids {target.name}" for target in game.site.targets)]
    order = np.argsort(-played.table, axis=None, kind="stable")[:_LISTED]
    return [
        (game.site.names[game.site.entrances[row]], endings[ending], _sampled_share(share, played))
        for row, ending in zip(*np.unravel_index(order, played.table.shape), strict=True)
        if (share := played.table[row, ending]) >= 0.0005
    ]


def _picture(game: PatrolGame, played: Outcomes) -> dict[str, Any]:
    """What the template needs to draw the site."""
    site, is_grid = game.site, game.site.grid is not None
    scale = _CELL if is_grid else _EDGE
    points = np.round(scale * (positions(site) + 0.5)).astype(int)
    corner = points.max(axis=0) + scale // 2 if site.grid is None else _CELL * np.array(site.grid.shape[::-1])
    targets, places = {target.place: target for target in site.targets}, []
    for place, ((x, y), share) in enumerate(zip(points.tolist(), played.coverage, strict=True)):
        red, green, blue = np.rint([247, 248, 244] + share * np.array([-217, -158, -74])).astype(int)
        places.append(
            {
                "x": x,
                "y": y,
                "name": site.names[place],
                "target": targets.get(place),
                "roles": ["start"] * (place == site.start) + ["entrance"] * (place in site.entrances),
                "share": f"{share:.0%}" if share >= 0.005 else "",
                "detail": _sampled_share(share, played),
                "fill": f"#{red:02x}{green:02x}{blue:02x}",
                "dark": share > 0.6,
            }
        )
    lines = [] if is_grid else points[edges_of(site)].reshape(-1, 4).tolist()
    return {"size": corner.tolist(), "cell": _CELL, "is_grid": is_grid, "places": places, "lines": lines}
