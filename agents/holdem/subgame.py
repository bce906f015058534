"""A subgame of heads-up hold'em on the public tree: one line of betting, on one board."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from agents.cfr.gadget import Gadget, update_gadget
from agents.holdem.by_hand import BucketAnswers, plays_by_bucket
from agents.holdem.solver import new_tables, update_passes
from agents.search.subgames import RULE, Subgame
from regret_envs.holdem.public_tree.lookup import Lookup
from regret_envs.holdem.public_tree.passes import EXPECT, RESPOND, Pass, Update
from regret_envs.holdem.public_tree.tree import NO_TABLE, PublicTree, Runner
from regret_envs.policy import Policy
from regret_envs.util.jit import Array

#: A table for each seat.
Strategy = tuple[Array, Array]


class PublicSubgame(Subgame):
    """Its views are the classes of hands, and a seat's values leave out the chance of its own hand.

    Args:
        tree: The tree.
        blueprint: The policy that it refines.
        cards_in: Gives the cards of some observations, with the suits that the tree's board has.
    """

    def __init__(self, tree: PublicTree, blueprint: Policy, cards_in: Callable[[Array], Array]) -> None:
        self.tree, self.lookup, self._policy, self._cards_in = tree, Lookup(tree), blueprint, cards_in
        self.nbytes = 4 * tree.num_entries

    def ask_blueprint(self) -> Strategy:
        tree, tables = self.tree, (self.tree.new_table(0), self.tree.new_table(1))
        for seat, board in np.ndindex(2, len(tree.boards.parent)):
            table = tables[seat][tree.offsets[seat, board] :]
            if plays_by_bucket(self._policy):
                self.lookup.fill(partial(BucketAnswers, self._policy), seat, board, table)
            else:
                self.lookup.ask(self._policy, seat, board, table)
        return tables

    def by_view(self, seat: int, per_hand: Array) -> Array:
        return self.tree.by_class(per_hand, seat)

    def shares(self, seat: int) -> Array:
        return self.tree.class_weights(seat)

    def values(
        self, seat: int, strategy: Strategy, reach: Array, *, best: bool, out: Array = NO_TABLE
    ) -> Array:
        """`out` gets the value of each action."""
        tree, mode = self.tree, RESPOND if best else EXPECT
        tables = strategy[seat], strategy[1 - seat], tree.offsets, out, tree.offsets[seat], NO_TABLE
        return Runner(tree, 1).run(Pass(seat, mode, *tables, Update()), reach * tree.weights[1 - seat])

    def solve(self, reach: Array, gadget: Gadget, iterations: int) -> Strategy:
        tree, other = self.tree, gadget.opponent
        runner, tables, own = Runner(tree, 1), new_tables(tree, RULE), reach * tree.weights[1 - other]
        for job in update_passes(tree, tables, RULE, range(1, iterations + 1), first=other):
            if job.seat == other:
                update_gadget(gadget, runner.run(job, own))
            else:
                runner.run(job, gadget.reach * tree.weights[other])
        return tables["average"]

    def weights(self, strategy: Strategy, tensors: Array, masks: Array) -> Array:
        return self.lookup.read(strategy, tensors, masks, cards=self._cards_in(tensors))
