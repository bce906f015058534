"""Deep CFR (Brown et al. 2019): external sampling, with networks in place of the tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from agents.core.agent import Agent
from agents.core.learner import StopLearning, locked, within_learn
from agents.core.streams import Purpose, generator, traversal_streams
from agents.neural.agent import NetworkAgent
from agents.neural.config import (
    HIDDEN,
    LEARNING_RATE,
    NetworkConfig,
    positive_part,
    warn_if_featureless,
    warn_of_divergence,
)
from agents.neural.network import squared_error
from agents.neural.reservoir import MergingReservoir
from agents.neural.rewards import payoff_scale
from agents.sampling import updates
from agents.sampling.iteration import Iteration
from agents.sampling.limits import check_traversal
from agents.sampling.node_cache import DEFAULT_CACHE_BYTES, CachingLearner, NodeCache
from agents.sampling.records import SamplingScheme
from agents.sampling.table import proportional
from agents.sampling.traversal import NewInfosets, Traversal
from regret_envs.errors import check_bool, check_int
from regret_envs.loading.spec import GameLike
from regret_envs.policy import plays_like
from regret_envs.util.jit import Array

#: About this many nodes are sampled between two fits.
_PASS_NODES = 50_000


class DeepCFRAgent(CachingLearner):
    """Deep CFR: external sampling, with one advantage network for each seat in place of a table.

    It plays a policy network that is fitted to the average strategy. That takes some seconds, when it is
    first needed after `learn`: to play, to measure or to save.

    Args:
        game: The game, or its spec.
        batch_size: Traversals for each seat in an iteration. By default it follows from the game.
        steps: Adam steps, on 512 samples each, that an advantage network takes in an iteration.
        policy_steps: Such steps for the policy network.
        from_scratch: Give the advantage networks new weights in each iteration, as the paper does. They
            then need more `steps`.
        buffer_size: The samples in each reservoir, which takes at most 1 GiB.
        hidden: The widths of the networks' hidden layers.
        learning_rate: The advantage networks' rate. The policy network's is three times this.
        device: Where torch keeps the networks.
        seed: Fixes every draw and the first weights.
        card_features: In a card game, also give the networks counts of ranks and suits, and which ranks
            pair with the board. By default they get these in hold'em.
        cache_bytes: The most memory for nodes that it has met, which spare it the simulator. This changes
            only the speed, and files do not keep it.

    Raises:
        RegretError: If one traversal would be too large, or the game cannot branch.
    """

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
        card_features: bool | None = None,
        cache_bytes: int = DEFAULT_CACHE_BYTES,
    ) -> None:
        super().__init__(game)
        game = self.game
        self._seed = check_int("seed", seed, 0, 2**63 - 1)
        roots = int(np.clip(_PASS_NODES // check_traversal(game, "Deep CFR", networks=True), 1, 4096))
        self._roots = roots if batch_size is None else check_int("batch_size", batch_size, 1, 1_000_000)
        self._steps = check_int("steps", steps, 1)
        self._policy_steps = check_int("policy_steps", policy_steps, 1)
        self._from_scratch = check_bool("from_scratch", from_scratch)
        buffer_size = check_int("buffer_size", buffer_size, 1)
        self._network_config = NetworkConfig.checked(
            game, hidden, learning_rate, device, self._seed, card_features
        )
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
            MergingReservoir(game, buffer_size, self._seed, i) for i in range(seats + 1)
        )
        self._policy: NetworkAgent | None = None
        self._iteration, self._node_cache = Iteration(), NodeCache(game, cache_bytes)
        self.measure_every = max(1, self._policy_steps // (self._steps * seats))

    @locked
    def network_policy(self) -> NetworkAgent:
        """What the agent plays, as an agent of its own.

        Returns:
            A fixed policy, which saves to a small file.
        """
        if self._policy is None:
            self._policy = NetworkAgent.fitted(
                self.game, self._network_config, self._strategies.samples(), self._policy_steps
            )
        return self._policy

    @locked
    def freeze(self) -> Agent:
        return self.network_policy() if plays_like(self, DeepCFRAgent) else super().freeze()

    @locked
    def batch_probs(self, tensors: Array, masks: Array) -> Array:
        return self.network_policy().batch_probs(tensors, masks)

    @within_learn
    def step(self) -> int:
        game, iteration = self.game, self._iteration
        for stage in iteration.stages(3 * game.num_players):
            seat, part = divmod(stage, 3)
            if part == 0 and updates.needs_averaging_pass(game):
                arguments = self._node_cache, seat, 4 * self._roots, self._sample, self._seed, self.iterations
                start = partial(updates.averaging_pass, *arguments, keep=True)
                found = iteration.traverse(start, self.should_stop)
                self._remember_strategies(found, updates.own_visits(found))
            elif part == 1:
                self._remember(iteration.traverse(partial(self._traversal, seat), self.should_stop))
            elif part == 2 and len(self._advantages[seat]) and not self._fit(seat):
                warn_of_divergence("advantage", "learning stopped, and it keeps its last finite weights")
                raise StopLearning
        return iteration.finish()

    def _traversal(self, seat: int) -> Traversal:
        streams = traversal_streams(self._seed, self.iterations, seat, self.game.num_players)
        scheme = SamplingScheme()
        return Traversal(
            self._node_cache, seat, self._roots, self._sample, scheme, streams, keep_observations=True
        )

    def _sample(self, new: NewInfosets) -> None:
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
        """The visits to an information set become one sample: their mean, weighted by their number."""
        sets, own = found.sets, found.sets["seat"] == found.seat
        advantages = found.regrets() / (sets["weight"] * payoff_scale(self.game)).repeat(sets["count"])
        weights = (self.iterations + 1) * sets["weight"][own]
        self._advantages[found.seat].offer(found.samples(own, advantages) | {"weights": weights})
        if not updates.needs_averaging_pass(self.game):
            self._remember_strategies(found, sets["weight"] * (~own if self.game.num_players > 1 else own))

    def _remember_strategies(self, found: Traversal, weights: Array) -> None:
        chosen, self._policy = weights > 0, None
        samples = found.samples(chosen, found.moves["strategy"])
        self._strategies.offer(samples | {"weights": (self.iterations + 1) * weights[chosen]})

    def _fit(self, seat: int) -> bool:
        """Fit a seat's advantage network, and return whether it stayed finite."""
        network = (
            self._network_config.make(seat, self.iterations) if self._from_scratch else self._networks[seat]
        )
        rng = generator(self._seed, Purpose.FITTING, seat, self.iterations)
        samples, rate = self._advantages[seat].samples(), self._network_config.learning_rate
        fitted = network.fitted(samples, squared_error, self._steps, rate, rng, should_stop=self.should_stop)
        self._networks[seat] = fitted or self._networks[seat]
        return fitted is not None

    def saved_options(self) -> dict[str, Any]:
        own = type(self).__init__ is DeepCFRAgent.__init__
        return dict(self._settings) if own else super().saved_options()

    def state_dict(self) -> dict[str, Any]:
        state = self._strategies.pack("strategies") | self.network_policy().state_dict()
        for seat, (network, memory) in enumerate(zip(self._networks, self._advantages, strict=True)):
            state |= network.pack(f"network{seat}") | memory.pack(f"advantages{seat}")
        return state | self._iteration.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._iteration.load_state_dict(state)
        self._strategies.unpack("strategies", state)
        self._policy = NetworkAgent(self.game, self._network_config)
        self._policy.load_state_dict(state)
        for seat, (network, memory) in enumerate(zip(self._networks, self._advantages, strict=True)):
            self._networks[seat] = network.unpacked(f"network{seat}", state)
            memory.unpack(f"advantages{seat}", state)
