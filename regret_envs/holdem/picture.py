"""The `rgb_array` picture of a hold'em table."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from regret_envs.util.jit import Array
from regret_envs.util.pictures import pixels_of

_WIDTH, _HEIGHT = 720, 480
_SUITS = {"c": ("♣", "#1b7a34"), "d": ("♦", "#1f5fbf"), "h": ("♥", "#c62828"), "s": ("♠", "#16191d")}


class SeatPicture(NamedTuple):
    """What is drawn at one seat."""

    cards: Sequence[str]
    label: str
    bet: int
    folded: bool
    to_move: bool


def table(seats: Sequence[SeatPicture], board: Sequence[str], caption: str) -> Array:
    """The seats clockwise from the bottom, around the board. Each suit has its own colour."""
    from matplotlib.figure import Figure
    from matplotlib.patches import Ellipse

    figure = Figure(figsize=(_WIDTH / 100, _HEIGHT / 100), dpi=100, facecolor="#20252b")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-_WIDTH / 2, _WIDTH / 2), ylim=(-_HEIGHT / 2, _HEIGHT / 2))
    axes.set_axis_off()
    axes.add_patch(Ellipse((0, 0), 590, 350, facecolor="#2c6b4a", edgecolor="#5b4230", linewidth=8))

    def write(x: float, y: float, text: str, ink: str, paper: str) -> None:
        box = {"boxstyle": "round", "facecolor": paper, "edgecolor": "none"}
        axes.text(x, y, text, color=ink, size=9, ha="center", va="center", bbox=box)

    _draw_cards(axes, board, 0, 10, 1.0)
    write(0, -36, caption, "white", "none")
    for number, seat in enumerate(seats):
        angle = 2 * math.pi * number / len(seats)
        right, up = -math.sin(angle), -math.cos(angle)
        _draw_cards(axes, seat.cards, 290 * right, 185 * up + 18, 0.4 if seat.folded else 1.0)
        colours = ("black", "#ffd54f") if seat.to_move else ("#98a2ad" if seat.folded else "white", "#101316")
        write(290 * right, 185 * up - 26, seat.label, *colours)
        if seat.bet:
            write(185 * right, 108 * up - 2, f"{seat.bet:,}", "black", "#e8dcc0")
    return pixels_of(figure)


def _draw_cards(axes: Any, cards: Sequence[str], x: float, y: float, opacity: float) -> None:
    from matplotlib.patches import FancyBboxPatch

    for place, (rank, suit) in enumerate(map(tuple, cards)):
        middle, (symbol, colour) = x + 38 * (place - (len(cards) - 1) / 2), _SUITS[suit]
        corner = (middle - 14, y - 21)
        axes.add_patch(FancyBboxPatch(corner, 28, 42, "round,pad=3", color="white", lw=0, alpha=opacity))
        text = f"{rank.replace('T', '10')}\n{symbol}"
        axes.text(middle, y - 1, text, color=colour, size=13, ha="center", va="center", linespacing=1)
