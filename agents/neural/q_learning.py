"""Deep Q-learning (Mnih et al. 2015) on batches of episodes: the learned best response of NFSP and PSRO."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from agents.neural.agent import NetworkAgent
from agents.neural.episodes import MINIBATCH, Behaviour, Episodes
from agents.neural.network import Minibatch, Network, weighted_squared_error
from agents.neural.soap import Trainable
from regret_envs.policy import never_draws, uniform
from regret_envs.util.jit import Array


def greedy(values: Array, masks: Array) -> Array:
    """The pure policy that plays the legal action of the highest value."""
    probs = np.zeros(masks.shape)
    probs[np.arange(len(masks)), np.where(masks, values, -np.inf).argmax(axis=1)] = 1
    return probs


@never_draws
class GreedyAgent(NetworkAgent):
    """Plays the legal action that its network values most."""

    def batch_probs(self, tensors: Array, masks: Array) -> Array:
        return greedy(self.network.predict(tensors), masks)


def epsilon_greedy(network: Network, epsilon: float) -> Behaviour:
    """Greedy play, except that a share `epsilon` of the moves is uniform."""
    return lambda tensors, masks: (
        (1 - epsilon) * greedy(network.predict(tensors), masks) + epsilon * uniform(masks)
    )


def q_learning(
    learner: Trainable,
    batches: Sequence[Episodes],
    scale: float,
    rate: float,
    rng: np.random.Generator,
    should_stop: Callable[[], bool],
) -> Trainable:
    """The network after one step on a sample of each batch. As it was before, it is the target network.

    Rewards are divided by `scale`, and are not discounted.
    """

    def minibatches() -> Iterator[Minibatch]:
        for batch in batches:
            chosen = np.zeros(len(batch.masks), bool)
            chosen[rng.permutation(len(chosen))[:MINIBATCH]] = True
            if not len(moves := chosen[batch.infosets].nonzero()[0]):
                continue
            successors = batch.successors[moves]
            following = np.where(successors >= 0, batch.infosets[successors], len(chosen))
            # The last entry stands for the end of the episode.
            values = np.zeros(len(chosen) + 1)
            needed = np.bincount(following, minlength=len(values))[:-1].nonzero()[0]
            estimates = learner.network.predict(batch.tensors[needed])
            values[needed] = np.where(batch.masks[needed], estimates, -np.inf).max(axis=1)
            counts = batch.totals(None, moves)[chosen]
            sums = batch.totals(batch.rewards[moves] / scale + values[following], moves)[chosen]
            yield batch.tensors[chosen], weighted_squared_error, (sums / counts.clip(1), np.sqrt(counts))

    return learner.trained(minibatches(), rate, should_stop)
