"""CFR's tables and iterations on the public tree."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from agents.cfr.locks import HoldemLock, Lock, locked_entries
from agents.core.rules import Rule, factors_at
from agents.holdem.range_table import RangeTable, fill_tables
from regret_envs.engines.exact import public_engine
from regret_envs.holdem.public_tree.engine import Held, Layout, PublicEngine
from regret_envs.holdem.public_tree.lookup import as_strategy
from regret_envs.holdem.public_tree.passes import RESPOND_LOCKED, UPDATE, Pass, Update
from regret_envs.holdem.public_tree.scoring import Job, Scorer
from regret_envs.holdem.public_tree.tree import PublicTree, Runner
from regret_envs.util.jit import Array

#: The average's weights grow as t^gamma. Past this factor the sums are scaled down, to stay within float32.
_RESCALE_BITS = 40


def update_at(rule: Rule, t: int) -> tuple[Update, float]:
    """Iteration t's factors, and what the average must first be multiplied by, which is nearly always 1."""
    step = factors_at(rule, float(t))
    before, now = (int(rule.gamma * np.log2(max(n, 1)) // _RESCALE_BITS) for n in (t - 1, t))
    weight = 2.0 ** (rule.gamma * np.log2(t) - _RESCALE_BITS * now)
    return Update(*step[:6], float(weight)), 2.0 ** (_RESCALE_BITS * (before - now))


def update_pass(tree: PublicTree, tables: Mapping[str, Sequence[Array]], seat: int, update: Update) -> Pass:
    """The pass that updates one seat's regrets, and the other's average."""
    playing, other = tables.get("preferences", tables["regrets"]), 1 - seat
    written = (tables["regrets"][seat], tree.offsets[seat], tables["average"][other])
    return Pass(seat, UPDATE, playing[seat], playing[other], tree.offsets, *written, update)


class PublicSolver:
    """It keeps the game and not the tree, so that a copy or a pickle holds only the tables."""

    def __init__(self, engine: PublicEngine, rule: Rule, locks: Sequence[Lock], threads: int | None) -> None:
        game = self._game = engine.game
        self._rule, self._threads = rule, threads
        read = [HoldemLock.of(game, lock) for lock in locks]
        named = [deal for lock in read for deal in lock.line.deals[game.rules.first_round :] if deal]
        unblocked = (engine.root.ranges > 0).any(axis=0)
        self._symmetries = engine.symmetries_keeping(named, [lock.hands & unblocked for lock in read])
        names = ["regrets", "average", *["preferences"] * rule.predictive]
        engine.memory.check(game.max_bytes, len(self._symmetries), len(names))
        tree = self._layout.tree
        self.num_nodes, self._locked = tree.num_nodes, locked_entries(self._layout, read)
        self._tables = {name: (tree.new_table(0), tree.new_table(1)) for name in names}
        self._runner: Runner | None = None
        self._apply_locks()

    @property
    def engine(self) -> PublicEngine:
        return public_engine(self._game)

    @property
    def _layout(self) -> Layout:
        return self.engine.layout(self._symmetries)

    @property
    def _playing(self) -> tuple[Array, Array]:
        return self._tables.get("preferences", self._tables["regrets"])

    def iterate(self, done: int, count: int) -> None:
        """Run `count` more iterations."""
        tree = self._layout.tree
        self._runner = self._runner or Runner(tree, self._threads)
        for t in range(done + 1, done + count + 1):
            update, rescale = update_at(self._rule, t)
            for table in self._tables["average"] if rescale != 1 else ():
                table *= rescale
            for seat in range(2):
                self._runner.run(update_pass(tree, self._tables, seat, update))
                self._apply_locks()

    def _apply_locks(self) -> None:
        for seat, (entries, probs) in enumerate(self._locked):
            if len(entries):
                self._playing[seat][entries], self._tables["average"][seat][entries] = probs, -probs

    def held_strategy(self, engine: object) -> Held | None:
        """The average strategy, if that engine is a public tree of this game."""
        same = isinstance(engine, PublicEngine) and engine.game == self._game
        return Held(self._layout, self._tables["average"]) if same else None

    def average_policy(self) -> RangeTable:
        return RangeTable(
            self._game, Held(self._layout, [np.abs(table) for table in self._tables["average"]])
        )

    def current_policy(self) -> RangeTable:
        return RangeTable(self._game, Held(self._layout, [np.maximum(table, 0) for table in self._playing]))

    def probs(self, tensors: Array, masks: Array) -> Array:
        return as_strategy(
            self._layout.lookup.read(self._tables["average"], tensors, masks), masks, regrets=False
        )

    def regrets(self, tensors: Array, masks: Array) -> Array:
        return self._layout.lookup.read(self._tables["regrets"], tensors, masks)

    def locked_nash_conv(self, agent: Any) -> float:
        """What the seats would gain against the average strategy by best responses that keep to the locks."""
        scorer = Scorer(*self._layout, self._tables["average"])
        return max(
            0.0, sum(scorer.totals([Job(0, RESPOND_LOCKED), Job(1, RESPOND_LOCKED)], threads=self._threads))
        )

    def state_dict(self) -> dict[str, Any]:
        return {**self._tables, "layout": self._layout.tree.checksum}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name, tables in self._tables.items():
            fill_tables(self._layout.tree, tables, state[name], state["layout"])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_runner": None}
