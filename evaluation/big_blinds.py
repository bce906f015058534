"""Results in poker's usual unit: thousandths of a big blind, or mbb, for each hand."""

from __future__ import annotations

import numbers

from evaluation.text import number, plus_minus
from regret_envs.game import Game


def big_blind_of(game: Game) -> float | None:
    """The game's big blind in units of payoff, if it declares one."""
    blind = getattr(game, "big_blind", None)
    return float(blind) if isinstance(blind, numbers.Real) and float(blind) > 0 else None


def mbb_text(value: float | None, margin: float | None, big_blind: float) -> str:
    """A payoff in mbb, with its margin unless that is 0."""
    value, margin = (None if chips is None else 1000 * chips / big_blind for chips in (value, margin))
    return number(value, 1) if margin == 0 else plus_minus(value, margin, 1)
