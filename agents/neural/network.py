"""The one perceptron of all our learners, from a tensor to a number for each action, and its training loop.

Its weights come from our own generators, so torch's global one is neither used nor changed.
"""

from __future__ import annotations

import copy
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.adam import adam

from agents.core.storage import StateDict, checked_array
from agents.neural.cards import CardInputs
from regret_envs.errors import InputError
from regret_envs.util.jit import Array

_ROWS_AT_ONCE = 16_384

_FETCHED = ("tensors", "targets", "masks")

_ADAM_DEFAULTS: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0}
_ADAM_DEFAULTS |= {"amsgrad": False, "maximize": False}

#: The inputs; a function of the outputs and some columns that gives the loss; and those columns.
Minibatch: TypeAlias = tuple[Array | Tensor, Callable[..., Tensor], tuple[Array | Tensor, ...]]

#: Given the weights, it returns a function that moves them in place, by one step along some gradients.
Optimiser: TypeAlias = Callable[[list[Tensor]], Callable[[Sequence[Tensor]], None]]

#: Gives the tensors, targets and masks of some rows of the samples to which a network is fitted.
Fetch: TypeAlias = Callable[[Array], Sequence[Array]]


def check_device(device: object) -> torch.device:
    try:
        return torch.ones(1, device=device).cpu().to(device).device  # type: ignore[call-overload,no-any-return]
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"torch cannot use the device {device!r} ({reason}). Use device='cpu'.") from error


@contextmanager
def _full_precision(device: torch.device) -> Iterator[None]:
    """Turn off a caller's `torch.autocast`, so that what an agent learns and plays does not depend on it."""
    casting = torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type)
    with torch.autocast(device.type, enabled=False) if casting else nullcontext():
        yield


class Network:
    """A multi-layer perceptron with ReLUs, whose outputs start as zeros.

    Args:
        sizes: The widths of the input, of each hidden layer and of the output.
        rng: Draws the first weights.
        device: Where torch keeps the weights.
        cards: Further inputs to work out from each tensor, which `sizes` counts.
    """

    def __init__(
        self, sizes: Sequence[int], rng: np.random.Generator, device: str, cards: CardInputs | None = None
    ) -> None:
        self._device = check_device(device)
        self._cards = cards and (self.tensor(cards.matrix), cards.ranks)
        arrays = [
            rng.uniform(-1, 1, shape) / math.sqrt(inputs)
            for inputs, outputs in itertools.pairwise(sizes)
            for shape in ((outputs, inputs), outputs)
        ]
        arrays[-2][:] = arrays[-1][:] = 0
        #: Each layer's matrix, and then its biases. They are never changed in place.
        self.weights = [self.tensor(array) for array in arrays]

    def predict(self, tensors: Array) -> Array:
        """float32[n, outputs]."""
        starts = range(0, max(len(tensors), 1), _ROWS_AT_ONCE)
        with _full_precision(self._device):
            parts = [self._forward(tensors[start : start + _ROWS_AT_ONCE]) for start in starts]
        return (parts[0] if len(parts) == 1 else torch.cat(parts)).cpu().numpy()

    def log_probs(self, tensors: Array, masks: Array) -> Array:
        """The logarithm of `softmax`, which is minus infinity on illegal actions."""
        logits = np.where(masks, self.predict(tensors).astype(np.float64), -np.inf)
        logits -= logits.max(axis=1, keepdims=True, initial=-np.inf)
        logs: Array = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
        return logs

    def softmax(self, tensors: Array, masks: Array) -> Array:
        """The outputs as a policy over the legal actions."""
        return np.exp(self.log_probs(tensors, masks))

    def with_weights(self, weights: Iterable[Tensor]) -> Network:
        """A network like this one, with other weights."""
        network = copy.copy(self)
        network.weights = list(weights)
        return network

    def trained(
        self, minibatches: Iterable[Minibatch], optimiser: Optimiser, should_stop: Callable[[], bool]
    ) -> Network | None:
        """The network after a step on each minibatch, or None if a number stops being finite.

        This one stays as it was. So an iteration that diverges, or runs out of time, leaves no trace.

        Raises:
            StopIteration: If `should_stop` says so.
        """
        # A caller may be inside no_grad or inference_mode, since policy networks are fitted on first use.
        with torch.inference_mode(False), torch.enable_grad(), _full_precision(self._device):
            network = self.with_weights(weight.clone().requires_grad_() for weight in self.weights)
            step, loss = optimiser(network.weights), None
            for tensors, loss_of, columns in minibatches:
                if should_stop():
                    raise StopIteration
                loss = loss_of(network._forward(tensors), *map(self.tensor, columns))
                gradients = torch.autograd.grad(loss, network.weights)
                with torch.no_grad():
                    step(gradients)
            if loss is None:
                return self
            network.weights = [weight.detach() for weight in network.weights]
            outcome = [loss.detach(), network._forward(tensors).square(), *network.weights]
        return network if math.isfinite(torch.stack([part.sum() for part in outcome]).sum()) else None

    def fitted(
        self,
        samples: Mapping[str, Array],
        loss_of: Callable[..., Tensor],
        steps: int,
        rate: float,
        rng: np.random.Generator,
        batch: int = 512,
        should_stop: Callable[[], bool] = lambda: False,
        fetch: Fetch | None = None,
    ) -> Network | None:
        """`trained` by Adam, with a rate that falls along a cosine, on rows that are drawn from samples.

        The samples have `tensors`, `targets`, `masks` and `weights`, and `loss_of` takes the last three.
        With `fetch`, which makes the first three for some rows, they need only the weights.
        """
        shares, size = samples["weights"] / samples["weights"].mean(), len(samples["weights"])
        fetch = fetch or (lambda rows: [samples[name].take(rows, axis=0) for name in _FETCHED])

        def minibatch(rows: Array) -> Minibatch:
            tensors, targets, masks = fetch(rows)
            return self.tensor(tensors), loss_of, tuple(map(self.tensor, (targets, masks, shares[rows])))

        optimiser = functools.partial(
            _adam, [rate * (1 + math.cos(math.pi * step / steps)) / 2 for step in range(steps)]
        )
        if size <= batch:
            # It is made within `trained`, where no caller's inference_mode can mark its tensors.
            whole = functools.cache(lambda: minibatch(np.arange(size)))
            return self.trained((whole() for _ in range(steps)), optimiser, should_stop)
        return self.trained(
            (minibatch(rng.integers(size, size=batch)) for _ in range(steps)), optimiser, should_stop
        )

    def pack(self, name: str) -> dict[str, Array]:
        return {f"{name}.{i}": weight.cpu().numpy() for i, weight in enumerate(self.weights)}

    def unpacked(self, name: str, state: StateDict) -> Network:
        """The network of this shape that `pack` put in a state."""
        return self.with_weights(
            self.tensor(checked_array(state, f"{name}.{i}", np.float32, *weight.shape))
            for i, weight in enumerate(self.weights)
        )

    def tensor(self, array: Array | Tensor) -> Tensor:
        """An array as float32 on this network's device."""
        if isinstance(array, Tensor):
            return array
        return torch.from_numpy(np.require(array, np.float32, "W")).to(self._device)

    def _forward(self, tensors: Array | Tensor) -> Tensor:
        layer = self.tensor(tensors)
        if self._cards:
            matrix, ranks = self._cards
            counts = layer @ matrix
            layer = torch.cat((layer, counts, counts[:, :ranks] * counts[:, ranks : 2 * ranks]), dim=1)
        for i in range(0, len(self.weights), 2):
            layer = functional.linear(layer.relu_() if i else layer, *self.weights[i : i + 2])
        return layer


