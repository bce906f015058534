"""Deep CFR (Brown et al. 2019): external sampling, with networks in place of the tables."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from agents.core.learner import Learner
from agents.core.storage import Contents
from agents.neural.agent import NetworkAgent
from agents.neural.config import (
    HIDDEN,
    LEARNING_RATE,
    NetworkConfig,
    payoff_scale,
    positive_part,
    warn_if_featureless,
    warn_of_divergence,
)
from agents.neural.network import squared_error
from agents.neural.reservoir import Reservoir
from agents.sampling.limits import check_traversal
from agents.sampling.steps import SamplingScheme
from agents.sampling.streams import Purpose, generator, traversal_streams
from agents.sampling.table import proportional
from agents.sampling.traversal import NewInfosets, Traversal
from regret_envs.errors import check_bool, check_int
from regret_envs.loading.spec import GameLike
from regret_envs.util.jit import Array

#: Sampling about this many nodes takes a little less time than the default fit does.
_PASS_NODES = 100_000


class DeepCFRAgent(Learner):
    """Plays a network that is fitted to the average strategy, when it is first needed after `learn`.

    In an iteration each seat makes `batch_size` traversals, and fits its advantage network for `steps` steps.
    The network goes on from its last weights unless `from_scratch`, which is the paper's way and needs more
    steps. `buffer_size` is the number of samples in each reservoir.
    """

    _kind = "deep_cfr"

    def __init__(
        self,
        game: GameLike,
        *,
        batch_size: int | None = None,
        steps: int = 100,
        policy_steps: int = 2000,
        from_scratch: bool = False,
        buffer_size: int = 1_000_000,
        hidden: Sequence[int] = HIDDEN,
        learning_rate: float = LEARNING_RATE,
        device: str = "cpu",
        seed: int = 0,
    ) -> None:
        super().__init__(game)
        game = self.game
        self._seed = check_int("seed", seed, 0, 2**63 - 1)
        roots = int(np.clip(_PASS_NODES // check_traversal(game, "Deep CFR", networks=True), 1, 4096))
        self._roots = roots if batch_size is None else check_int("batch_size", batch_size, 1, 1_000_000)
        self._steps, self._policy_steps = (
            check_int("steps", steps, 1),
            check_int("policy_steps", policy_steps, 1),
        )
        self._from_scratch = check_bool("from_scratch", from_scratch)
        buffer_size = check_int("buffer_size", buffer_size, 1)
        self._network_config = NetworkConfig.checked(game, hidden, learning_rate, device, self._seed)
        self._settings = self._network_config.settings | {
            "batch_size": self._roots,
            "buffer_size": buffer_size,
        }
        self._settings |= {"steps": self._steps, "policy_steps": self._policy_steps}
        self._settings |= {"from_scratch": self._from_scratch, "seed": self._seed}
        warn_if_featureless(game)
        seats = game.num_players
        self._networks = [self._network_config.make(seat) for seat in range(seats)]
        *self._advantages, self._strategies = (
            Reservoir(game, buffer_size, self._seed, i) for i in range(seats + 1)
        )
        self._policy: NetworkAgent | None = None

    def network_policy(self) -> NetworkAgent:
        """What the agent plays, as an agent of its own, which saves to a small file."""
        if self._policy is None:
            self._policy = NetworkAgent.fitted(
                self.game, self._network_config, self._strategies.columns, self._policy_steps
            )
        return self._policy

    def freeze(self) -> NetworkAgent:
        return self.network_policy()

    def batch_probs(self, tensors: Array, masks: Array) -> Array:
        return self.network_policy().batch_probs(tensors, masks)

    def _measuring_cost(self) -> int:
        return self._policy_steps // (self._steps * self.game.num_players)

    def _iterate(self, count: int) -> None:
        self._policy, losses = None, []
        for seat in range(self.game.num_players):
            streams = traversal_streams(self._seed, self.iterations, seat, self.game.num_players)
            self._remember(
                Traversal(
                    self.game,
                    seat,
                    self._roots,
                    self._plan,
                    SamplingScheme(),
                    streams,
                    keep_observations=True,
                )
            )
            if len(self._advantages[seat]):
                losses.append(self._fit(seat))
        self.iterations += 1
        if any(map(math.isnan, losses)):
            warn_of_divergence("advantage", "learning stopped, and it keeps its last finite weights")
            raise StopIteration

    def _plan(self, new: NewInfosets) -> None:
        advantages = np.empty(new.masks.shape, np.float32)
        for seat in np.unique(new.seats):
            rows = np.flatnonzero(new.seats == seat)
            advantages[rows] = self._networks[seat].predict(new.tensors[rows])
        new.moves["explore"] = 1
        # An untrained network predicts zeros, and the first iteration should play uniformly.
        untrained = np.array([not len(memory) for memory in self._advantages])[new.seats].repeat(new.counts)
        new.moves["strategy"] = proportional(
            np.where(untrained, 1, positive_part(advantages, new.masks)), new.counts
        )

    def _remember(self, found: Traversal) -> None:
        """A set's visits in one pass become one sample: their mean, weighted by their number."""
        sets, own = found.sets, found.sets["seat"] == found.seat
        advantages = found.regrets() / (sets["weight"] * payoff_scale(self.game)).repeat(sets["count"])
        others = ~own if self.game.num_players > 1 else own
        for memory, chosen, targets in (
            (self._advantages[found.seat], own, advantages),
            (self._strategies, others, found.moves["strategy"]),
        ):
            memory.offer(
                found.samples(chosen, targets) | {"weights": (self.iterations + 1) * sets["weight"][chosen]}
            )
        self.nodes_touched += found.nodes

    def _fit(self, seat: int) -> float:
        network = (
            self._network_config.make(seat, self.iterations) if self._from_scratch else self._networks[seat]
        )
        rng = generator(self._seed, Purpose.FITTING, seat, self.iterations)
        samples = self._advantages[seat].columns
        loss = network.fit(samples, squared_error, self._steps, self._network_config.learning_rate, rng)
        if not math.isnan(loss):
            self._networks[seat] = network
        return loss

    def _pack(self) -> Contents:
        tensors = self._strategies.pack("strategies") | self.network_policy().network.pack("policy")
        for seat, (network, memory) in enumerate(zip(self._networks, self._advantages, strict=True)):
            tensors |= network.pack(f"network{seat}") | memory.pack(f"advantages{seat}")
        return Contents(self._settings, self._counters(), tensors)

    @classmethod
    def _unpack(cls, game: Any, contents: Contents) -> Self:
        agent = cls(game, **contents.settings)
        agent._restore_counters(contents)
        agent._strategies.unpack("strategies", contents)
        agent._policy = NetworkAgent._unpack(game, contents)
        for seat, (network, memory) in enumerate(zip(agent._networks, agent._advantages, strict=True)):
            network.unpack(f"network{seat}", contents)
            memory.unpack(f"advantages{seat}", contents)
        return agent
