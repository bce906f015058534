"""How a learner's networks are made. This checks the options at once, and imports torch only on first use."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from agents.core.streams import Purpose, generator
from agents.neural.cards import CardInputs, card_inputs
from regret_envs.errors import InputTypeError, check_bool, check_int, check_real
from regret_envs.game import Game
from regret_envs.util.jit import Array

if TYPE_CHECKING:
    from agents.neural.network import Network

HIDDEN, LEARNING_RATE = (128, 128), 0.003


class NetworkConfig(NamedTuple):
    sizes: tuple[int, ...]
    learning_rate: float
    device: str
    seed: int
    cards: CardInputs | None = None

    @classmethod
    def checked(
        cls,
        game: Game,
        hidden: Sequence[int],
        learning_rate: float,
        device: str,
        seed: int,
        card_features: bool | None = False,
    ) -> NetworkConfig:
        if not isinstance(hidden, list | tuple) or len(hidden) > 16:
            raise InputTypeError(
                f"hidden must give the widths of up to 16 layers, as in (128, 128), not {hidden!r}."
            )
        widths = [check_int("Each of hidden", width, 1, 8192) for width in hidden]
        if device != "cpu":
            from agents.neural.network import check_device

            device = str(check_device(device))
        rate = check_real("learning_rate", learning_rate, 0, above=True)
        card_features = "hole" in game.observation_layout if card_features is None else card_features
        cards = card_inputs(game) if check_bool("card_features", card_features) else None
        inputs = game.observation_size + (cards.size if cards else 0)
        return cls((inputs, *widths, game.num_actions), rate, device, seed, cards)

    @property
    def settings(self) -> dict[str, object]:
        """What a file keeps. The device is not part of it, so that the file opens on any machine."""
        return {
            "hidden": self.sizes[1:-1],
            "learning_rate": self.learning_rate,
            "card_features": self.cards is not None,
        }

    def make(self, *counters: int) -> Network:
        """A fresh network, whose weights depend on the seed and the counters."""
        from agents.neural.network import Network

        return Network(self.sizes, generator(self.seed, Purpose.WEIGHTS, *counters), self.device, self.cards)


def positive_part(advantages: Array, masks: Array) -> Array:
    """For each legal move, its positive advantage. Where none is positive, the highest counts as 1."""
    legal = masks != 0
    weights = np.where(legal, advantages, -np.inf)
    best = weights.argmax(axis=1)
    stuck = np.flatnonzero(weights[np.arange(len(best)), best] <= 0)
    weights[stuck, best[stuck]] = 1
    moves: Array = np.maximum(weights[legal], 0)
    return moves


def warn_if_featureless(game: Game) -> None:
    if not game.has_features:
        warnings.warn(
            f"The observations of {game} are hashes of text, so a network cannot generalise from one "
            "information set to another. Give the game a tensor, or use a table.",
            stacklevel=3,
        )


def warn_of_divergence(which: str, then: str) -> None:
    warnings.warn(
        f"The {which} network's loss stopped being finite, so {then}. Lower learning_rate.",
        RuntimeWarning,
        stacklevel=2,
    )