def _adam(rates: Sequence[float], weights: list[Tensor]) -> Callable[[Sequence[Tensor]], None]:
    """An `Optimiser`. It calls torch's function, since torch's class is slower on such small networks."""
    fused, schedule = weights[0].device.type in ("cpu", "cuda"), iter(rates)
    means, squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
    steps = [
        torch.zeros((), dtype=torch.float32, device=weight.device if fused else "cpu") for weight in weights
    ]
    return lambda gradients: adam(
        weights, list(gradients), means, squares, [], steps, fused=fused, lr=next(schedule), **_ADAM_DEFAULTS
    )


def squared_error(outputs: Tensor, targets: Tensor, masks: Tensor, shares: Tensor) -> Tensor:
    """The mean over rows, each with its share, of the squared errors on the legal actions."""
    return (((outputs - targets).square() * masks).sum(dim=1) * shares).mean()


def weighted_squared_error(outputs: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """The mean squared error, with a weight for each output."""
    return ((outputs - targets).square() * weights).sum() / weights.sum()


def masked_log_softmax(outputs: Tensor, masks: Tensor) -> Tensor:
    """Log probabilities, which on illegal actions are finite and very low."""
    return outputs.masked_fill(masks == 0, -1e9).log_softmax(dim=1)


def cross_entropy(outputs: Tensor, targets: Tensor, masks: Tensor, shares: Tensor) -> Tensor:
    """The mean over rows, each with its share, of the cross-entropy with a policy."""
    return (-(targets * masked_log_softmax(outputs, masks)).sum(dim=1) * shares).mean()


def imitation_loss(outputs: Tensor, counts: Tensor, masks: Tensor) -> Tensor:
    """Cross-entropy with how often each action was played. Frequent information sets are weighted down."""
    counts = counts * counts.sum(dim=1, keepdim=True).rsqrt()
    return -(counts * masked_log_softmax(outputs, masks)).sum() / counts.sum()
