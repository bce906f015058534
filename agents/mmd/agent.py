"""Magnetic mirror descent (Sokota et al. 2023), as a policy gradient method in batched self-play.

At each information set, a step from the policy p maximises

    sum(pi * q) - temperature * KL(pi, magnet) - KL(pi, p) / step_size

where q holds the actions' values and the magnet is uniform play. For a table the maximum has a closed form,

    pi ~ (p * magnet ** (temperature * step_size) * exp(step_size * q)) ** (1 / (1 + temperature * step_size))

and a network takes gradient steps towards it.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor

from agents.core.agent import Agent
from agents.core.learner import Learner, locked, within_learn
from agents.core.streams import Purpose, generator
from agents.neural.agent import NetworkAgent
from agents.neural.config import NetworkConfig, warn_if_featureless
from agents.neural.episodes import MINIBATCH, SMALL_HIDDEN, Episodes, checked_batch_size, play_episodes
from agents.neural.network import Minibatch, masked_log_softmax, weighted_squared_error
from agents.neural.rewards import payoff_scale
from agents.neural.soap import Trainable
from regret_envs.errors import check_int, check_real
from regret_envs.loading.spec import GameLike
from regret_envs.policy import plays_like
from regret_envs.util.jit import Array, kernel


def mirror_loss(
    outputs: Tensor,
    action_values: Tensor,
    old_log_probs: Tensor,
    masks: Tensor,
    weights: Tensor,
    *,
    temperature: float,
    step_size: float,
) -> Tensor:
    """Minus the objective of a step, as a weighted mean over information sets, and up to a constant."""
    log_probs = masked_log_softmax(outputs, masks)
    gains = action_values - temperature * log_probs - (log_probs - old_log_probs) / step_size
    return -((log_probs.exp() * gains * masks).sum(dim=1) * weights).sum() / weights.sum()


@kernel
def _add_later_errors(errors: Array, successors: Array, decay: float) -> None:
    """Turn one-step errors into generalised advantage estimates (Schulman et al. 2016), in place."""
    for move in range(len(errors) - 1, -1, -1):
        if successors[move] >= 0:
            errors[move] += decay * errors[successors[move]]


class MMDAgent(Learner):
    """Magnetic mirror descent (Sokota et al. 2023): a policy gradient that is pulled towards uniform play.

    One policy network plays every seat against itself, and a value network gives the advantages. The agent
    plays its latest policy, with no averaging. An iteration plays one batch of episodes and learns from it.

    Args:
        game: The game, or its spec.
        temperature: The strength of the pull towards uniform play at the start. Payoffs are measured in
            tenths of the game's payoff range. By default it is 0.25, or 1 in a game of simultaneous moves,
            whose every round can set off a cycle as in rock-paper-scissors.
        step_size: The step of mirror descent. The smaller it is, the nearer a step stays to the last policy.
            It acts from a batch's second gradient step on, so raise `epochs` with it.
        anneal: After t iterations, the temperature is divided by the fourth root of 1 + t / anneal, and the
            learning rate by the cube of that root. None keeps them constant.
        batch_size: The episodes in an iteration. By default 4,096, or fewer if they are large.
        epochs: The passes over each batch, in steps of up to 512 information sets.
        gae_lambda: From 0, which trusts the value network, to 1, which uses the episodes' own returns.
        hidden: The widths of the networks' hidden layers.
        learning_rate: The optimiser's rate at the start.
        device: Where torch keeps the networks.
        seed: Fixes every draw and the first weights.

    Example:
        >>> import agents, evaluation
        >>> evaluation.exploitability("kuhn", agents.MMDAgent("kuhn").learn(300)) < 0.1
        True
    """

    def __init__(
        self,
        game: GameLike,
        *,
        temperature: float | None = None,
        step_size: float = 10.0,
        anneal: float | None = 100,
        batch_size: int | None = None,
        epochs: int = 1,
        gae_lambda: float = 0.5,
        hidden: Sequence[int] = SMALL_HIDDEN,
        learning_rate: float = 0.012,
        device: str = "cpu",
        seed: int = 0,
    ) -> None:
        super().__init__(game)
        if temperature is None:
            temperature = 1.0 if self.game.simultaneous else 0.25
        self._temperature = check_real("temperature", temperature, 0)
        self._step_size = check_real("step_size", step_size, 0, above=True)
        self._anneal = math.inf if anneal is None else check_real("anneal", anneal, 0, above=True)
        self._batch_size = checked_batch_size(self.game, batch_size, 4096)
        self._epochs = check_int("epochs", epochs, 1, 10_000)
        self._gae_lambda = check_real("gae_lambda", gae_lambda, 0, 1)
        seed = check_int("seed", seed, 0, 2**63 - 1)
        self._config = config = NetworkConfig.checked(self.game, hidden, learning_rate, device, seed)
        warn_if_featureless(self.game)
        self._policy = Trainable.fresh("policy", config, 0)
        self._critic = Trainable.fresh("value", config._replace(sizes=(*config.sizes[:-1], 1)), 1)

    @locked
    def batch_probs(self, tensors: Array, masks: Array) -> Array:
        return self._policy.network.softmax(tensors, masks)

    @locked
    def freeze(self) -> Agent:
        own = plays_like(self, MMDAgent)
        return NetworkAgent(self.game, self._config, self._policy.network) if own else super().freeze()

    @within_learn
    def step(self) -> int:
        rng = generator(self._config.seed, Purpose.SELECTION, self.iterations)
        seating = np.zeros((self._batch_size, self.game.num_players), np.intp)
        played = play_episodes(self.game, [self._policy.network.softmax], seating, rng, self.should_stop)
        if len(played.movers):
            self._improve(played.episodes, rng)
        return played.nodes

    def _improve(self, batch: Episodes, rng: np.random.Generator) -> None:
        tensors, masks = batch.tensors, batch.masks
        values = self._critic.network.predict(tensors).astype(np.float64)
        before = values[batch.infosets, 0]
        after = np.where(batch.successors >= 0, before[batch.successors], 0)
        advantages = batch.rewards / payoff_scale(self.game) + after - before
        _add_later_errors(advantages, batch.successors, self._gae_lambda)

        visits = np.bincount(batch.infosets)[:, None]
        means = batch.totals(advantages) / visits
        log_probs = np.where(masks, self._policy.network.log_probs(tensors, masks), 0)
        # Dividing by the chance of having tried an action makes the estimate of its value unbiased.
        action_values = means / np.exp(log_probs).clip(1e-12)
        # A table takes the same step at every information set, so frequent ones count only a little more.
        targets, weights = values + means.sum(axis=1, keepdims=True), visits**0.25

        # The rate falls faster than the temperature, since it is the temperature that damps the cycles.
        share = (1 + self.iterations / self._anneal) ** -0.25
        loss = partial(mirror_loss, temperature=share * self._temperature, step_size=self._step_size)
        count = math.ceil(len(masks) / MINIBATCH)
        parts = [
            rows for _ in range(self._epochs) for rows in np.array_split(rng.permutation(len(masks)), count)
        ]

        def trained(network: Trainable, whole: Minibatch) -> Trainable:
            inputs, loss_of, columns = whole
            steps = ((inputs[rows], loss_of, tuple(column[rows] for column in columns)) for rows in parts)
            return network.trained(steps, share**3 * self._config.learning_rate, self.should_stop)

        self._policy, self._critic = (
            trained(self._policy, (tensors, loss, (action_values, log_probs, masks, weights[:, 0]))),
            trained(self._critic, (tensors, weighted_squared_error, (targets, weights))),
        )

    def saved_options(self) -> dict[str, Any]:
        options = super().saved_options()
        if type(self).__init__ is MMDAgent.__init__:  # the default may change, and a file must not
            options["temperature"] = self._temperature
        return options

    def state_dict(self) -> dict[str, Any]:
        return {"policy": self._policy.state_dict(), "critic": self._critic.state_dict()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._policy = self._policy.restored(state["policy"])
        self._critic = self._critic.restored(state["critic"])
