"""A tournament as one HTML page. The template escapes every value, and plots are inert images."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.colors import to_hex

from evaluation.report import pictures, tables
from evaluation.report.template import render
from evaluation.standings.table import Standings
from evaluation.text import number, percent

#: With more entrants than this, a cell is a colour, and its numbers show on hovering.
_WITH_NUMBERS = 24

_PLOTS = {
    "scatter": "Each entrant's exploitability against its mean payoff",
    "iterations": "Exploitability during training, against iterations",
    "nodes": "Exploitability during training, against states touched",
    "seconds": "Exploitability during training, against time",
}


def page(games: Sequence[Standings], seed: int) -> str:
    """The whole report."""
    overall = tables.overall(games) if len(games) > 1 else []
    return render("report/page.html", games=list(map(_section, games)), overall=overall, seed=seed)


def _section(game: Standings) -> dict[str, Any]:
    wanted = ["scatter"] * pictures.has_scatter(game) + pictures.curve_axes(game)
    return {
        "title": game.game,
        "heading": tables.heading(game),
        "failures": tables.failures(game),
        "standings": tables.standings(game),
        "seeds": tables.seeds(game),
        "notes": tables.notes(game),
        "names": game.names,
        "cells": _cells(game),
        "numbers": len(game.names) <= _WITH_NUMBERS,
        "plots": [(_PLOTS[what], base64.b64encode(pictures.panel(game, what)).decode()) for what in wanted],
    }


def _cells(game: Standings) -> list[list[dict[str, Any] | None]]:
    places = pictures.heat(game, game.payoff)
    colours = pictures.HEAT(np.nan_to_num(places))
    cells: list[list[dict[str, Any] | None]] = [[None] * len(game.names) for _ in game.names]
    for row, column in np.argwhere(np.isfinite(game.payoff)).tolist():
        payoff, margin = game.payoff[row, column], game.margin[row, column]
        wins, draws, losses = (percent(shares[row, column]) for shares in game.outcomes)
        pair = f"{game.names[row]} against {game.names[column]}"
        cells[row][column] = {
            "payoff": number(payoff, 3),
            "margin": "" if margin == 0 else f"± {'?' if np.isnan(margin) else number(margin, 3)}",
            "colour": to_hex(colours[row, column]),
            "dark": abs(places[row, column] - 0.5) > 0.3,
            "detail": f"{pair}: {tables.figure(game, payoff, margin)}; "
            f"wins {wins}, draws {draws}, losses {losses}",
        }
    return cells
