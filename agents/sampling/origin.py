"""The levels from which learners measure payoffs, so that a constant that is added to them does no harm."""

from __future__ import annotations

import numpy as np

from agents.policies.simple import RandomAgent
from regret_envs.engines.playout import play_out
from regret_envs.game import Game
from regret_envs.util.jit import Array


def typical_returns(game: Game, episodes: int) -> list[float]:
    """Each seat's mean return under uniform play, over some episodes that are always the same.

    A sampler that tries only some of its moves multiplies their payoffs by importance weights, and takes
    the others to pay zero. That is unbiased, but its noise grows with the payoffs' distance from zero. So it
    measures them from this level, and learns the same whatever constant is added to them.
    """
    returns = play_out(game, [RandomAgent()] * game.num_players, episodes, np.random.default_rng(0))
    means: list[float] = returns.mean(axis=0).tolist()
    return means


def centred_rewards(game: Game, rewards: Array, successors: Array) -> Array:
    """The rewards of some moves, as a value network should see them. A seat's last move has no successor.

    A network starts at zero, and cannot learn small differences between large values. So where the payoff
    range does not include zero, its middle is taken off each seat's last reward. That lowers all the returns
    alike, and leaves the best actions as they were.
    """
    low, high = game.payoff_range
    if low <= 0 <= high or not np.isfinite(low + high):
        return rewards
    centred: Array = rewards - np.where(successors < 0, (low + high) / 2, 0)
    return centred.astype(rewards.dtype)
