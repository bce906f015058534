"""What the samplers that keep a table share: a seed, a memory limit, and how the table is played."""

from __future__ import annotations

import warnings

from agents.core.learner import Learner
from agents.sampling.table import InfosetTable
from regret_envs.errors import check_int
from regret_envs.loading.spec import GameLike
from regret_envs.policy import uniform
from regret_envs.util.jit import Array

DEFAULT_MAX_BYTES = 2 << 30


class TableLearner(Learner):
    _table: InfosetTable

    def __init__(self, game: GameLike, seed: int, max_bytes: int) -> None:
        super().__init__(game)
        self._seed = check_int("seed", seed, 0, 2**63 - 1)
        self.max_bytes = max_bytes

    @property
    def max_bytes(self) -> int:
        """Learning stops once the table is this large. It may be raised at any time."""
        return self._max_bytes

    @max_bytes.setter
    def max_bytes(self, limit: int) -> None:
        self._max_bytes = check_int("max_bytes", limit, 1)

    @property
    def num_infosets(self) -> int:
        """How many information sets the table holds."""
        return len(self._table)

    @property
    def table_bytes(self) -> int:
        return self._table.nbytes

    def _stop_if_full(self) -> None:
        if self._table.nbytes >= self.max_bytes:
            warnings.warn(
                f"Learning stopped after {self.iterations:,} iterations: the table's {len(self._table):,} "
                f"information sets have reached its memory limit of {self.max_bytes:,} bytes. The agent "
                "still plays and saves. To go on, raise max_bytes.",
                RuntimeWarning,
                stacklevel=4,
            )
            raise StopIteration

    def _table_probs(self, rows: Array, masks: Array) -> Array:
        """The table's strategy, and uniform play where the row is -1."""
        probs, known = uniform(masks), rows >= 0
        probs[(masks != 0) & known[:, None]] = self._table.strategy(rows[known])
        return probs
