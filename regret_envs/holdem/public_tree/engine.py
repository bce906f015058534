"""The exact questions that the public tree answers, for any agents."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from regret_envs.holdem.cards import find_symmetries
from regret_envs.holdem.game import HoldemGame
from regret_envs.holdem.public_tree import passes
from regret_envs.holdem.public_tree.boards import list_boards
from regret_envs.holdem.public_tree.lookup import Lookup
from regret_envs.holdem.public_tree.passes import EXPECT, RESPOND
from regret_envs.holdem.public_tree.scoring import Job, Scorer, Source
from regret_envs.holdem.public_tree.size import MemoryEstimate
from regret_envs.holdem.public_tree.tree import PublicTree, Root
from regret_envs.policy import Policy, held_strategy
from regret_envs.util.estimate import Estimate
from regret_envs.util.jit import Array

#: About how many table entries a quick estimate asks about.
_QUICK_ENTRIES = 8_000_000


class Layout(NamedTuple):
    """A tree, and the way to find an observation in it."""

    tree: PublicTree
    lookup: Lookup


class Held(NamedTuple):
    """A strategy that an agent holds whole. With no layout, it is uniform play."""

    layout: Layout | None = None
    tables: Sequence[Array] = ()


class PublicEngine:
    """Makes a game's public trees when they are first needed, and keeps them.

    Suits are merged where every strategy is sure to be symmetric in them. Without a fixed board the
    observation sees to that. In a spot an agent sees the real suits, so there they are merged only for
    strategies that were solved that way.
    """

    imperfect_recall_at = None

    def __init__(self, game: HoldemGame, root: Root | None = None) -> None:
        ranges = np.ones((2, len(game.deck.hands))) if game.spot is None else game.spot.ranges
        self.game, self.root = game, root or Root(game.start, ranges)
        self._board = [card for card in game.boards(self.root.state).tolist() if card >= 0]
        self.symmetries = find_symmetries(game.deck, [self._board], self.root.ranges)
        self.memory = MemoryEstimate(game, *self.root)
        self._layouts: dict[bytes, Layout] = {}

    @property
    def num_nodes(self) -> int:
        return self.layout().tree.num_nodes

    def check(self, max_bytes: int) -> None:
        """Refuse a game whose solution would not fit in this much memory."""
        self.memory.check(max_bytes, len(self.symmetries))

    def symmetries_keeping(self, card_sets: list[list[int]], weights: Sequence[Array]) -> Array:
        """The game's symmetries that also keep these sets of cards, and these weights over the hands."""
        if self.game.spot is None:
            return self.symmetries
        return find_symmetries(
            self.game.deck, [self._board, *card_sets], np.array([*self.root.ranges, *weights])
        )

    def layout(self, symmetries: Array | None = None) -> Layout:
        """The tree that is merged by these symmetries, or by all that the game has."""
        symmetries = self.symmetries if symmetries is None else symmetries
        if (key := symmetries.tobytes()) not in self._layouts:
            assert self.memory.betting is not None, "`check` has passed"
            boards = list_boards(
                self.game.deck, self._board, self.game.rules.last_round, self.root.ranges, symmetries
            )
            tree = PublicTree(self.game, self.root, self.memory.betting, boards)
            self._layouts[key] = Layout(tree, Lookup(tree))
        return self._layouts[key]

    def scorer(self, players: Sequence[Policy | None]) -> Scorer:
        """The players on a tree that suits them all. A seat without one plays uniformly."""
        held: list[Held | None] = [
            Held() if agent is None else held_strategy(agent, self) for agent in players
        ]
        groups = [one.layout.tree.boards.symmetries for one in held if one and one.layout]
        if self.game.spot is not None and (None in held or len({group.tobytes() for group in groups}) > 1):
            groups = [self.symmetries[:1]]
        layout, sources = self.layout(groups[0] if groups else None), list[Source]()
        for seat, (agent, one) in enumerate(zip(players, held, strict=True)):
            if one is None or (one.layout and one.layout.tree.checksum != layout.tree.checksum):
                sources.append(agent)
            else:
                sources.append(one.tables[seat] if one.layout else None)
        return Scorer(*layout, sources)

    def returns_of(self, players: Sequence[Policy]) -> Array:
        """Each seat's expected return."""
        (value,) = self.scorer(players).totals([Job(0, EXPECT)])
        return np.array([value, 0 - value])

    def values_of(self, players: Sequence[Policy]) -> tuple[Array, Array]:
        """Each seat's expected return, and what it would get by a best response."""
        value, *best = self.scorer(players).totals([Job(0, EXPECT), Job(0, RESPOND), Job(1, RESPOND)])
        return np.array([value, 0 - value]), np.array(best)

    def nash_conv_of(self, players: Sequence[Policy]) -> float:
        """What the two seats would gain by best responses. Their own returns cancel."""
        return max(0.0, sum(self.scorer(players).totals([Job(0, RESPOND), Job(1, RESPOND)])))

    def estimate_exploitability(self, players: Sequence[Policy], boards: int, seed: int) -> float:
        """The exploitability if only some of the next boards could come, which is exact if that is all."""
        scorer = self.scorer(players)
        every = scorer.tree.branches
        if boards >= len(every):
            return self.nash_conv_of(players) / 2
        # Evenly spaced, from a random start. Boards are in order of rank, so every kind has its share.
        chosen = every[
            ((np.arange(boards) + np.random.default_rng(seed).random()) * len(every) / boards).astype(int)
        ]
        return Estimate(max(0.0, sum(scorer.totals([Job(0, RESPOND), Job(1, RESPOND)], chosen))) / 2)

    def quick_estimate(self, players: Sequence[Policy]) -> float | None:
        """The exploitability on as many boards as take a few seconds, or None if all take no longer."""
        tree = self.layout().tree
        boards = max(8, len(tree.branches) * _QUICK_ENTRIES // tree.num_entries)
        return self.estimate_exploitability(players, boards, 0) if 2 * boards < len(tree.branches) else None

    def best_response_to(self, players: Sequence[Policy | None], seat: int) -> tuple[float, Layout, Array]:
        """A best response's value, and its pure strategy as a table: the lowest of the best actions."""
        scorer = self.scorer([None if other == seat else agent for other, agent in enumerate(players)])
        tree, table = scorer.tree, scorer.tree.new_table(seat)
        (value,) = scorer.totals([Job(seat, RESPOND, table)])
        passes.keep_best(tree.betting.tables, tree.boards.tables, seat, tree.offsets, table)
        return value, Layout(tree, scorer.lookup), table

    def tabulate(self, agent: Any, seats: Sequence[int]) -> Held:
        """An agent's whole strategy in these seats."""
        scorer = self.scorer([agent if seat in seats else None for seat in range(2)])
        tables, _ = scorer.tables(np.arange(len(scorer.tree.boards.parent)))
        copies = [table.copy() if scorer.holds(seat) else table for seat, table in enumerate(tables)]
        return Held(Layout(scorer.tree, scorer.lookup), copies)
