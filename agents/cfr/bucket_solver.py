"""CFR on a bucketed game: exact passes over the real deals, with the regrets summed by bucket."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from agents.cfr.bucket_passes import Passes, passes_on
from agents.core.rules import Rule, accumulate, match_regrets, preference, step_at
from agents.core.storage import checked_array
from agents.policies.tabular import TabularAgent
from regret_envs.abstraction.buckets import BucketedGame, CardGame, WithRealCards
from regret_envs.engines.exact import exact_engine
from regret_envs.errors import TooLargeError
from regret_envs.game import cache_of
from regret_envs.util.jit import Array, kernel
from regret_envs.util.keys import observation_keys

_STORED = ("regrets", "preferences", "average")


@kernel
def _update(rule: Rule, t: float, instant: Array, regrets: Array, preferences: Array) -> None:
    step = step_at(rule, t)
    for cell in range(len(instant)):
        regrets[cell] = accumulate(step, regrets[cell], instant[cell])
        preferences[cell] = preference(step, regrets[cell], instant[cell])


class BucketSolver:
    """It keeps the game and not the tree, so that a copy or a pickle holds only the tables."""

    def __init__(self, game: BucketedGame, rule: Rule, engine: str, max_nodes: int | None) -> None:
        self._game, self._rule, self._max_nodes = game, rule, max_nodes
        # A user's labels are known only for the observations of a compiled tree.
        self.engine_name = engine if isinstance(game, CardGame) or engine != "auto" else "sequence_form"
        passes = self._passes
        self.num_nodes = self._max_nodes = passes.num_nodes
        self._tables = {name: np.zeros(len(passes.rows.actions)) for name in _STORED}
        self._average: TabularAgent | None = None

    @property
    def _passes(self) -> Passes:
        game, cache = self._game, cache_of(self._game)
        if self.engine_name not in cache:
            try:
                chosen = exact_engine(game.inner, self.engine_name, self._max_nodes, recall_for="CFR")
            except TooLargeError as error:
                raise TooLargeError(
                    f"CFR walks the real deals of {game}, which are too many. Use MCCFRAgent, which samples "
                    f"them. {error}"
                ) from None
            if (name := chosen.name) not in cache:
                cache[name] = passes_on(chosen, game)
            self.engine_name = name
        found: Passes = cache[self.engine_name]
        return found

    def iterate(self, done: int, count: int) -> None:
        """Run `count` more iterations."""
        passes, tables, self._average = self._passes, self._tables, None
        for t in range(done + 1, done + count + 1):
            tables["average"] *= ((t - 1) / t) ** self._rule.gamma
            for seat in range(self._game.num_players):
                instant, own = np.zeros(len(tables["regrets"])), passes.cells_of(seat)
                passes.run(seat, self._matched("preferences"), instant, tables["average"])
                _update(
                    self._rule, float(t), instant[own], tables["regrets"][own], tables["preferences"][own]
                )

    def _matched(self, name: str) -> Array:
        strategy = np.empty(len(self._tables[name]))
        match_regrets(self._tables[name], np.diff(self._passes.rows.starts), strategy)
        return strategy

    def _table(self, numbers: Array) -> TabularAgent:
        return TabularAgent(self._game, self._passes.index, self._passes.rows._replace(values=numbers))

    def held_strategy(self, engine: object) -> None:
        """None, since no engine has a row for each bucket."""

    def average_policy(self) -> TabularAgent:
        self._average = self._average or self._table(self._matched("average"))
        return self._average

    def current_policy(self) -> TabularAgent:
        return self._table(self._matched("preferences"))

    def probs(self, tensors: Array, masks: Array) -> Array:
        return self.average_policy().batch_probs(tensors, masks)

    def regrets(self, tensors: Array, masks: Array) -> Array:
        rows = self._passes.index.find(observation_keys(tensors, masks))
        return self._passes.rows._replace(values=self._tables["regrets"]).dense(rows, masks.shape[1])

    def locked_nash_conv(self, agent: Any) -> float:
        """There are no locks, and the best responses see their real cards."""
        game = self._game
        engine = exact_engine(game.inner, self.engine_name, self._max_nodes)
        return engine.nash_conv_of([WithRealCards(game, agent)] * game.num_players)

    def _file_order(self) -> Array:
        """The cells by key and then action, so that files do not depend on the layout in memory."""
        passes = self._passes
        return np.argsort(passes.index.keys.repeat(np.diff(passes.rows.starts)), kind="stable")

    def state_dict(self) -> dict[str, Any]:
        order = self._file_order()
        tables = {f"bucket_{name}": table[order] for name, table in self._tables.items()}
        return tables | {"keys": np.sort(self._passes.index.keys), "real_nodes": self.num_nodes}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if not np.array_equal(state["keys"], np.sort(self._passes.index.keys)):
            raise ValueError("its information sets are not the game's")
        order, self._average = self._file_order(), None
        for name, table in self._tables.items():
            table[order] = checked_array(state, f"bucket_{name}", np.float64, len(order))
