"""The figures of a public tree's information sets, found only for the decisions that are asked about."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from regret_envs.engines.inspection import MAX_ROWS, Actions, Infosets, Reaches
from regret_envs.errors import TooLargeError
from regret_envs.holdem.hand import Hand
from regret_envs.holdem.layout import BLANK, BOARD_SIZES
from regret_envs.holdem.lines import boards_like
from regret_envs.holdem.public_tree.inspection import BoardView, Decision, inspect_board
from regret_envs.holdem.public_tree.scoring import Scorer
from regret_envs.util.jit import Array


class PublicInspection:
    """The information sets at the end of a line, or all of them. Each is one hand at one decision."""

    def __init__(self, scorer: Scorer, line: Hand | None) -> None:
        game, tree, only = scorer.tree.game, scorer.tree, None
        self._game = game
        self._weights = tree.root.ranges / tree.root.ranges.sum(axis=1, keepdims=True)
        depths = range(len(tree.betting.rounds))
        sequences = [sum(s.firsts[-1] for s in r) for r in tree.betting.rounds]
        if line is not None:
            seat, depth, row, _, actions = scorer.lookup.decisions[
                scorer.lookup.decision_at(line.state)
            ].tolist()
            only, depths, sequences[depth] = {(seat, row)}, range(depth, depth + 1), actions
        boards, rows = [], 0
        for depth in depths:
            like = game.boards(game.start)[: BOARD_SIZES[tree.first_round + depth]].tolist()
            like = like if line is None else line.board
            if max(like, default=BLANK) == BLANK:
                cards = tree.boards.cards[tree.boards.tables.depth == depth]
            else:
                cards = boards_like(game, like)
            boards += [[card for card in board if card >= 0] for board in cards.tolist()]
            rows += (
                len(cards) * sequences[depth] * int(tree.widths[:, tree.boards.tables.depth == depth].mean())
            )
            if rows > 1.1 * MAX_ROWS:
                raise TooLargeError(
                    f"That table would have over {MAX_ROWS:,} rows. Choose a decision with line= (--line), "
                    "such as 'check', and name the cards in it."
                )
        # For each decision: the hands that stand for its information sets, and the chance of each.
        self._found: list[tuple[Decision, Array, Array]] = []
        seen = set()
        for board in boards:
            view = inspect_board(scorer, board, only)
            if game.spot is not None or view.board not in seen:
                times = 1 if game.spot is not None else tree.multiplicity[view.board]
                self._found += [(one, *self._hands(view, one, times, line)) for one in view.decisions]
            seen.add(view.board)
        self._found.sort(key=lambda found: found[0].seat)
        self._starts = np.cumsum([0, *(len(hands) for _, hands, _ in self._found)])

    def _hands(
        self, view: BoardView, decision: Decision, times: int, line: Hand | None
    ) -> tuple[Array, Array]:
        classes = view.classes[decision.seat]
        dealt = self._game.deck.dealt_beside(view.classes[1 - decision.seat] >= 0)
        hands = np.flatnonzero((classes >= 0) & dealt)[::-1]
        members: Array = np.ones(1)
        if self._game.spot is None:
            # Hands that differ only in suits are one information set. A state's own hand stands for its set.
            numbers, holes = self._game.deck.hand_numbers, self._game.holes
            own = -1 if line is None else numbers[tuple(holes(line.state)[decision.seat])]
            hands = hands[np.argsort(hands != own, kind="stable")]
            _, firsts, members = np.unique(classes[hands], return_index=True, return_counts=True)
            order = np.argsort(-hands[firsts])
            hands, members = hands[firsts][order], members[order]
        return hands, view.chance * times * members * self._weights[decision.seat, hands]

    def infosets(self) -> Infosets:
        parts = [np.zeros((0, len(self._game.start)), np.int32)]
        for decision, hands, _ in self._found:
            parts.append(decision.state[None].repeat(len(hands), axis=0))
            self._game.holes(parts[-1])[:, decision.seat] = self._game.deck.hands[hands]
        states = np.concatenate(parts)
        return Infosets(np.arange(len(states)), self._game.player(states), states)

    def count_actions(self, infosets: Infosets) -> int:
        return sum(len(decision.actions) * len(hands) for decision, hands, _ in self._parts(infosets))

    def reaches(self, infosets: Infosets) -> Reaches:
        own, others = [np.zeros(0)], [np.zeros(0)]
        for decision, hands, chance in self._parts(infosets):
            own.append(decision.reach[decision.seat, hands] / self._weights[decision.seat, hands])
            others.append(chance * decision.facing[hands])
        return Reaches(np.concatenate(own), np.concatenate(others), np.zeros(len(infosets.ids)))

    def actions(self, infosets: Infosets) -> Actions:
        parts, done = [(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0), np.zeros(0))], 0
        for decision, hands, chance in self._parts(infosets):
            places = (done + np.arange(len(hands))).repeat(len(decision.actions))
            values = (
                decision.values[hands] * np.where(decision.imprecise[hands], np.nan, chance)[:, None]
            ).ravel()
            parts.append(
                (places, np.tile(decision.actions, len(hands)), decision.probs[hands].ravel(), values)
            )
            done += len(hands)
        return Actions(*map(np.concatenate, zip(*parts, strict=True)))

    def histories(self, infosets: Infosets) -> Iterator[tuple[Array, Array]]:
        game, cards = self._game, self._game.deck.hands
        for decision, hands, _ in self._parts(infosets):
            for hand in hands:
                reach = decision.reach[1 - decision.seat] * ~np.isin(cards, cards[hand]).any(axis=1)
                others = np.flatnonzero(reach)
                states = decision.state[None].repeat(len(others), axis=0)
                game.holes(states)[:, decision.seat] = cards[hand]
                game.holes(states)[:, 1 - decision.seat] = cards[others]
                yield states, reach[others]

    def _parts(self, infosets: Infosets) -> Iterator[tuple[Decision, Array, Array]]:
        """The entries of `_found`, with only these information sets, which are in order."""
        cuts = np.searchsorted(infosets.ids, self._starts)
        for (decision, hands, chance), start, low, high in zip(
            self._found, self._starts, cuts, cuts[1:], strict=False
        ):
            if high > low:
                yield decision, hands[infosets.ids[low:high] - start], chance[infosets.ids[low:high] - start]
