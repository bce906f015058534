"""Standard errors and 95% intervals for sampled returns, which still hold when some outcomes are rare."""

from __future__ import annotations

import math

import numpy as np

from regret_envs.util.jit import Array

#: Returns that take this many different values among the first so many episodes count as continuous.
_MANY_VALUES, _FIRST_EPISODES = 20, 1000


def t_quantile(samples: int) -> float:
    """How many standard errors half of a 95% interval spans, by Student's t."""
    if samples < 2:
        return 1.0
    from scipy.special import stdtrit

    return float(stdtrit(samples - 1, 0.975))


def rounding_error(low: float, high: float) -> float:
    """How far apart rounding alone can put two sums of payoffs that lie from `low` to `high`."""
    return 1e-12 * (high - low) + 1e-14 * max(abs(low), abs(high))


def without_rounding_error(values: Array, error: float) -> Array:
    """The values, with zero for each one that is within `error` of zero."""
    return np.where(np.abs(values) <= error, 0.0, values)


def allow_for_rare_episodes(stderr: Array, swing: float, episodes: int) -> Array:
    """Widen a standard error for an outcome that the sample holds too few times, or not at all.

    A sample's own spread says nothing of an outcome that it has missed, so 100 equal returns would claim
    certainty. As in Agresti and Coull's interval for a proportion, two imagined episodes are added to the
    variance, each `swing` away from the rest. They fade as the sample's own variance comes to equal that of
    several such episodes. For a rare outcome of any probability, the coverage is then above 90%.

    Args:
        stderr: The standard error of a mean over episodes.
        swing: The most that one episode's return can differ from another's, or infinity if that is unknown.
        episodes: How many episodes the mean is over.

    Returns:
        The wider standard error. It is NaN if the swing is unknown.
    """
    if not 0 < swing < math.inf:
        return stderr if swing == 0 else np.full_like(stderr, np.nan)
    step = swing / episodes
    seen = np.square(stderr / step)
    wider: Array = step * np.sqrt(seen + 2 / (1 + seen / 4))
    return wider


class Swing:
    """Finds the `swing` for `allow_for_rare_episodes`, from the game's payoff range and the sampled returns.

    Where returns take few values, a missed one may lie anywhere in the range. Where they take many, as the
    totals of a long repeated game do, the range's ends are far beyond reach, and the sampled spread is used.
    """

    def __init__(self, payoff_range: tuple[float, float]) -> None:
        self._width = payoff_range[1] - payoff_range[0]
        self._low, self._high = math.inf, -math.inf
        self._first: list[Array] = []
        self._room = _FIRST_EPISODES

    def add(self, returns: Array) -> None:
        """Take note of some episodes' returns, float64[episodes, seats]."""
        self._low, self._high = min(self._low, returns.min()), max(self._high, returns.max())
        if self._room:
            self._first.append(returns[: self._room].copy())
            self._room -= len(self._first[-1])

    @property
    def value(self) -> float:
        """The swing. It is infinite if the range is unknown and every sampled return was the same."""
        spread = float(self._high - self._low)
        if not spread:
            return self._width
        levels = np.round((np.concatenate(self._first) - self._low) / spread, 6)
        continuous = all(len(np.unique(own)) >= _MANY_VALUES for own in levels.T)
        return spread if continuous or math.isinf(self._width) else max(self._width, spread)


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
