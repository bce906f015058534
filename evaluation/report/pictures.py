"""A tournament's plots. Names are drawn as plain text, never as mathematics."""

from __future__ import annotations

import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from evaluation.standings.table import Standings
from regret_envs.util.jit import Array
from regret_envs.util.text import printable

#: Blue for a gain and red for a loss, which readers with poor colour vision can tell apart.
HEAT = matplotlib.colormaps["RdBu"]

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_MARKERS = "osD^vP"
_IN_LEGEND, _WITH_NUMBERS, _WITH_NAMES = 21, 10, 40
_CURVE_AXES = {
    "iterations": (0, "iterations of training"),
    "nodes": (1, "states touched in training"),
    "seconds": (2, "seconds of training"),
}


def heat(game: Standings, payoff: Array) -> Array:
    """Each cell's place on the colour scale, on which an even share is in the middle."""
    known = payoff[np.isfinite(payoff)]
    if not known.size:
        return payoff
    gains = payoff - (known.mean() if game.payoff_sum is None else game.payoff_sum / game.seats)
    # By the square root, or one hopeless entrant would leave every other cell white.
    places: Array = 0.5 + 0.4 * np.sign(gains) * np.sqrt(np.abs(gains) / (np.nanmax(np.abs(gains)) or 1))
    return places


def has_scatter(game: Standings) -> bool:
    """Whether any entrant has both a payoff and an exploitability."""
    return bool(_points(game))


def curve_axes(game: Standings) -> list[str]:
    """What to draw the learning curves against. Nodes are used only if every learner counts them."""
    curves = [curve for e in game.entrants.values() if (curve := e.get("training", {}).get("curve"))]
    if not curves:
        return []
    return ["nodes" if all(curve[-1][1] for curve in curves) else "iterations", "seconds"]


def _label(name: str) -> str:
    return printable(name if len(name) <= 28 else f"{name[:13]}…{name[-14:]}")


def _styles(game: Standings) -> dict[str, dict[str, Any]]:
    """One for each recipe or lone entrant, in order of mean place."""
    places: dict[str, list[int]] = {}
    for place, row in enumerate(game.rows):
        places.setdefault(row["group"], []).append(place)
    groups = sorted(places, key=lambda group: sum(places[group]) / len(places[group]))
    return {
        group: {"color": _COLOURS[place % len(_COLOURS)], "marker": _MARKERS[place % len(_MARKERS)]}
        for place, group in enumerate(groups)
    }


def _scale_axis(axes: Axes, values: list[float], which: str) -> None:
    """Give the exploitability axis the scale that suits its values."""
    positive = [value for value in values if value > 1e-12 * max(values)]
    scale = axes.set_xscale if which == "x" else axes.set_yscale
    if positive and max(positive) > 20 * min(positive):
        scale("log") if len(positive) == len(values) else scale("symlog", linthresh=min(positive))
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def _points(game: Standings) -> list[dict[str, Any]]:
    return [row for row in game.rows if row["payoff"] is not None and row["exploitability"] is not None]


def _legend(axes: Axes, game: Standings, *, points: bool = True, curves: bool = True) -> None:
    drawn = {e["group"] for e in game.entrants.values() if curves and e.get("training", {}).get("curve")}
    drawn |= {row["group"] for row in _points(game) if points}
    styles = {group: style for group, style in _styles(game).items() if group in drawn}
    if len(styles) <= _IN_LEGEND:
        handles = [Line2D([], [], linestyle="", **style) for style in styles.values()]
        legend = axes.legend(
            handles, [""] * len(styles), frameon=False, loc="upper left", bbox_to_anchor=(1, 1)
        )
        # Set afterwards, since a legend drops a label that starts with an underscore.
        for text, group in zip(legend.get_texts(), styles, strict=True):
            text.set(text=_label(group), parse_math=False, fontsize=9)


def _scatter(axes: Axes, game: Standings) -> None:
    styles, rows = _styles(game), _points(game)
    for row in rows:
        xerr, yerr = row["exploitability_margin"] or None, row["payoff_margin"] or None
        axes.errorbar(row["exploitability"], row["payoff"], yerr, xerr, **styles[row["group"]], alpha=0.85)
    bound = any(row["exploitability_kind"] == "lower bound" for row in rows)
    axes.set(xlabel=f"exploitability{' (lower bound)' * bound}", ylabel="mean payoff against the field")
    axes.set_title("Exploitability against payoff")
    _scale_axis(axes, [row["exploitability"] for row in rows], "x")


