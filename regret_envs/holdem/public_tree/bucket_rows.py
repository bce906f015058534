"""Between a table with a row for each bucket, and the public tree's tables with an entry for each hand."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from regret_envs.abstraction.buckets import BucketedGame, CardGame, WithRealCards, strategy_by_bucket
from regret_envs.engines.playout import batch_rows
from regret_envs.errors import TooLargeError
from regret_envs.game import cache_of
from regret_envs.holdem.buckets import HoldemBuckets
from regret_envs.holdem.public_tree.boards import CLASS_START, CLASSES, BoardTables
from regret_envs.holdem.public_tree.engine import Held, PublicEngine, public_engine
from regret_envs.holdem.public_tree.slots import ACTIONS, FIRST, NODES, BettingTables
from regret_envs.policy import ask
from regret_envs.util.jit import Array, kernel
from regret_envs.util.vectors import WIDTH

#: The most rows, which only a round that keeps its real cards can pass.
MOST_ROWS = 20_000_000


class Cells(NamedTuple):
    """Rows go by seat, round, decision and bucket, and each has a *cell* for each of its actions."""

    starts: Array  #: int64[2, rounds]: each seat's first cell in each round
    counts: Array  #: int64[2, rounds]: the buckets that the seat can have there
    buckets: Array  #: int32: the bucket of each row of `BoardTables.classes`
    weights: Array  #: float64: and what its counterfactual values count for at the root


@kernel
def exchange(
    betting: BettingTables,
    boards: BoardTables,
    cells: Cells,
    span: tuple[int, int],
    seat: int,
    table: Array,
    by_bucket: Array,
    collect: bool,
) -> None:
    """Fill a seat's table, which begins at the first of a span of boards, with each bucket's numbers.

    With `collect`, go the other way: add the table's weighted numbers to the buckets'.
    """
    offset = 0
    for board in range(span[0], span[1]):
        depth, count = boards.depth[board], boards.spans[board, seat, CLASSES]
        buckets = cells.buckets[boards.spans[board, seat, CLASS_START] :]
        weights = cells.weights[boards.spans[board, seat, CLASS_START] :]
        low, high = betting.round_chunks[depth], betting.round_chunks[depth + 1]
        for node in betting.nodes[betting.chunks[low, NODES + seat] : betting.chunks[high, NODES + seat]]:
            actions, width = np.uint64(node[ACTIONS]), np.uint64(WIDTH)
            own = by_bucket[cells.starts[seat, depth] + cells.counts[seat, depth] * node[FIRST] :]
            entries = table[offset:]
            for i in range(np.uint64(count)):
                cell, at = np.uint64(buckets[i]) * actions, i // width * width * actions + i % width
                for action in range(actions):
                    if collect:
                        own[cell + action] += weights[i] * entries[at + action * width]
                    else:
                        entries[at + action * width] = own[cell + action]
            offset += (count + WIDTH - 1) // WIDTH * WIDTH * node[ACTIONS]


class PublicRows:
    """A bucketed hold'em game's information sets, on the public tree of its real cards."""

    def __init__(self, game: CardGame) -> None:
        engine, buckets = public_engine(game.inner), game.buckets
        assert isinstance(buckets, HoldemBuckets)
        # Buckets are the same for all suits, but a seat that sees its cards in a spot sees their suits.
        by_suit = engine.game.spot is not None and any(buckets.tables[r] is None for r in buckets.rounds)
        symmetries = engine.symmetries[:1] if by_suit else engine.symmetries
        engine.memory.check(engine.game.max_bytes, len(symmetries), 1)
        self._game, self.layout = game, engine.layout(symmetries)
        tree, tables = self.layout.tree, self.layout.tree.boards.tables
        spans = tables.spans.reshape(-1, tables.spans.shape[-1])
        owner = np.arange(len(spans)).repeat(tree.widths.T.ravel())
        live = np.flatnonzero(np.arange(len(owner)) - spans[owner, CLASS_START] < spans[owner, CLASSES])
        boards, seats = np.divmod(owner[live], 2)
        cards = np.column_stack((tree.boards.cards[boards], tables.classes[live, :2])).astype(np.int32)
        found = buckets.of_cards(cards)[1]
        found = np.where(found >= 0, found, live)
        shape = (2, len(tree.betting.rounds))
        starts, counts = np.zeros((2, *shape), np.int64)
        self.cells = Cells(starts, counts, np.zeros(len(owner), np.int32), np.zeros(len(owner)))
        #: For each seat and round in turn: its decisions, and the cards of one hand of each bucket.
        self._parts: list[tuple[Array, Array]] = []
        self.num_cells = 0
        for seat, depth in np.ndindex(shape):
            here = np.flatnonzero((seats == seat) & (tables.depth[boards] == depth))
            decisions = tree.betting.rounds[depth][seat]
            _, firsts, self.cells.buckets[live[here]] = np.unique(
                found[here], return_index=True, return_inverse=True
            )
            if depth:
                above = (
                    tables.spans[tree.boards.parent[boards[here]], seat, CLASS_START]
                    + tables.parents[live[here]]
                )
                self.cells.weights[live[here]] = self.cells.weights[above] * tables.factors[live[here]]
            else:
                self.cells.weights[live[here]] = tree.class_weights(seat) / tree.mass
            self.cells.starts[seat, depth], self.cells.counts[seat, depth] = self.num_cells, len(firsts)
            self.num_cells += len(firsts) * int(decisions.firsts[-1])
            self._parts.append((decisions.states, cards[here[firsts]]))
        if (rows := sum(len(states) * len(hands) for states, hands in self._parts)) > MOST_ROWS:
            raise TooLargeError(
                f"{game} has {rows:,} information sets, and CFR by bucket stops at {MOST_ROWS:,}. Use fewer "
                "buckets, and give a number of them for each round."
            )

    @classmethod
    def of(cls, game: CardGame) -> PublicRows:
        """The rows of a game, which are made once."""
        if "public_rows" not in cache_of(game):
            cache_of(game)["public_rows"] = cls(game)
        rows: PublicRows = cache_of(game)["public_rows"]
        return rows

    def states(self) -> Iterator[Array]:
        """Yields a state of each row, in order and in batches."""
        rules, step = self.layout.tree.game, batch_rows(self._game)
        for decisions, cards in self._parts:
            for start in range(0, len(decisions) * len(cards), step):
                decision, hand = np.divmod(
                    np.arange(start, min(start + step, len(decisions) * len(cards))), len(cards)
                )
                states = decisions[decision]
                rules.boards(states)[:] = cards[hand, :5]
                rules.holes(states)[:] = cards[hand, None, 5:]
                yield states

    def move(
        self, span: tuple[int, int], seat: int, table: Array, by_bucket: Array, *, collect: bool = False
    ) -> None:
        """Run `exchange` on this tree."""
        tree = self.layout.tree
        exchange(tree.betting.tables, tree.boards.tables, self.cells, span, seat, table, by_bucket, collect)


@strategy_by_bucket.register
def _(engine: PublicEngine, policy: WithRealCards) -> Held | None:
    game: BucketedGame = policy.bucketed
    if not (isinstance(game, CardGame) and engine.game == game.inner):
        return None
    if policy.seat is not None or any(game.buckets.tables[r] is None for r in game.buckets.rounds):
        return None
    rows = PublicRows.of(game)
    strategy = np.concatenate(
        [ask(game, policy.agent, batch, fixed=True)[game.legal_mask(batch) != 0] for batch in rows.states()]
    )
    tree = rows.layout.tree
    tables = [tree.new_table(seat) for seat in range(2)]
    for seat, table in enumerate(tables):
        rows.move((0, len(tree.boards.parent)), seat, table, strategy)
    return Held(rows.layout, tables)
