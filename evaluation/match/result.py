"""What a match found, and the running sums from which a sampled one finds it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from evaluation.report.text import columns, number, percent, plus_minus
from regret_envs.util.jit import Array


@dataclass(frozen=True, eq=False)
class MatchResult:
    """Each array has one entry for each player, in the order that they were given."""

    #: "exact", "plain", "duplicate" or "aivat".
    method: str
    #: The episodes of one repetition, over all seatings. Zero if the result is exact.
    episodes: int
    repetitions: int
    #: How many independent samples the interval rests on.
    samples: int
    #: The return for an episode.
    mean: Array
    stderr: Array
    #: Shares of the episodes. NaN for an exact match on a tree too large to list.
    wins: Array
    draws: Array
    losses: Array
    #: The standard error of wins + draws / 2.
    wins_stderr: Array
    #: Measured in batches.
    seconds_per_decision: Array

    @property
    def margin(self) -> Array:
        """Half the width of the 95% interval."""
        return t_quantile(self.samples) * self.stderr

    @property
    def interval(self) -> Array:
        """[players, 2]: the ends of the 95% interval of `mean`."""
        return np.column_stack((self.mean - self.margin, self.mean + self.margin))

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON values, with None for NaN."""
        return {field.name: plain(getattr(self, field.name)) for field in fields(self)}

    def describe(self, names: Sequence[str]) -> str:
        rows = [["player", "mean", "wins", "draws", "losses"]]
        shares = np.column_stack((self.wins, self.draws, self.losses))
        for name, mean, margin, own in zip(names, self.mean, self.margin, shares, strict=True):
            shown = number(mean) if self.method == "exact" else plus_minus(mean, margin)
            rows.append([name, shown, *map(percent, own)])
        last = "Exact." if self.method == "exact" else f"95% intervals, from {effort(self)}."
        return f"{columns(rows)}\n{last}"

    def __str__(self) -> str:
        return self.describe([str(player) for player in range(len(self.mean))])


def t_quantile(samples: int) -> float:
    """How many standard errors half of a 95% interval spans, by Student's t."""
    if samples < 2:
        return 1.0
    from scipy.special import stdtrit

    return float(stdtrit(samples - 1, 0.975))


def effort(result: MatchResult) -> str:
    if result.method == "exact":
        return "exact"
    times = f"{result.repetitions:,} repetitions of " if result.repetitions > 1 else ""
    return f"{times}{result.episodes:,} {result.method.replace('aivat', 'AIVAT')} episodes"


def from_dict(saved: dict[str, Any]) -> MatchResult:
    values = {field.name: saved[field.name] for field in fields(MatchResult)}
    values.update({name: np.array(v, np.float64) for name, v in values.items() if type(v) is list})
    return MatchResult(**values)


def plain(value: Any) -> Any:
    """Numbers and arrays as JSON holds them, with None for what is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


class Moments:
    """The mean and its standard error, over samples that arrive in batches (Chan, Golub and LeVeque)."""

    def __init__(self) -> None:
        self.count = 0
        self.mean: Array = np.zeros(())
        self._squares: Array = np.zeros(())

    def add(self, samples: Array) -> None:
        size, mean = len(samples), samples.mean(axis=0)
        shift, total = mean - self.mean, self.count + size
        within = np.square(samples - mean).sum(axis=0)
        self._squares = self._squares + within + shift**2 * (self.count * size / total)
        self.mean, self.count = self.mean + shift * (size / total), total

    @property
    def stderr(self) -> Array:
        if self.count < 2:
            return np.full(self.mean.shape, np.nan)
        return np.sqrt(self._squares / (self.count - 1) / self.count)
