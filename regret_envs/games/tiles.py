"""The `rgb_array` picture of a game that is played on cells: coloured tiles, with a caption."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regret_envs.util.jit import Array
from regret_envs.util.pictures import pixels_of

#: Seat 0's colour and seat 1's, which people who confuse red and green can tell apart.
SEAT_COLOURS = ("#8ec3f0", "#f5b56b")
EMPTY = "#f3f3f0"


class Tile(NamedTuple):
    """A cell whose centre is `x` cells from the left and `y` from the top."""

    x: float
    y: float
    text: str = ""
    colour: str = EMPTY


def draw_tiles(tiles: Sequence[Tile], caption: str, *, hexagons: bool = False) -> Array:
    """A picture of 480 by 360 pixels, which the tiles fill."""
    from matplotlib.figure import Figure
    from matplotlib.patches import RegularPolygon

    xs, ys = [tile.x for tile in tiles], [tile.y for tile in tiles]
    figure = Figure(figsize=(4.8, 3.6), dpi=100)
    axes = figure.add_axes((0, 0.1, 1, 0.9), aspect="equal")
    axes.set(xlim=(min(xs) - 0.7, max(xs) + 0.7), ylim=(max(ys) + 0.7, min(ys) - 0.7))
    axes.set_axis_off()
    points = min(346 / (np.ptp(xs) + 1.4), 233 / (np.ptp(ys) + 1.4))
    corners, radius, turn = (6, 3**-0.5, 0.0) if hexagons else (4, 2**-0.5, np.pi / 4)
    for x, y, text, colour in tiles:
        axes.add_patch(
            RegularPolygon((x, y), corners, radius=radius, orientation=turn, fc=colour, ec="#444", snap=False)
        )
        axes.text(x, y, text, size=points * min(0.45, 1.3 / max(len(text), 1)), ha="center", va="center")
    figure.text(0.5, 0.05, caption, size=9, ha="center", va="center")
    return pixels_of(figure)


def cell_names(rows: int, columns: int) -> list[str]:
    """Row by row: the column's letter and the row's number, from "a1" at the top left."""
    return [f"{chr(ord('a') + column)}{row + 1}" for row in range(rows) for column in range(columns)]


def grid_text(marks: Sequence[str], columns: int, *, slanted: bool = False) -> list[str]:
    """The lines of a board with one character in each cell, under the columns' letters."""
    lines = ["   " + " ".join(chr(ord("a") + column) for column in range(columns))]
    for row in range(len(marks) // columns):
        lines.append(f"{' ' * row * slanted}{row + 1:>2} " + " ".join(marks[row * columns :][:columns]))
    return lines
