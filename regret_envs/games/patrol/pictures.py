"""Pictures of `patrol`: the site as text and as an image, and where a strategy goes."""

from __future__ import annotations

import string
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from regret_envs.games.patrol.site import Site, Target
from regret_envs.util.jit import Array
from regret_envs.util.pictures import pixels_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_GROUND, _TARGET, _LINE, _WALL = np.array([(244, 244, 236), (46, 139, 60), (200, 200, 192), (70, 74, 80)])
_SEAT_COLOURS = ((43, 108, 176), (197, 48, 48))
_TARGET_MARKS = string.digits[1:] + string.ascii_lowercase


def site_text(site: Site, marks: dict[int, str]) -> str:
    """A grid with a key to its targets, or a line for each place of a graph. `marks` are drawn on top."""

    def about(target: Target) -> str:
        gain = f" ({target.attacker_value:g} to the attacker)" * (target.attacker_value != target.value)
        return f"{target.name}, worth {target.value:g}{gain}, a {target.steps}-step raid"

    if site.grid is None:
        notes = {target.place: f" [{about(target)}]" for target in site.targets}
        return "\n".join(
            f"{marks.get(place, ' ')} {name}{' (entrance)' * (place in site.entrances)}{notes.get(place, '')}"
            f" - {', '.join(site.names[other] for other in site.moves[place, 1:] if other >= 0)}"
            for place, name in enumerate(site.names)
        )
    keys = {target.place: _TARGET_MARKS[nth : nth + 1] or "*" for nth, target in enumerate(site.targets)}
    cells = dict.fromkeys(site.entrances, "E") | keys | marks | {-1: "#"}
    lines = [" ".join(cells.get(place, ".") for place in row) for row in site.grid.tolist()]
    lines += [f"{keys[target.place]} {site.labels[target.place]}: {about(target)}" for target in site.targets]
    return "\n".join(
        [*lines, f"E, the entrances: {', '.join(site.labels[place] for place in site.entrances)}"]
    )


def positions(site: Site) -> Array:
    """float64[places, 2]: where to draw each place, across and down, so that a move is about 1 long.

    A graph is laid out by stress majorisation (Gansner, Koren and North 2004), from classical scaling.
    """
    if site.grid is not None:
        return site.cells[:, ::-1].astype(np.float64)
    apart = np.array([site.distances([place]) for place in range(len(site.moves))])
    centring = np.eye(len(apart)) - 1 / len(apart)
    sizes, axes = np.linalg.eigh(-centring @ apart**2 @ centring / 2)
    points = axes[:, [-1, -2]] * np.sqrt(np.abs(sizes[[-1, -2]]))
    points += np.random.default_rng(0).normal(0, 0.01, points.shape)  # parts places that look alike
    weights = np.where(apart > 0, 1 / np.maximum(apart, 1) ** 2, 0)
    inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, hermitian=True)
    for _ in range(100):
        pulls = weights * apart / np.maximum(np.hypot(*(points[:, None] - points).T), 1e-9)
        points = inverse @ (pulls.sum(axis=1, keepdims=True) * points - pulls @ points)
    placed: Array = points - points.min(axis=0)
    return placed


def edges_of(site: Site) -> Array:
    """int64[edges, 2]: each pair of neighbours once."""
    places, moves = np.nonzero(site.moves > site.moves[:, :1])
    return np.column_stack((places, site.moves[places, moves]))


def board(site: Site, trails: Sequence[Sequence[int]], top: float) -> Array:
    """Targets in green, darker up to the value `top`. Each seat is a disc, with a dot along its trail."""
    shade = np.zeros((len(site.moves), 1))
    for target in site.targets:
        shade[target.place] = 0.2 + 0.8 * target.value / top
    colours = _GROUND + shade * (_TARGET - _GROUND)
    if site.grid is None:
        return _graph_board(site, trails, colours / 255)
    side, cells = max(8, 384 // max(site.grid.shape)), np.vstack((colours, _WALL))[site.grid]
    picture: Array = cells.astype(np.uint8).repeat(side, 0).repeat(side, 1)
    picture[::side] = picture[:, ::side] = _LINE
    down, right = (np.indices((side, side)) + 0.5) / side
    for seat, trail in enumerate(trails):
        for step, (row, column) in enumerate(site.cells[list(trail)].tolist()):
            radius = 0.2 if step == len(trail) - 1 else 0.06
            square = picture[row * side : (row + 1) * side, column * side : (column + 1) * side]
            square[np.hypot(down - 0.5, right - 0.3 - 0.4 * seat) < radius] = _SEAT_COLOURS[seat]
    return picture


def _draw_graph(axes: Any, site: Site, points: Array, **colours: Any) -> Any:
    axes.plot(*points[edges_of(site)].T, color=_LINE / 255, zorder=0)
    for name, point in zip(site.names, points, strict=True):
        axes.annotate(
            name, point, (0, -22), textcoords="offset points", ha="center", size=8, parse_math=False
        )
    drawn = axes.scatter(*points.T, s=500, edgecolors="grey", **colours)
    axes.set(xlim=(-0.6, points[:, 0].max() + 0.6), ylim=(points[:, 1].max() + 0.6, -0.6))
    axes.set_axis_off()
    return drawn


def _graph_board(site: Site, trails: Sequence[Sequence[int]], colours: Array) -> Array:
    from matplotlib.figure import Figure

    figure, points = Figure(figsize=(6.4, 4.8), dpi=100), positions(site)
    axes = figure.add_axes((0, 0, 1, 1))
    _draw_graph(axes, site, points, c=colours)
    for seat, trail in enumerate(trails):
        sizes = [120 if step == len(trail) - 1 else 12 for step in range(len(trail))]
        spots = points[list(trail)] + (0.14 * seat - 0.07, 0)
        axes.scatter(spots[:, 0], spots[:, 1], s=sizes, color=np.divide(_SEAT_COLOURS[seat], 255))
    return pixels_of(figure)


def heat_maps(site: Site, coverage: Array, title: str) -> Figure:
    """`coverage` for the two seats, side by side."""
    from matplotlib import colormaps
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure, points = Figure(figsize=(9, 4.2), layout="constrained"), positions(site)
    figure.suptitle(f"{title}: circled numbers are the targets' values")
    circle = {
        "boxstyle": "round" if site.grid is None else "circle",
        "facecolor": "white",
        "edgecolor": "#2e8b3c",
    }
    panels = zip(figure.subplots(1, 2), coverage, ("defender", "attacker"), ("Blues", "Reds"), strict=True)
    for axes, shares, name, hue in panels:
        scale = {"cmap": colormaps[hue].with_extremes(bad=_WALL / 255), "vmin": 0, "vmax": 1}
        if site.grid is None:
            drawn = _draw_graph(axes, site, points, c=shares, **scale)
        else:
            drawn = axes.imshow(np.ma.masked_array(shares, site.grid < 0), **scale)
        figure.colorbar(drawn, label="share of episodes visited")
        axes.set(title=name, xlabel="column", ylabel="row")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(integer=True))
        for target in site.targets:
            across, down = points[target.place] - (0, 0.35 * (site.grid is None))
            axes.text(across, down, f"{target.value:g}", ha="center", va="center", bbox=circle)
    return figure
