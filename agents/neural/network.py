"""A multi-layer perceptron from a tensor to one number for each action, and the two ways to fit it.

Its weights come from our own generators, so torch's global one is neither used nor changed.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext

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

#: (outputs, targets, masks) -> one loss for each row
Loss = Callable[[Tensor, Tensor, Tensor], Tensor]

#: Gives the tensors, targets and masks of some rows of the samples to which a network is fitted.
Fetch = Callable[[Array], Sequence[Array]]


def squared_error(outputs: Tensor, targets: Tensor, masks: Tensor) -> Tensor:
    return ((outputs - targets).square() * masks).sum(dim=1)


def cross_entropy(outputs: Tensor, targets: Tensor, masks: Tensor) -> Tensor:
    return -(targets * outputs.masked_fill(masks == 0, -1e9).log_softmax(dim=1)).sum(dim=1)


def check_device(device: object) -> torch.device:
    try:
        return torch.ones(1, device=device).cpu().to(device).device  # type: ignore[call-overload,no-any-return]
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"torch cannot use the device {device!r} ({reason}). Use device='cpu'.") from error


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Turn off a caller's `torch.autocast`, so that what an agent learns and plays does not depend on it."""
    casting = torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type)
    with torch.autocast(device.type, enabled=False) if casting else nullcontext():
        yield


class Network:
    def __init__(
        self, sizes: Sequence[int], rng: np.random.Generator, device: str, cards: CardInputs | None = None
    ) -> None:
        """`sizes` are those of the input, each hidden layer and the output, which starts as zeros."""
        self._device = check_device(device)
        self._cards = cards and (self._tensor(cards.matrix), cards.ranks)
        arrays = []
        for inputs, outputs in itertools.pairwise(sizes):
            arrays += [
                rng.uniform(-1, 1, shape) / math.sqrt(inputs) for shape in ((outputs, inputs), outputs)
            ]
        arrays[-2][:] = arrays[-1][:] = 0
        self._weights = [self._tensor(array) for array in arrays]

    def predict(self, tensors: Array) -> Array:
        """float32[n, outputs]."""
        starts = range(0, max(len(tensors), 1), _ROWS_AT_ONCE)
        with full_precision(self._device):
            parts = [
                _forward(self._weights, self._inputs(self._tensor(tensors[i : i + _ROWS_AT_ONCE])))
                for i in starts
            ]
        return (parts[0] if len(parts) == 1 else torch.cat(parts)).cpu().numpy()

    def fit(
        self,
        samples: Mapping[str, Array],
        loss_of: Loss,
        steps: int,
        rate: float,
        rng: np.random.Generator,
        batch: int = 512,
        should_stop: Callable[[], bool] = lambda: False,
        fetch: Fetch | None = None,
    ) -> float:
        """Adam, with a rate that falls along a cosine, on `tensors`, `targets`, `masks` and `weights`.

        Returns the last loss. If that or any weight is not finite it returns NaN, and nothing has changed.
        If `should_stop` says so, this raises `StopIteration`, and nothing has changed either.
        With `fetch`, which makes the other three for some rows, `samples` needs only the weights.
        """
        weights, size = samples["weights"] / samples["weights"].mean(), len(samples["weights"])
        fetch = fetch or (lambda rows: [samples[name].take(rows, axis=0) for name in _FETCHED])
        # A caller may be inside no_grad or inference_mode, since policy networks are fitted on first use.
        with torch.inference_mode(False), torch.enable_grad(), full_precision(self._device):
            trained = [weight.clone().requires_grad_() for weight in self._weights]
            optimiser = _Adam(trained)
            for step in range(steps):
                if should_stop():
                    raise StopIteration
                if step == 0 or size > batch:
                    rows = rng.integers(size, size=batch) if size > batch else np.arange(size)
                    tensors, targets, masks, shares = map(self._tensor, (*fetch(rows), weights[rows]))
                    tensors = self._inputs(tensors)
                loss = (loss_of(_forward(trained, tensors), targets, masks) * shares).mean()
                gradients = torch.autograd.grad(loss, trained)
                optimiser.step(gradients, rate * (1 + math.cos(math.pi * step / steps)) / 2)
            with torch.no_grad():
                outcome = [loss, _forward(trained, tensors), *trained]
        if not all(bool(values.isfinite().all()) for values in outcome):
            return math.nan
        self._weights = [weight.detach() for weight in trained]
        return float(loss.detach())

    def pack(self, name: str) -> dict[str, Array]:
        return {f"{name}.{i}": weight.cpu().numpy() for i, weight in enumerate(self._weights)}

    def unpack(self, name: str, state: StateDict) -> None:
        shapes = [weight.shape for weight in self._weights]
        self._weights = [
            self._tensor(checked_array(state, f"{name}.{i}", np.float32, *s)) for i, s in enumerate(shapes)
        ]

    def _inputs(self, tensors: Tensor) -> Tensor:
        if not self._cards:
            return tensors
        matrix, ranks = self._cards
        counts = tensors @ matrix
        return torch.cat((tensors, counts, counts[:, :ranks] * counts[:, ranks : 2 * ranks]), dim=1)

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(np.require(array, np.float32, "W")).to(self._device)


class _Adam:
    """`torch.optim.Adam` with its defaults. That class imports torch's compiler, which takes 70 MB."""

    def __init__(self, weights: list[Tensor]) -> None:
        self._weights, self._fused = weights, weights[0].device.type in ("cpu", "cuda")
        self._means, self._squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
        device = weights[0].device if self._fused else "cpu"
        self._steps = [torch.zeros((), dtype=torch.float32, device=device) for _ in weights]

    def step(self, gradients: Sequence[Tensor], rate: float) -> None:
        with torch.no_grad():
            adam(
                self._weights,
                list(gradients),
                self._means,
                self._squares,
                [],
                self._steps,
                fused=self._fused,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=rate,
                weight_decay=0.0,
                eps=1e-8,
                maximize=False,
            )


def _forward(weights: Sequence[Tensor], layer: Tensor) -> Tensor:
    for i in range(0, len(weights) - 2, 2):
        layer = functional.linear(layer, weights[i], weights[i + 1]).relu_()
    return functional.linear(layer, weights[-2], weights[-1])
