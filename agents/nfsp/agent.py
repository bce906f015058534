"""Neural fictitious self-play (Heinrich and Silver 2016).

It departs from the paper in ways that suit batches. The seats share their two networks, since an observation
says whose it is. SOAP replaces plain gradient descent. The average network imitates the greedy action, and
not the exploring one that was played in its place.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from agents.core.agent import Agent
from agents.core.learner import Learner, locked, within_learn
from agents.core.streams import Purpose, generator
from agents.neural.agent import NetworkAgent
from agents.neural.config import NetworkConfig, warn_if_featureless
from agents.neural.episodes import (
    MINIBATCH,
    SMALL_HIDDEN,
    Episodes,
    checked_batch_size,
    distinct,
    play_episodes,
)
from agents.neural.network import Minibatch, imitation_loss
from agents.neural.q_learning import epsilon_greedy, greedy, q_learning
from agents.neural.reservoir import Reservoir
from agents.neural.rewards import payoff_scale
from agents.neural.soap import Trainable
from regret_envs.errors import check_bool, check_int, check_real
from regret_envs.loading.spec import GameLike
from regret_envs.policy import plays_like
from regret_envs.util.jit import Array

_AVERAGE, _RESPONSE = 0, 1

#: The replay buffer drops its oldest batches early if it would take more than this.
_MAX_REPLAY_BYTES = 1 << 30


class NFSPAgent(Learner):
    """Neural fictitious self-play (Heinrich and Silver 2016).

    A Q-network learns a best response from a replay buffer. A policy network learns the average of all those
    responses from a reservoir, and is what the agent plays. An iteration plays one batch of episodes, and
    then trains both networks.

    Args:
        game: The game, or its spec.
        anticipatory: The share of episodes in which a seat plays its best response, and not its average.
        epsilon: The share of a best response's moves that are uniform, to explore.
        batch_size: The episodes in an iteration. By default 2,048, or fewer if they are large.
        steps: The gradient steps that each network takes in an iteration, on up to 512 information sets.
        replay_size: The latest moves that the Q-network learns from. They take at most 1 GiB.
        buffer_size: The samples in the reservoir, which takes at most 1 GiB.
        linear: Weight each response by its iteration, so that the poor early ones fade. False gives the
            paper's plain average.
        anneal: After t iterations, epsilon and the learning rate are divided by the square root of
            1 + t / anneal. None keeps them constant.
        hidden: The widths of the networks' hidden layers.
        learning_rate: The optimiser's rate at the start, for both networks.
        device: Where torch keeps the networks.
        seed: Fixes every draw and the first weights.

    Example:
        >>> import agents, evaluation
        >>> evaluation.exploitability("kuhn", agents.NFSPAgent("kuhn").learn(100)) < 0.15
        True
    """

    def __init__(
        self,
        game: GameLike,
        *,
        anticipatory: float = 0.25,
        epsilon: float = 0.1,
        batch_size: int | None = None,
        steps: int = 2,
        replay_size: int = 20_000,
        buffer_size: int = 1_000_000,
        linear: bool = True,
        anneal: float | None = 100,
        hidden: Sequence[int] = SMALL_HIDDEN,
        learning_rate: float = 0.004,
        device: str = "cpu",
        seed: int = 0,
    ) -> None:
        super().__init__(game)
        self._anticipatory = check_real("anticipatory", anticipatory, 0, 1, above=True)
        self._epsilon = check_real("epsilon", epsilon, 0, 1)
        self._batch_size = checked_batch_size(self.game, batch_size)
        self._steps = check_int("steps", steps, 1, 10_000)
        self._replay_size = check_int("replay_size", replay_size, 1)
        self._linear = check_bool("linear", linear)
        self._anneal = math.inf if anneal is None else check_real("anneal", anneal, 0, above=True)
        seed = check_int("seed", seed, 0, 2**63 - 1)
        self._config = NetworkConfig.checked(self.game, hidden, learning_rate, device, seed)
        self._reservoir = Reservoir(self.game, check_int("buffer_size", buffer_size, 1), seed, 0)
        warn_if_featureless(self.game)
        self._average = Trainable.fresh("policy", self._config, 0)
        self._response = Trainable.fresh("action-value", self._config, 1)
        self._replay: list[Episodes] = []

    @locked
    def batch_probs(self, tensors: Array, masks: Array) -> Array:
        return self._average.network.softmax(tensors, masks)

    @locked
    def freeze(self) -> Agent:
        own = plays_like(self, NFSPAgent)
        return NetworkAgent(self.game, self._config, self._average.network) if own else super().freeze()

    @within_learn
    def step(self) -> int:
        share = 1 / math.sqrt(1 + self.iterations / self._anneal)
        game, stop, rate = self.game, self.should_stop, share * self._config.learning_rate
        rng = generator(self._config.seed, Purpose.SELECTION, self.iterations)
        responds = rng.random((self._batch_size, game.num_players)) < self._anticipatory
        behaviours = [
            self._average.network.softmax,
            epsilon_greedy(self._response.network, share * self._epsilon),
        ]
        batch, movers, _, nodes = play_episodes(
            game, behaviours, np.where(responds, _RESPONSE, _AVERAGE), rng, stop
        )
        replay = self._latest([*self._replay, batch])
        drawn = [replay[place] for place in rng.integers(len(replay), size=self._steps)]
        response = q_learning(self._response, drawn, payoff_scale(game), rate, rng, stop)
        average = self._average.trained(self._imitations(rng), rate, stop)

        # Nothing has changed until here, so an iteration that was given up leaves no trace.
        visits = np.bincount(batch.infosets[movers == _RESPONSE], minlength=len(batch.masks))
        tensors, masks = batch.tensors[visits > 0], batch.masks[visits > 0]
        targets = greedy(self._response.network.predict(tensors), masks)
        weights = visits[visits > 0] * (self.iterations + 1 if self._linear else 1)
        self._reservoir.offer({"tensors": tensors, "masks": masks, "targets": targets, "weights": weights})
        self._replay, self._response, self._average = replay, response, average
        return nodes

    def _latest(self, batches: list[Episodes]) -> list[Episodes]:
        """The newest batches that fit the replay buffer, and at least one."""
        moves = np.cumsum([max(1, len(batch.actions)) for batch in reversed(batches)])
        sizes = np.cumsum([sum(column.nbytes for column in batch) for batch in reversed(batches)])
        fitting = int(np.count_nonzero((moves <= self._replay_size) & (sizes <= _MAX_REPLAY_BYTES)))
        return batches[-max(1, fitting) :]

    def _imitations(self, rng: np.random.Generator) -> Iterator[Minibatch]:
        """Samples of the reservoir, with the rows of each information set added up."""
        columns, size = self._reservoir.columns, len(self._reservoir)
        for _ in range(self._steps if size else 0):
            rows = rng.integers(size, size=4 * MINIBATCH)
            tensors, masks = columns["tensors"].take(rows, axis=0), columns["masks"].take(rows, axis=0)
            firsts, places = distinct(tensors, masks)
            counts = np.zeros((len(firsts), masks.shape[1]), np.float32)
            actions = columns["targets"].take(rows, axis=0).argmax(axis=1)
            np.add.at(counts, (places, actions), columns["weights"][rows])
            firsts = firsts[:MINIBATCH]
            yield tensors[firsts], imitation_loss, (counts[:MINIBATCH], masks[firsts])

    def state_dict(self) -> dict[str, Any]:
        return self._reservoir.pack("reservoir") | {
            "average": self._average.state_dict(),
            "response": self._response.state_dict(),
            "replay": [batch._asdict() for batch in self._replay],
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._reservoir.unpack("reservoir", state)
        self._average = self._average.restored(state["average"])
        self._response = self._response.restored(state["response"])
        self._replay = [Episodes.checked(self.game, batch) for batch in state["replay"]]
