"""Draws the RETRE study. A line is the median of the seeds, and its band their range."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from benchmarks.report import IMAGES


def _curves(axes: Any, curves: Mapping[str, np.ndarray], column: int, title: str) -> None:
    for number, (name, runs) in enumerate(curves.items()):
        x, scores = np.median(runs[:, :, column], axis=0), runs[:, :, 2]
        style = {"color": f"C{number}", "linewidth": 2.5 if name == "RETRE" else 1.2}
        style["linestyle"] = "-" if number < 10 else "--"  # There are ten colours.
        axes.loglog(x, np.median(scores, axis=0), label=name, **style)
        axes.fill_between(
            x, scores.min(axis=0), scores.max(axis=0), color=style["color"], alpha=0.15, linewidth=0
        )
    axes.set(title=title, xlabel=("nodes", "seconds")[column], ylabel="exploitability")
    axes.grid(alpha=0.3)


def solvers(curves: Mapping[tuple[str, str], np.ndarray]) -> None:
    specs = list(dict.fromkeys(spec for spec, _ in curves))
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    for spec, row in zip(specs, figure.subplots(len(specs), 2, sharey="row"), strict=True):
        for column, axes in enumerate(row):
            _curves(axes, {name: runs for (game, name), runs in curves.items() if game == spec}, column, spec)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(IMAGES / "retre-solvers.png", dpi=90)


def settings(curves: Mapping[str, np.ndarray], spec: str) -> None:
    figure = Figure(figsize=(9, 4), layout="constrained")
    _curves(figure.subplots(), curves, 0, spec)
    figure.legend(loc="outside right center")
    figure.savefig(IMAGES / "retre-settings.png", dpi=90)


def head_to_head(payoffs: Mapping[tuple[str, str], Sequence[float]]) -> None:
    specs = list(dict.fromkeys(spec for spec, _ in payoffs))
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    for spec, axes in zip(specs, figure.subplots(1, len(specs), sharey=True), strict=True):
        medians = {name: np.median(means) for (game, name), means in payoffs.items() if game == spec}
        colours = ["#2b6cb0" if mean >= 0 else "#c53030" for mean in medians.values()]
        axes.bar_label(
            axes.barh(list(medians), list(medians.values()), color=colours), fmt="%+.2g", padding=3
        )
        axes.set(title=spec, xlabel="RETRE's chips a hand", ylim=(len(medians) - 0.5, -0.5))
        axes.use_sticky_edges = False
        axes.margins(x=0.3)
        axes.axvline(0, color="black", linewidth=0.8)
    figure.savefig(IMAGES / "retre-matches.png", dpi=90)
