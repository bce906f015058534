"""Pictures of `patrol`: the board, and where a strategy goes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from regret_envs.games.patrol_rules import MAX_VALUE
from regret_envs.util.jit import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_GROUND, _TARGET, _LINE = np.array([(244, 244, 236), (46, 139, 60), (200, 200, 192)])
_SEAT_COLOURS = ((43, 108, 176), (197, 48, 48))


def board(values: Array, trails: Sequence[Sequence[int]]) -> Array:
    """Targets in green, darker for more value. Each seat is a disc, with a dot on each cell of its trail."""
    size = len(values)
    side = max(8, 384 // size)
    shade = np.where(values > 0, 0.2 + 0.8 * values / MAX_VALUE, 0)[..., None]
    picture: Array = (_GROUND + shade * (_TARGET - _GROUND)).astype(np.uint8).repeat(side, 0).repeat(side, 1)
    picture[::side] = picture[:, ::side] = _LINE
    down, right = (np.indices((side, side)) + 0.5) / side
    for seat, trail in enumerate(trails):
        for step, cell in enumerate(trail):
            radius = 0.2 if step == len(trail) - 1 else 0.06
            row, column = divmod(cell, size)
            square = picture[row * side : (row + 1) * side, column * side : (column + 1) * side]
            square[np.hypot(down - 0.5, right - 0.3 - 0.4 * seat) < radius] = _SEAT_COLOURS[seat]
    return picture


def heat_maps(values: Array, coverage: Array, title: str) -> Figure:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(9, 4.2), layout="constrained")
    figure.suptitle(f"{title}: circled numbers are the targets' values")
    circle = {"boxstyle": "circle", "facecolor": "white", "edgecolor": "#2e8b3c"}
    panels = zip(figure.subplots(1, 2), coverage, ("defender", "attacker"), ("Blues", "Reds"), strict=True)
    for axes, shares, name, colours in panels:
        figure.colorbar(axes.imshow(shares, cmap=colours, vmin=0, vmax=1), label="share of episodes visited")
        axes.set(title=name, xlabel="column", ylabel="row")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(integer=True))
        for row, column in np.argwhere(values):
            axes.text(column, row, str(values[row, column]), ha="center", va="center", bbox=circle)
    return figure
