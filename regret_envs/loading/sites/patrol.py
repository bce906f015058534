"""Making a patrol game: from a user's options, or from the data in an agent file."""

from __future__ import annotations

import dataclasses
import numbers
import warnings
from typing import Any

from regret_envs.errors import InputError, check_choice, check_int
from regret_envs.games.patrol.game import CATCH, Patrol, PatrolGame, SitePatrol
from regret_envs.games.patrol.site import Site, random_targets
from regret_envs.loading.sites.maps import read_graph, read_map
from regret_envs.loading.sites.targets import read_targets

_SIZE = 5


def patrol(
    size: int = _SIZE,
    horizon: int = 5,
    sight: int = 1,
    targets: Any = None,
    seed: int = 0,
    catch: float = CATCH,
    map: Any = None,
    edges: Any = None,
    start: str | None = None,
    entrances: Any = None,
    decimal: str | None = None,
) -> PatrolGame:
    """Patrol: a defender guards valued targets against an attacker that it sees only when near.

    Args:
        size: The side of an open grid, where there is no map and no graph.
        horizon: The number of steps.
        sight: How many moves away the seats see each other.
        targets: A number of random targets. On a map or a graph, also a CSV file or a DataFrame.
        seed: Places the random targets.
        catch: What the defender wins, and the attacker loses, by a catch.
        map: A text grid, or its file: . is open, # a wall, D the defender's start and A an entrance.
        edges: A graph in place of a map, as pairs of names of places, or a CSV file of them.
        start: The defender's place in a graph.
        entrances: The places of a graph where the attacker may enter.
        decimal: "." or ",", if the targets' values leave the decimal mark in doubt.

    Returns:
        The game.

    Raises:
        RegretError: If the options do not go together, or a file has a fault. The message gives its line.
    """
    counted = isinstance(targets, numbers.Number)
    if edges is None and (start is not None or entrances is not None):
        raise InputError("start and entrances go with edges. On a map, mark them with D and A.")
    if map is None and edges is None:
        if targets is not None and not counted:
            raise InputError("targets must be a whole number, unless there is a map or edges to put them on.")
        return Patrol(size, horizon, sight, targets, seed, catch)
    if size != _SIZE or (map is not None and edges is not None):
        raise InputError("Give only one of size, map and edges.")
    if targets is None:
        raise InputError("A site needs targets: a CSV file, a DataFrame, or a number of random ones.")
    site, described = _layout(map, edges, start, entrances)
    if counted:
        count = check_int("targets", targets, 1, len(site.moves) - 1)
        found = random_targets(site, count, check_int("seed", seed, 0, 2**63 - 1))
    else:
        found = read_targets(targets, site, decimal and check_choice("decimal", decimal, (".", ",")))
    game = _game(dataclasses.replace(site, targets=found), described, horizon, sight, catch)
    _warn_of_safe_targets(game)
    return game


def stored_patrol(site: Any = None, **options: Any) -> PatrolGame:
    """The game of an agent file. Its site is lists, and never text, so that it can name no other file."""
    if site is None:
        return Patrol(**options)
    parts = [site.get(name) for name in ("map", "edges", "start", "entrances")]
    if not all(isinstance(part, list) for part in (site["targets"], parts[parts[0] is None])):
        raise ValueError("its site is not data")
    layout, described = _layout(*parts)
    found = read_targets(site["targets"], layout, None)
    return _game(dataclasses.replace(layout, targets=found), described, **options)


def _layout(grid: Any, edges: Any, start: Any, entrances: Any) -> tuple[Site, dict[str, Any]]:
    """A site without targets, and the same as JSON values."""
    if grid is not None:
        site, rows = read_map(grid)
        return site, {"map": rows}
    site, pairs = read_graph(edges, start, entrances)
    ways_in = [site.labels[place] for place in site.entrances]
    return site, {"edges": pairs, "start": site.labels[site.start], "entrances": ways_in}


def _game(site: Site, described: dict[str, Any], horizon: int, sight: int, catch: float) -> SitePatrol:
    listed = []
    for target in site.targets:
        record, (row, column) = target._asdict(), site.cells[target.place].tolist()
        place = site.labels[record.pop("place")]
        listed.append(record | ({"place": place} if site.grid is None else {"row": row, "column": column}))
    return SitePatrol(site, described | {"targets": listed}, horizon, sight, catch)


def _warn_of_safe_targets(game: PatrolGame) -> None:
    away = game.site.distances(game.site.entrances)
    needs = {target.name: 1 + away[target.place] + target.steps for target in game.site.targets}
    late = [
        f"{name!r} ({'no path' if steps == float('inf') else f'needs {steps:.0f}'})"
        for name, steps in needs.items()
        if steps > game.horizon
    ]
    if late:
        listed = ", ".join(late[:10]) + f" and {len(late) - 10:,} more" * (len(late) > 10)
        message = f"The attacker cannot reach and raid these in time, with horizon={game.horizon}: {listed}."
        warnings.warn(message, stacklevel=2)
