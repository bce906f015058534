"""Learning curves as pictures. No global state of matplotlib is touched."""

from __future__ import annotations

import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from agents.core.curve import CurvePoint, is_estimate
from regret_envs.errors import check_choice
from regret_envs.util.files import PathLike, check_writable, write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def check_plot_path(path: PathLike) -> str:
    """Refuse now a picture that could not be written later. Returns its format."""
    kind = check_choice("picture type", Path(path).suffix.lower(), (".png", ".svg", ".pdf"))
    check_writable(path)
    return kind[1:]


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write a figure, whole or not at all, in the format that the path's suffix names."""
    picture = io.BytesIO()
    figure.savefig(picture, format=check_plot_path(path), dpi=120)
    write_atomically(path, picture.getvalue())


def plot_curve(curve: Sequence[CurvePoint], path: PathLike, *, name: str, title: str) -> None:
    """Exploitability against iterations and against time."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.8), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    positive = any(point.exploitability > 0 for point in curve)
    for axes, field in zip(panels, ("iterations", "seconds"), strict=True):
        points = [point for point in curve if getattr(point, field) > 0]
        for rough in sorted({is_estimate(point) for point in points}):
            own = [point for point in points if is_estimate(point) == rough]
            spent, values = [getattr(p, field) for p in own], [p.exploitability for p in own]
            axes.plot(spent, values, ".--" if rough else ".-", label=name + " (estimate)" * rough)
        # Over less than a decade, the labels of a log scale run into each other.
        low, high = axes.dataLim.intervalx
        axes.set(
            xlabel=field,
            xscale="log" if high > 10 * low else "linear",
            yscale="log" if positive else "linear",
        )
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("exploitability")
    for text in (figure.suptitle(title), *panels[1].legend().get_texts()):
        text.set_parse_math(False)
    save_figure(figure, path)
