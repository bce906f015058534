"""SOAP (Vyas et al. 2024) without momentum: Adam's scaling, along the main axes of a layer's gradients.

Plain Adam moves what all information sets share much faster than what tells them apart. In self-play the
shared part then jitters while the rare information sets are still unlearned. Momentum is left out because it
makes opposing seats circle round an equilibrium.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from agents.core.learner import StopLearning
from agents.core.storage import checked_array
from agents.neural.config import NetworkConfig, warn_of_divergence
from agents.neural.network import Minibatch, Network
from regret_envs.errors import check_int

_DECAY = 0.99
#: The axes are found anew after this many steps.
_REFRESH = 20
#: A side of a layer that is wider than this keeps its own axes, since finding others would be too slow.
_WIDEST = 256


class Moments(NamedTuple):
    """The optimiser's state for one layer. Its tensors are never changed in place."""

    #: The mean square of the gradient, along the axes.
    square: Tensor
    #: The gradient's second moments over the layer's outputs and over its inputs. Empty for a wide side.
    left: Tensor
    right: Tensor
    #: Their eigenvectors.
    left_axes: Tensor
    right_axes: Tensor

    @classmethod
    def fresh(cls, layer: Tensor) -> Moments:
        sizes = [size if size <= _WIDEST else 0 for size in layer.shape]
        axes = [torch.eye(size, dtype=layer.dtype, device=layer.device) for size in sizes]
        return cls(torch.zeros_like(layer), *(0 * side for side in axes), *axes)


class Trainable(NamedTuple):
    """A network that goes on training from one iteration to the next, with its optimiser's state."""

    #: What a warning calls it.
    name: str
    network: Network
    moments: Sequence[Moments]
    steps: int = 0

    @classmethod
    def fresh(cls, name: str, config: NetworkConfig, *counters: int) -> Trainable:
        """A network whose weights depend on the seed and the counters, and which has taken no step."""
        network = config.make(*counters)
        return cls(name, network, [Moments.fresh(layer) for layer in _layers(network.weights)])

    def trained(
        self, minibatches: Iterable[Minibatch], rate: float, should_stop: Callable[[], bool]
    ) -> Trainable:
        """The same after one step on each minibatch. This one stays as it was.

        Raises:
            StopIteration: If `should_stop` says so.
            StopLearning: After a warning, if a number stops being finite.
        """
        moments, steps = list(self.moments), self.steps

        def step(weights: list[Tensor], gradients: Sequence[Tensor]) -> None:
            nonlocal steps
            steps += 1
            for i, gradient in enumerate(_layers(gradients)):
                change, moments[i] = _direction(gradient, moments[i], steps)
                change *= rate
                weights[2 * i] -= change[:, :-1]
                weights[2 * i + 1] -= change[:, -1]

        network = self.network.trained(minibatches, lambda weights: partial(step, weights), should_stop)
        if network is None or not torch.stack([own.square.sum() for own in moments]).sum().isfinite():
            warn_of_divergence(self.name, "learning stopped, and the agent keeps its last good policy")
            raise StopLearning
        return Trainable(self.name, network, moments, steps)

    def state_dict(self) -> dict[str, Any]:
        layers = [
            {name: part.cpu().numpy().copy() for name, part in ({"weights": layer} | own._asdict()).items()}
            for layer, own in zip(_layers(self.network.weights), self.moments, strict=True)
        ]
        return {"layers": layers, "steps": self.steps}

    def restored(self, state: Mapping[str, Any]) -> Trainable:
        """The one of this shape whose `state_dict` is given."""

        def read(saved: Mapping[str, Any], name: str, like: Tensor) -> Tensor:
            return self.network.tensor(checked_array(saved, name, np.float32, *like.shape))

        weights, moments = [], []
        for saved, own in zip(state["layers"], self.moments, strict=True):
            layer = read(saved, "weights", own.square)
            weights += [layer[:, :-1].contiguous(), layer[:, -1].contiguous()]
            moments.append(Moments(*(read(saved, *part) for part in own._asdict().items())))
        steps = check_int("steps", state["steps"], 0)
        return Trainable(self.name, self.network.with_weights(weights), moments, steps)


def _layers(parts: Sequence[Tensor]) -> list[Tensor]:
    """Each layer as the optimiser and a file have it: one matrix, whose last column is for the biases."""
    return [torch.column_stack(tuple(parts[i : i + 2])) for i in range(0, len(parts), 2)]


def _direction(gradient: Tensor, moments: Moments, step: int) -> tuple[Tensor, Moments]:
    """What to subtract from a layer at a learning rate of 1, and the new state. Steps count from 1."""
    square, left, right, *axes = moments
    if len(left):
        left = torch.addmm(left, gradient, gradient.T, beta=_DECAY)
    if len(right):
        right = torch.addmm(right, gradient.T, gradient, beta=_DECAY)
    if step % _REFRESH == 0 or step <= 2:
        # Moments that decay for ever become subnormal, which processors are very slow with.
        square, left, right = (torch.nn.functional.hardshrink(part, 1e-25) for part in (square, left, right))
        axes = [_principal_axes(side, old) for side, old in zip((left, right), axes, strict=True)]
    turned = _turn(gradient, axes)
    square = torch.lerp(square, turned.square(), 1 - _DECAY)
    scaled = turned * (square / (1 - _DECAY**step) + 1e-14).rsqrt()
    return _turn(scaled, [side.T for side in axes]), Moments(square, left, right, *axes)


def _principal_axes(moment: Tensor, old: Tensor) -> Tensor:
    if not (moment.any() and moment.isfinite().all()):
        return old
    # On the CPU, since not every device has doubles, and singles may fail to converge.
    axes: Tensor = torch.linalg.eigh(moment.cpu().double()).eigenvectors
    return axes.to(old).contiguous()


def _turn(matrix: Tensor, axes: Sequence[Tensor]) -> Tensor:
    left, right = axes
    matrix = left.T @ matrix if len(left) else matrix
    return matrix @ right if len(right) else matrix
