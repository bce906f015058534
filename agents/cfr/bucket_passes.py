"""One seat's pass of CFR by bucket, on each of the two exact engines."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from agents.policies.tabular import SparseRows
from regret_envs.abstraction.buckets import BucketedGame, CardGame
from regret_envs.engines.playout import batch_rows
from regret_envs.engines.sequence_form import Tree, passes
from regret_envs.engines.sequence_form.layout import Treeplex
from regret_envs.errors import UnsupportedGameError
from regret_envs.game import Game
from regret_envs.holdem.public_tree.bucket_rows import PublicRows
from regret_envs.holdem.public_tree.passes import UPDATE, Pass, Update
from regret_envs.holdem.public_tree.tree import aligned_zeros
from regret_envs.util.jit import Array, kernel
from regret_envs.util.keys import KeyIndex, first_of_new, observation_keys


def _list_rows(game: Game, batches: Iterable[Array]) -> tuple[KeyIndex, SparseRows, Array]:
    """The distinct observations of some states, their legal actions, and the row of each state."""
    index, counts, actions, found = KeyIndex(), [np.zeros(1, np.int64)], [], []
    for states in batches:
        masks, known = game.legal_mask(states), len(index)
        found.append(index.add(observation_keys(game.observe(states, game.player(states)), masks)))
        masks = masks[first_of_new(found[-1], known, len(index))]
        counts.append(np.count_nonzero(masks, axis=1))
        actions.append(masks.nonzero()[1].astype(np.int32))
    rows = SparseRows(np.concatenate(counts).cumsum(), np.concatenate(actions), np.zeros(0))
    return index, rows, np.concatenate(found)


@kernel
def _to_regrets(treeplex: Treeplex, seat: int, strategy: Array, values: Array) -> None:
    """Turn what the leaves pay each of a seat's sequences into its counterfactual regret."""
    low, high = passes.seat_groups(treeplex, seat)
    for group in range(high - 1, low - 1, -1):
        infoset, width, actions, first = passes.group_at(treeplex.groups, group)
        for i in range(width):
            mean = 0.0
            for action in range(actions):
                mean += strategy[first + action * width + i] * values[first + action * width + i]
            values[treeplex.parents[infoset + i]] += mean
            for action in range(actions):
                values[first + action * width + i] -= mean


class SequencePasses:
    """On the sequence form, where each real sequence belongs to one cell."""

    def __init__(self, game: BucketedGame, tree: Tree) -> None:
        self._tree, self.num_nodes, step = tree, tree.num_nodes, batch_rows(game)
        batches = (tree.states[start : start + step] for start in range(0, len(tree.states), step))
        self.index, self.rows, row_of = _list_rows(game, batches)
        starts, sequences = tree.sequences_at(np.arange(len(row_of)))
        self._cells = np.zeros(tree.num_sequences, np.int64)
        self._cells[sequences] = np.arange(len(sequences)) + (self.rows.starts[row_of] - starts[:-1]).repeat(
            np.diff(starts)
        )
        # The seats have no bucket in common, and their rows are in the order of the seats.
        self._seat_cells = self.rows.starts[np.append(row_of, len(self.index))[tree.seat_infosets]]

    def cells_of(self, seat: int) -> slice:
        return slice(self._seat_cells[seat], self._seat_cells[seat + 1])

    def run(self, seat: int, strategy: Array, regrets: Array, reach: Array) -> None:
        tree, real = self._tree, strategy[self._cells]
        real_reach, values = tree.reach(real), np.zeros(tree.num_sequences)
        passes.expect(tree.treeplex, tree.payoffs, seat, real_reach, values, tree.scratch())
        _to_regrets(tree.treeplex, seat, real, values)
        for whose, numbers, totals in (
            (seat, values, regrets),
            ((seat + 1) % tree.game.num_players, real_reach, reach),
        ):
            moves = slice(tree.treeplex.roots[whose] + 1, tree.treeplex.roots[whose + 1])
            totals += np.bincount(self._cells[moves], numbers[moves], len(totals))


#: With these factors, an update writes one pass's regrets and reach onto zeros, and changes no strategy.
_ONE_PASS = Update(floor=-np.inf, average_weight=1.0)


class PublicPasses:
    """On the public tree. Only the boards below one of the first deals have tables by hand at any time."""

    def __init__(self, game: BucketedGame) -> None:
        if not isinstance(game, CardGame):
            raise UnsupportedGameError(
                "The public tree takes a number of buckets, and no function. Remove engine=."
            )
        self._rows = PublicRows.of(game)
        self.num_nodes = self._rows.layout.tree.num_nodes
        self.index, self.rows, _ = _list_rows(game, self._rows.states())
        assert len(self.rows.actions) == self._rows.num_cells, "two buckets have one observation"

    def cells_of(self, seat: int) -> slice:
        middle = self._rows.cells.starts[1, 0]
        return slice(middle, None) if seat else slice(middle)

    def run(self, seat: int, strategy: Array, regrets: Array, reach: Array) -> None:
        rows, tree, other = self._rows, self._rows.layout.tree, 1 - seat
        ends, work = tree.boards.subtree_end[tree.branches], tree.new_work()
        below = int((tree.offsets[:, ends] - tree.offsets[:, tree.branches]).max(initial=0))
        at_root, at_branch = (
            [aligned_zeros(size) for _ in range(4)] for size in (int(tree.offsets[:, 1].max()), below)
        )

        def spread(span: tuple[int, int], tables: list[Array]) -> Pass:
            rows.move(span, seat, tables[0], strategy)
            rows.move(span, other, tables[1], strategy)
            offsets = tree.offsets - tree.offsets[:, span[0], None]
            return Pass(
                seat, UPDATE, tables[0], tables[1], offsets, tables[2], offsets[seat], tables[3], _ONE_PASS
            )

        def collect(span: tuple[int, int], tables: list[Array]) -> None:
            rows.move(span, seat, tables[2], regrets, collect=True)
            rows.move(span, other, tables[3], reach, collect=True)
            tables[2][:] = tables[3][:] = 0

        root = spread((0, 1), at_root)
        tree.enter_root(root, work)
        for span in zip(tree.branches.tolist(), ends.tolist(), strict=True):
            tree.walk(tree.events(span[:1]), spread(span, at_branch), work)
            collect(span, at_branch)
        tree.leave_root(root, work)
        collect((0, 1), at_root)
