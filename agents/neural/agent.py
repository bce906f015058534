"""A policy network on its own: small, fixed, and able to play at sets that no one has visited."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from agents.core.agent import Agent
from agents.core.storage import Contents
from agents.neural.config import NetworkConfig, warn_of_divergence
from agents.sampling.streams import Purpose, generator
from regret_envs.game import Game
from regret_envs.util.jit import Array

#: A policy network is fitted once, from scratch, and does better with a higher rate than the others.
_RATE_FACTOR = 3

#: Apart from every seat's number, which other networks use.
_NUMBER = 1 << 32


class NetworkAgent(Agent):
    """The softmax of a network's outputs over the legal actions. A learner's `network_policy()` is one."""

    _kind = "network"
    game: Game

    def __init__(self, game: Game, network_config: NetworkConfig) -> None:
        self.game, self._network_config = game, network_config
        self.network = network_config.make(_NUMBER)

    @classmethod
    def fitted(
        cls, game: Game, network_config: NetworkConfig, samples: Mapping[str, Array], steps: int
    ) -> Self:
        """One that imitates the `targets`, by masked cross-entropy. Without samples it plays uniformly."""
        from agents.neural.network import cross_entropy

        agent = cls(game, network_config)
        rate, rng = (
            _RATE_FACTOR * network_config.learning_rate,
            generator(network_config.seed, Purpose.FITTING, _NUMBER),
        )
        if len(samples["weights"]) and math.isnan(
            agent.network.fit(samples, cross_entropy, steps, rate, rng)
        ):
            warn_of_divergence("policy", "it plays uniformly; all else that was learned is kept")
        return agent

    def batch_probs(self, tensors: Array, masks: Array) -> Array:
        logits = np.where(masks, self.network.predict(tensors).astype(np.float64), -np.inf)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True, initial=-np.inf))
        probs: Array = odds / odds.sum(axis=1, keepdims=True)
        return probs

    def _pack(self) -> Contents:
        return Contents(self._network_config.settings, {}, self.network.pack("policy"))

    @classmethod
    def _unpack(cls, game: Any, contents: Contents) -> Self:
        settings = contents.settings
        agent = cls(
            game, NetworkConfig.checked(game, settings["hidden"], settings["learning_rate"], "cpu", 0)
        )
        agent.network.unpack("policy", contents)
        return agent
