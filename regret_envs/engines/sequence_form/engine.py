"""The exact engine of any game whose tree can be compiled."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from regret_envs.engines.interface import ExactEngine
from regret_envs.engines.lines import decisions_after
from regret_envs.engines.sequence_form.inspection import SequenceInspection
from regret_envs.engines.sequence_form.size import WALKED_NODES
from regret_envs.engines.sequence_form.tree import Tree
from regret_envs.policy import Policy
from regret_envs.util.jit import Array


class SequenceEngine(Tree, ExactEngine):
    """A compiled tree, asked about agents."""

    name = "sequence_form"

    def returns_of(self, players: Sequence[Policy]) -> Array:
        return self.expected_returns(self.profile(players))

    def values_of(self, players: Sequence[Policy]) -> tuple[Array, Array]:
        return self.values(self.profile(players))

    def nash_conv_of(self, players: Sequence[Policy]) -> float:
        return self.nash_conv(self.profile(players))

    def best_response_to(self, players: Sequence[Policy | None], seat: int) -> tuple[float, Array]:
        return self.best_response(self.profile(players), seat)

    def small_tree(self) -> Tree | None:
        return self if self.num_nodes <= WALKED_NODES else None

    def inspect(
        self,
        players: Sequence[Policy],
        line: str | Sequence[str] | None = None,
        near: Array | str | None = None,
    ) -> SequenceInspection:
        only = None if line is None else self.infosets_at(decisions_after(self.game, line))
        if only is None and isinstance(near, np.ndarray) and self.lines:
            only = self.infosets_at(near[None])
        return SequenceInspection(self, players, only)
