"""A network that goes on training from one iteration to the next, with the state of its optimiser.

Training gives a new network and leaves the old one as it was. So an iteration that diverges, or runs out of
time, is undone by not keeping its result.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from agents.core.learner import StopLearning
from agents.core.storage import checked_array
from agents.neural import soap
from agents.neural.agent import NetworkAgent
from agents.neural.config import NetworkConfig, warn_of_divergence
from agents.neural.network import full_precision
from regret_envs.errors import check_int
from regret_envs.game import Game
from regret_envs.util.jit import Array

#: The inputs; a function of the outputs and some columns that gives the loss; and those columns.
Minibatch: TypeAlias = tuple[Array, Callable[..., Tensor], tuple[Array, ...]]

_ROWS_AT_ONCE = 16_384


@dataclass(frozen=True, eq=False)
class Trainable:
    """A perceptron like `Network`. A layer is one matrix, whose last column holds the biases."""

    #: What a warning calls it.
    name: str
    layers: Sequence[Tensor]
    moments: Sequence[soap.Moments]
    steps: int = 0

    @classmethod
    def fresh(cls, name: str, config: NetworkConfig, *counters: int) -> Trainable:
        """A network whose outputs are all zero. Its other weights depend on the seed and the counters."""
        parts = list(config.make(*counters).pack(name).values())
        layers = [
            torch.from_numpy(np.column_stack(parts[i : i + 2])).to(config.device)
            for i in range(0, len(parts), 2)
        ]
        return cls(name, layers, [soap.Moments.fresh(layer) for layer in layers])

    @cached_property
    def _parts(self) -> list[Tensor]:
        """Each layer's weights, and then its biases."""
        return [part for layer in self.layers for part in (layer[:, :-1], layer[:, -1])]

    def predict(self, tensors: Array) -> Array:
        """float32[n, outputs]."""
        starts = range(0, max(len(tensors), 1), _ROWS_AT_ONCE)
        batches = (self._tensor(tensors[start : start + _ROWS_AT_ONCE]) for start in starts)
        with full_precision(self.layers[0].device):
            return np.concatenate([_forward(self._parts, batch).cpu().numpy() for batch in batches])

    def log_probs(self, tensors: Array, masks: Array) -> Array:
        """The logarithm of `softmax`, which is minus infinity on illegal actions."""
        logits = np.where(masks, self.predict(tensors).astype(np.float64), -np.inf)
        logits -= logits.max(axis=1, keepdims=True, initial=-np.inf)
        logs: Array = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
        return logs

    def softmax(self, tensors: Array, masks: Array) -> Array:
        """The outputs as a policy over the legal actions."""
        probs: Array = np.exp(self.log_probs(tensors, masks))
        return probs

    def trained(
        self, minibatches: Iterable[Minibatch], rate: float, should_stop: Callable[[], bool]
    ) -> Trainable:
        """The network after one step of the optimiser on each minibatch.

        Raises:
            StopIteration: If `should_stop` says so.
            StopLearning: After a warning, if a number stops being finite.
        """
        network, outcome = self, []
        # A caller may be inside no_grad or inference_mode.
        with torch.inference_mode(False), torch.enable_grad(), full_precision(self.layers[0].device):
            for tensors, loss_of, columns in minibatches:
                if should_stop():
                    raise StopIteration
                leaves, inputs = (
                    [part.clone().requires_grad_() for part in network._parts],
                    self._tensor(tensors),
                )
                loss = loss_of(_forward(leaves, inputs), *map(self._tensor, columns))
                network = network._stepped(torch.autograd.grad(loss, leaves), rate)
                outcome.append(loss.detach())
        if not outcome:
            return self
        outcome += [_forward(network._parts, inputs).square().sum()]
        outcome += [part.sum() for part in (*network.layers, *(own.square for own in network.moments))]
        if not math.isfinite(torch.stack(outcome).sum()):
            warn_of_divergence(self.name, "learning stopped, and the agent keeps its last good policy")
            raise StopLearning
        return network

    def _stepped(self, gradients: tuple[Tensor, ...], rate: float) -> Trainable:
        layers, moments = [], []
        for i, (layer, old) in enumerate(zip(self.layers, self.moments, strict=True)):
            change, new = soap.direction(
                torch.column_stack(gradients[2 * i : 2 * i + 2]), old, self.steps + 1
            )
            layers.append(layer - rate * change)
            moments.append(new)
        return Trainable(self.name, layers, moments, self.steps + 1)

    def as_agent(
        self, game: Game, config: NetworkConfig, kind: type[NetworkAgent] = NetworkAgent
    ) -> NetworkAgent:
        """A fixed agent with these weights."""
        agent = kind(game, config)
        agent.load_state_dict({f"policy.{i}": part.cpu().numpy() for i, part in enumerate(self._parts)})
        return agent

    def state_dict(self) -> dict[str, Any]:
        layers = [
            {name: part.cpu().numpy().copy() for name, part in ({"weights": layer} | own._asdict()).items()}
            for layer, own in zip(self.layers, self.moments, strict=True)
        ]
        return {"layers": layers, "steps": self.steps}

    def restored(self, state: Mapping[str, Any]) -> Trainable:
        """The network of this shape whose `state_dict` is given."""

        def read(saved: Mapping[str, Any], name: str, like: Tensor) -> Tensor:
            return self._tensor(checked_array(saved, name, np.float32, *like.shape))

        layers, moments = [], []
        for saved, layer, own in zip(state["layers"], self.layers, self.moments, strict=True):
            layers.append(read(saved, "weights", layer))
            moments.append(soap.Moments(*(read(saved, *part) for part in own._asdict().items())))
        return Trainable(self.name, layers, moments, check_int("steps", state["steps"], 0))

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(np.require(array, np.float32, "W")).to(self.layers[0].device)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_parts"}


def _forward(parts: Sequence[Tensor], outputs: Tensor) -> Tensor:
    for i in range(0, len(parts), 2):
        outputs = functional.linear(outputs.relu_() if i else outputs, parts[i], parts[i + 1])
    return outputs


def weighted_squared_error(outputs: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """The mean squared error, with a weight for each output."""
    return ((outputs - targets).square() * weights).sum() / weights.sum()


def masked_log_softmax(outputs: Tensor, masks: Tensor) -> Tensor:
    """Log probabilities, which on illegal actions are finite and very low."""
    return outputs.masked_fill(masks == 0, -1e9).log_softmax(dim=1)


def imitation_loss(outputs: Tensor, counts: Tensor, masks: Tensor) -> Tensor:
    """Cross-entropy with how often each action was played. Frequent information sets are weighted down."""
    counts = counts * counts.sum(dim=1, keepdim=True).rsqrt()
    return -(counts * masked_log_softmax(outputs, masks)).sum() / counts.sum()
