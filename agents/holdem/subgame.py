"""A subgame of heads-up hold'em on the public tree: one line of betting, on one board."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from agents.cfr.gadget import Gadget, update_gadget
from agents.core.rules import Rule
from agents.holdem.by_hand import BucketAnswers, plays_by_bucket
from agents.holdem.solver import new_tables, update_at, update_pass
from agents.search.subgames import RULE, Subgame
from regret_envs.holdem.public_tree.boards import BoardTables
from regret_envs.holdem.public_tree.endings import Work
from regret_envs.holdem.public_tree.lookup import Lookup
from regret_envs.holdem.public_tree.passes import EXPECT, RESPOND, Pass, Update, walk
from regret_envs.holdem.public_tree.slots import BettingTables
from regret_envs.holdem.public_tree.tree import NO_TABLE, PublicTree, Runner
from regret_envs.policy import Policy
from regret_envs.util.jit import Array, kernel

#: A table for each seat.
Strategy = tuple[Array, Array]


@kernel
def _run_passes(
    betting: BettingTables,
    boards: BoardTables,
    events: Array,
    jobs: tuple[Pass, Pass],
    ranges: tuple[Array, Array],
    gadget: Gadget,
    rule: Rule,
    iterations: int,
    work: Work,
) -> None:
    """The solver's passes on one thread, with no return to Python, which would cost as much as a river does.

    The first job updates the opponent, against the first range. The gadget scales the second.
    """
    for t in range(1, iterations + 1):
        update, rescale = update_at(rule, t)
        for turn in range(2):
            seat, mode, own, other, offsets, out, out_offsets, average, _ = jobs[turn]
            for entry in range(len(average) if rescale != 1 else 0):
                average[entry] *= rescale
            for hand in range(len(ranges[turn])):
                work.reach[1, hand] = ranges[turn][hand] * (gadget.reach[hand] if turn else 1.0)
            work.live[1] = True
            job = Pass(seat, mode, own, other, offsets, out, out_offsets, average, update)
            walk(betting, boards, events, job, work)
            if turn == 0:
                update_gadget(gadget, work.values[1])
            for hand in range(work.values.shape[1]):
                work.values[1, hand] = 0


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
        tables, both = new_tables(tree, RULE), (reach * tree.weights[1 - other], tree.weights[other])
        jobs = update_pass(tree, tables, other), update_pass(tree, tables, 1 - other)
        arrays = tree.betting.tables, tree.boards.tables, tree.events([0])
        _run_passes(*arrays, jobs, both, gadget, RULE, iterations, tree.new_work())
        return tables["average"]

    def weights(self, strategy: Strategy, tensors: Array, masks: Array) -> Array:
        return self.lookup.read(strategy, tensors, masks, cards=self._cards_in(tensors))