def _curves(axes: Axes, game: Standings, against: str) -> None:
    (column, title), styles, values = _CURVE_AXES[against], _styles(game), []
    for entrant in game.entrants.values():
        training = entrant.get("training", {})
        curve, rough = training.get("curve", []), training.get("estimated", [])
        # A curve from an older file may end in an exact point, which is not joined to its estimates.
        for line, places in (("--", rough), ("-", [i for i in range(len(curve)) if i not in rough])):
            if points := [curve[i] for i in places if curve[i][column] and curve[i][3] is not None]:
                spent, own = [point[column] for point in points], [point[3] for point in points]
                style = styles[entrant["group"]]
                axes.plot(spent, own, **style, ls=line, lw=1.2, alpha=0.85, markevery=[-1], markersize=5)
                values += own
    dashed = any(entrant.get("training", {}).get("estimated") for entrant in game.entrants.values())
    axes.set(xlabel=title, xscale="log" if values else "linear", title="Learning curves")
    axes.set_ylabel("exploitability" + " (dashed: an estimate)" * dashed)
    _scale_axis(axes, values, "y")


def _heat_map(axes: Axes, game: Standings) -> None:
    """One row for each recipe, which is the mean over its seeds."""
    groups = list(_styles(game))
    member = np.array([[row["group"] == group for row in game.rows] for group in groups], np.float64)
    counts = member @ np.isfinite(game.payoff) @ member.T
    payoff = member @ np.nan_to_num(game.payoff) @ member.T / np.where(counts, counts, np.nan)
    np.fill_diagonal(payoff, np.nan)
    places = heat(game, payoff)
    axes.imshow(places, cmap=HEAT.with_extremes(bad="#eeeeee"), vmin=0, vmax=1, aspect="auto")
    labels = [_label(group) for group in groups] if len(groups) <= _WITH_NAMES else []
    style: dict[str, Any] = {"parse_math": False, "fontsize": min(9, 220 / len(groups))}
    axes.set_xticks(range(len(labels)), labels, rotation=35, ha="right", rotation_mode="anchor", **style)
    axes.set_yticks(range(len(labels)), labels, **style)
    ordinary = np.abs(np.nan_to_num(payoff)).max() >= 0.05
    for row, column in np.argwhere(np.isfinite(payoff)) if len(groups) <= _WITH_NUMBERS else ():
        value, ink = payoff[row, column], "white" if abs(places[row, column] - 0.5) > 0.3 else "black"
        digits = 3 if abs(value) < 1 and len(groups) <= 7 else 2
        text = f"{round(value, digits) + 0.0:.{digits}f}" if ordinary and abs(value) < 100 else f"{value:.3g}"
        axes.text(column, row, text, ha="center", va="center", fontsize=8, color=ink)
    axes.set_title("What the row gets against the column")
    axes.spines[:].set_visible(False)


def _encode(figure: Figure, kind: str) -> bytes:
    picture = io.BytesIO()
    # In SVG, text stays text, so that the reader's own fonts draw any script.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "0"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(picture, format=kind, dpi=110, metadata={"Date": None} if kind == "svg" else None)
    return picture.getvalue()


def panel(game: Standings, what: str) -> bytes:
    """The "scatter", or the curves against one of `curve_axes`, as SVG."""
    figure = Figure(figsize=(6.6, 4.2), layout="constrained")
    axes = figure.subplots()
    _scatter(axes, game) if what == "scatter" else _curves(axes, game, what)
    _legend(axes, game, points=what == "scatter", curves=what != "scatter")
    return _encode(figure, "svg")


def summary(games: Sequence[Standings], kind: str) -> bytes:
    """One row of plots for each game."""
    counts = [1 + has_scatter(game) + bool(curve_axes(game)) for game in games]
    figure = Figure(figsize=(0.8 + 4.8 * max(counts), 4.4 * len(games)), layout="constrained")
    for game, count, row in zip(
        games, counts, figure.subfigures(len(games), squeeze=False).flat, strict=True
    ):
        row.suptitle(printable(game.game), fontweight="bold", parse_math=False)
        panels = row.subplots(1, count, squeeze=False).ravel()
        _heat_map(panels[0], game)
        if has_scatter(game):
            _scatter(panels[1], game)
        if against := curve_axes(game):
            _curves(panels[-1], game, against[0])
        if len(panels) > 1:
            _legend(panels[-1], game)
    return _encode(figure, kind)
