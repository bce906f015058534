"""The policy network: the table's average strategy, carried over to sets that the table lacks."""

from __future__ import annotations

import numpy as np

from agents.neural.agent import NetworkAgent
from agents.neural.blueprint import Blueprint
from agents.neural.reservoir import Reservoir
from agents.sampling.table import SetTable
from agents.storage import Contents
from regret_envs.game import Game
from regret_envs.jit import Array

_KEPT_SETS = 500_000


class PolicyNetwork:
    """Fitted from scratch on first use, so that it depends only on the table and the seed.

    `sets` is a sample of the sets that have an average strategy, with their tensors.
    """

    def __init__(self, game: Game, blueprint: Blueprint, steps: int) -> None:
        self._game, self._blueprint, self._steps = game, blueprint, steps
        self._agent: NetworkAgent | None = None
        self.sets = Reservoir(game, _KEPT_SETS, blueprint.seed, 1, keyed=True)

    def outdate(self) -> None:
        self._agent = None

    def agent(self, table: SetTable) -> NetworkAgent:
        if self._agent is None:
            known = self.sets.columns
            rows, targets = table.find(known["keys"]), np.zeros(known["masks"].shape, np.float32)
            targets[known["masks"] != 0] = table.strategy(rows)
            # A set that play has since left holds an early strategy, and counts for little.
            samples = known | {"targets": targets, "weights": table["averaged_at"][rows].astype(np.float32)}
            self._agent = NetworkAgent.fitted(self._game, self._blueprint, samples, self._steps)
        return self._agent

    def pack(self, table: SetTable) -> dict[str, Array]:
        return self.sets.pack("policy.sets") | self.agent(table).network.pack("policy")

    def unpack(self, contents: Contents) -> None:
        self.sets.unpack("policy.sets", contents)
        self._agent = NetworkAgent._unpack(self._game, contents)
