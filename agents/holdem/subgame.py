"""A subgame of heads-up hold'em on the public tree: one line of betting, on one board."""

from __future__ import annotations

from functools import cached_property, partial

import numpy as np

from agents.core.rules import Rule, step_at
from agents.holdem.by_hand import BucketAnswers, OnOffered, plays_by_bucket
from agents.search.gadget import RULE, Gadget, update_gadget
from regret_envs.holdem.layout import ANY
from regret_envs.holdem.public_tree import passes
from regret_envs.holdem.public_tree.boards import BoardTables
from regret_envs.holdem.public_tree.endings import Work
from regret_envs.holdem.public_tree.lookup import Lookup
from regret_envs.holdem.public_tree.passes import UPDATE, Pass, Update
from regret_envs.holdem.public_tree.slots import BettingTables
from regret_envs.holdem.public_tree.tree import NO_TABLE, PublicTree
from regret_envs.policy import Policy
from regret_envs.util.jit import Array, kernel

#: While a seat's strategy is found there are this many tables: the blueprint, regrets, and two averages.
TABLES = 4


@kernel
def _solve(
    betting: BettingTables,
    boards: BoardTables,
    events: Array,
    jobs: tuple[Pass, Pass],
    reach: tuple[Array, Array],
    gadget: Gadget,
    rule: Rule,
    iterations: int,
    work: Work,
) -> None:
    """The first job updates the opponent, against the first reach. The gadget scales the second."""
    for t in range(1, iterations + 1):
        step = step_at(rule, float(t))
        update = Update(
            step.keep_positive,
            step.keep_negative,
            step.weight,
            step.floor,
            1.0,
            0.0,
            (t / iterations) ** rule.gamma,
        )
        for turn in range(2):
            job = jobs[turn]
            for hand in range(len(reach[turn])):
                work.reach[1, hand] = reach[turn][hand] * (gadget.reach[hand] if turn else 1.0)
            work.live[1] = True
            job = Pass(
                job.seat,
                job.mode,
                job.own,
                job.other,
                job.offsets,
                job.out,
                job.out_offsets,
                job.other_average,
                update,
            )
            passes.walk(betting, boards, events, job, work)
            if turn == 0:
                update_gadget(gadget, work.values[1])
            for hand in range(work.values.shape[1]):
                work.values[1, hand] = 0


class HoldemSubgame:
    """The tree of a subgame, and the strategies on it. Each is a pair of tables, one for each seat."""

    def __init__(self, tree: PublicTree, blueprint: Policy) -> None:
        self.tree, self.lookup, self._blueprint = tree, Lookup(tree), blueprint
        self._events, self.nbytes = tree.events([0]), 4 * (TABLES - 1) * tree.num_entries
        #: For each seat that has solved it: the strategy, and that seat's weight for each of its classes.
        self.solved: dict[int, tuple[tuple[Array, Array], Array] | None] = {}

    @cached_property
    def blueprint(self) -> tuple[Array, Array]:
        tree, tables = self.tree, self._new_tables()
        policy = OnOffered(tree.game, self._blueprint) if tree.game.rules.betting == ANY else self._blueprint
        for seat, board in np.ndindex(2, len(tree.boards.parent)):
            table = tables[seat][tree.offsets[seat, board] :]
            if plays_by_bucket(self._blueprint):
                self.lookup.fill(partial(BucketAnswers, self._blueprint), seat, board, table)
            else:
                self.lookup.ask(policy, seat, board, table)
        return tables

    def _new_tables(self) -> tuple[Array, Array]:
        return self.tree.new_table(0), self.tree.new_table(1)

    def values(
        self, seat: int, mode: int, strategy: tuple[Array, Array], reach: Array, out: Array = NO_TABLE
    ) -> Array:
        """A seat's counterfactual value for each class, given the other's reach. `out` gets each action's."""
        tree, work = self.tree, self.tree.new_work()
        job = Pass(
            seat,
            mode,
            strategy[seat],
            strategy[1 - seat],
            tree.offsets,
            out,
            tree.offsets[seat],
            NO_TABLE,
            Update(),
        )
        work.reach[1, : len(reach)], work.live[1] = reach, True
        tree.walk(self._events, job, work)
        values: Array = work.values[1, : len(tree.weights[seat])].astype(np.float64)
        return values

    def solve(self, seat: int, reach: Array, gadget: Gadget, iterations: int) -> tuple[Array, Array]:
        """The average strategy of CFR, in which a seat has this reach and the gadget chooses the other's."""
        tree, regrets, average = self.tree, self._new_tables(), self._new_tables()
        first, second = (
            Pass(
                s,
                UPDATE,
                regrets[s],
                regrets[1 - s],
                tree.offsets,
                regrets[s],
                tree.offsets[s],
                average[1 - s],
                Update(),
            )
            for s in (1 - seat, seat)
        )
        tables, both = (tree.betting.tables, tree.boards.tables), (reach, tree.weights[1 - seat])
        _solve(*tables, self._events, (first, second), both, gadget, RULE, iterations, tree.new_work())
        return average
